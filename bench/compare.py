"""fastgd against every installed peer: python bench/compare.py [--chart FILE] [WORKLOAD ...]

Each time runs from arrays to an objective within 1e-6 of the minimum. fastgd gets tol=1e-6. Each
peer gets each of its solvers, and the loosest tolerance that is enough.
"""

import argparse

import numpy as np
import peers
from timing import GAP, fastest, seconds
from workloads import WORKLOADS

import fastgd as fg


def draw(leads, file):
    from matplotlib import pyplot

    names = sorted(leads, key=leads.get)
    figure, ax = pyplot.subplots(figsize=(7, 0.28 * len(names) + 1), layout="constrained")
    ratios = np.array([leads[name] for name in names])
    bars = ax.barh(names, ratios - 1, left=1, color=np.where(ratios > 1, "C0", "C3"))
    ax.bar_label(bars, [f"{ratio:.1f}×" for ratio in ratios], padding=3)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set(xscale="log", xlim=(min(ratios.min() / 1.5, 0.9), 1.5 * ratios.max()))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.set_xlabel("fastgd's speed over the fastest peer's, to the same accuracy")
    figure.savefig(file, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--chart", metavar="FILE")
    arguments, leads = parser.parse_args(), {}
    fg.show_config()
    print(
        "\n| data | shape | fastgd, ms | fastest peer | its ms | lead |\n|---|---|--:|---|--:|--:|"
    )
    for name in arguments.names or WORKLOADS:
        work = WORKLOADS[name]()
        gap = peers.judge(work)
        assert gap(peers.fastgd(work, GAP)) <= GAP
        ours = seconds(lambda work=work: peers.fastgd(work, GAP), 5)
        theirs, peer = fastest(gap, peers.installed(work))
        if theirs < np.inf:
            leads[name] = theirs / ours
        shape = "{:,}×{:,}".format(*work.X.shape)
        cells = name, shape, f"{1e3 * ours:,.1f}", peer, f"{1e3 * theirs:,.1f}"
        print("|", " | ".join(cells), f"| {theirs / ours:.1f}× |", flush=True)
    if arguments.chart:
        draw(leads, arguments.chart)


if __name__ == "__main__":
    main()
