"""Races fastgd against every installed peer: python bench/race.py PROBLEM ...

A problem is a seed of the random sweep, or the name of a workload.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import peers
import sweep
from scipy import sparse
from timing import GAP, Refuted, fastest, seconds
from workloads import WORKLOADS

PATIENCE = 40  # times fastgd's time, and at least a second, after which a peer's fit is stopped
HEADER = (
    "| Problem | Model | X | Shape | fastgd, ms | Fastest peer | Its ms | Lead |\n"
    "|---|---|---|--:|--:|---|--:|--:|"
)


class Row(NamedTuple):
    """A time is None where the accuracy was not reached."""

    problem: str
    model: str
    columns: str
    shape: str
    ours: float | None
    peer: str
    theirs: float | None

    @property
    def lead(self):
        """A fit of fastgd's that fell short is the worst loss. With no peer there is no lead."""
        if self.ours is None:
            return 0.0
        return None if self.theirs is None else self.theirs / self.ours

    def __str__(self):
        ours, theirs = (
            "unfinished" if taken is None else f"{1e3 * taken:,.1f}"
            for taken in (self.ours, self.theirs)
        )
        lead = "" if self.lead is None else times(self.lead)
        return f"| {' | '.join([*self[:4], ours, self.peer, theirs, lead])} |"


def times(lead):
    return f"{lead:.{2 if lead < 1 else 1 if lead < 10 else 0}f}×"


def model_of(work):
    penalty = {0: "L2", 1: "L1"}.get(work.l1_ratio, "elastic net")
    return f"{work.loss.replace('_', ' ')}, {penalty}" + " path" * (len(work.alphas) > 1)


def race(problem, entries=sweep.ENTRIES):
    if problem in WORKLOADS:
        work = WORKLOADS[problem]()
        columns = "sparse" if sparse.issparse(work.X) else "dense"
    else:
        work, columns = sweep.draw(int(problem), entries)
    described = str(problem), model_of(work), columns, "{:,}×{:,}".format(*work.X.shape)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # NumPy judges each fit, whatever it says of itself
            gap = peers.judge(work)
            is_accurate = gap(peers.fastgd(work, GAP)) <= GAP
            ours = seconds(lambda: peers.fastgd(work, GAP), 3, 0.06)
        theirs, peer = fastest(gap, peers.installed(work), np.clip(PATIENCE * ours, 1, 15), 0.4)
    except Refuted as by:
        return Row(*described, None, f"{by} went below the minimum", None)
    return Row(*described, ours if is_accurate else None, peer, theirs if theirs < np.inf else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", metavar="PROBLEM", help="; ".join(WORKLOADS))
    problems = parser.parse_args().problems
    if unknown := [name for name in problems if not (name.isdigit() or name in WORKLOADS)]:
        parser.error(f"{unknown[0]!r} is no seed, and none of {list(WORKLOADS)}")
    print(HEADER)
    for problem in problems:
        print(race(problem), flush=True)


if __name__ == "__main__":
    main()
