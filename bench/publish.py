"""Runs the races, and writes their figures and chart into the README and the manual.

The results are kept in bench/results.json, from which `pytest bench` takes its floors.
"""

import argparse
import json
import os
import platform
import re
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress
from datetime import date
from importlib import metadata
from pathlib import Path

import numpy as np
import peers
import sweep
from race import HEADER, Row, race, times
from workloads import WORKLOADS

from fastgd import __version__
from fastgd._kernels import instruction_set

ROOT = Path(__file__).resolve().parents[1]
RESULTS, PAGE, CHART = "bench/results.json", "docs/benchmarks.md", "docs/images/leads.png"
SWEEP_SHARE = 0.8  # of the time; the named workloads have the rest
LIMITS = "OMP_NUM_THREADS", "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
PACKAGES = (
    "fastgd", "numpy", "scipy", "scikit-learn", "scikit-learn-intelex", "liblinear-multicore",
    "adelie", "skglm", "glum",
)  # fmt: skip


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    installed = {each.name.replace("_", "-"): each.version for each in metadata.distributions()}
    installed["fastgd"] = __version__
    return {
        "Date": str(date.today()),
        "Machine": f"{peers.CORES} cores of {model[1] if model else platform.machine()}, "
        f"{memory:.0f} GB, {platform.system()}",
        "Kernels": instruction_set,
        "Software": ", ".join(
            [f"Python {platform.python_version()}"]
            + [f"{name} {installed[name]}" for name in PACKAGES if name in installed]
        ),
    }


def out_of_time(*_):
    raise TimeoutError


def measure(minutes, seeds, names, entries):
    """The race that is running when the time is up is dropped."""
    results, start = {"run": machine(), "sweep": [], "named": []}, time.monotonic()
    signal.signal(signal.SIGALRM, out_of_time)
    signal.setitimer(signal.ITIMER_REAL, 60 * minutes)
    print(HEADER)
    with suppress(TimeoutError):
        for key, problems, share in [("sweep", seeds, SWEEP_SHARE), ("named", names, 1)]:
            for problem in problems:
                if time.monotonic() - start < 60 * minutes * share:
                    results[key].append(race(problem, entries))
                    print(results[key][-1], flush=True)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if not ranked(results["sweep"]):
        raise SystemExit("No race of the sweep was finished. Give more --minutes.")
    return results


def ranked(rows):
    """Those that have a lead, from the worst to the best."""
    return sorted((row for row in rows if row.lead is not None), key=lambda row: row.lead)


def median(rows):
    return float(np.median([row.lead for row in ranked(rows)]))


def table(rows):
    return "\n".join([HEADER, *map(str, rows)])


def headline(drawn):
    rows = ranked(drawn)
    losses = sum(row.lead < 1 for row in rows)
    return (
        f"On {len(rows)} problems drawn at random, its speed over the fastest of its peers, to the "
        f"same accuracy, was\n**{times(median(rows))} at the median, {times(rows[0].lead)} at "
        f"worst and {times(rows[-1].lead)} at best**. A peer was faster on {losses or 'none'} of "
        "them."
    )


def by_model(rows):
    lines = ["| Model | Problems | Worst | Median | Best | Most often the fastest peer |"]
    lines.append("|---|--:|--:|--:|--:|---|")
    for model in sorted({row.model for row in rows}):
        own = ranked(row for row in rows if row.model == model)
        leads = map(times, [own[0].lead, median(own), own[-1].lead])
        peer = Counter(row.peer.split()[0] for row in own).most_common(1)[0][0]
        lines.append(f"| {' | '.join([model, str(len(own)), *leads, peer])} |")
    return "\n".join(lines)


def figures(run, drawn, named):
    rows, everything = ranked(drawn), ranked([*drawn, *named])
    lost = [row for row in everything if row.lead < 1]
    tenth = times(np.quantile([row.lead for row in rows], 0.1))
    summary = f"{headline(drawn)}\nNine in ten had a lead of at least {tenth}."
    if alone := len(drawn) - len(rows):
        summary += f" On {alone} more no peer reached the accuracy in time, and they are left out."
    parts = [
        "## The random sweep",
        summary,
        "![fastgd's lead on each problem of the sweep](images/leads.png)",
        by_model(rows),
        "## Where a peer wins",
        table(lost) if lost else f"No peer won. These were the closest:\n\n{table(everything[:5])}",
        "## Named workloads",
        table(named) if named else "The run had no time for them.",
        "## Every problem of the sweep",
        f'<details markdown="1">\n<summary>By seed</summary>\n\n{table(drawn)}\n\n</details>',
        "## The machine",
        "\n".join(["| | |", "|---|---|", *(f"| {key} | {value} |" for key, value in run.items())]),
    ]
    return "\n\n".join(parts)


def draw(drawn, file):
    from matplotlib import pyplot

    rows = [row for row in ranked(drawn) if row.lead > 0]  # an axis of logarithms has no zero
    models = sorted({row.model for row in rows}, reverse=True)
    height = 1.5 + 0.2 * max(len(models), 6)
    figure, ax = pyplot.subplots(figsize=(9, height), layout="constrained")
    libraries = [name for name, _ in Counter(row.peer.split()[0] for row in rows).most_common()]
    for library, marker in zip(libraries, "osD^vP", strict=False):
        own = [row for row in rows if row.peer.split()[0] == library]
        places = [row.lead for row in own], [models.index(row.model) for row in own]
        ax.plot(*places, marker, alpha=0.75, markersize=5.5, label=library)
    low, high = min(rows[0].lead, 1) / 4, 3.5 * rows[-1].lead
    for row, side, shift in [(rows[0], "right", -6), (rows[-1], "left", 6)]:
        place, style = (row.lead, models.index(row.model)), {"ha": side, "va": "center", "size": 8}
        ax.annotate(row.shape, place, (shift, 0), textcoords="offset points", **style)
    ax.axvspan(low, 1, color="C3", alpha=0.07, linewidth=0, label="a peer is faster")
    ax.axvline(median(drawn), color="0.3", linestyle=":", label=f"median, {times(median(drawn))}")
    ax.set(xscale="log", xlim=(low, high), ylim=(-0.7, len(models) - 0.3))
    ax.set_xticks([k * 10.0**p for p in range(-3, 4) for k in (1, 3) if low < k * 10.0**p < high])
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.xaxis.set_minor_formatter("")
    ax.set_yticks(range(len(models)), models, size=9)
    ax.grid(axis="y", color="0.92")
    ax.set_xlabel("fastgd's speed over the fastest peer's, on problems drawn at random")
    figure.legend(loc="outside right upper", title="Fastest peer", fontsize=9, frameon=False)
    figure.savefig(file, dpi=100)


def fill(file, text):
    """Replaces what lies between the file's two marks."""
    begin, end = "<!-- bench/publish.py writes from here -->\n", "\n<!-- to here -->"
    before, rest = file.read_text("utf-8").split(begin)
    file.write_text(f"{before}{begin}{text}{rest[rest.index(end) :]}", "utf-8")


def read(root=ROOT):
    results = json.loads((root / RESULTS).read_text("utf-8"))
    return results["run"], *([Row(*row) for row in results[key]] for key in ("sweep", "named"))


def write(root):
    run, drawn, named = read(root)
    fill(root / "README.md", headline(drawn))
    fill(root / PAGE, figures(run, drawn, named))
    draw(drawn, root / CHART)
    print(f"\n{headline(drawn)}\nSee {root / PAGE}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=9.5, help="for all the races (default: 9.5)")
    add("--first", type=int, default=0, help="the sweep's first seed")
    add("--count", type=int, default=100, help="of the sweep's problems, if there is time")
    add("--quick", type=Path, metavar="FOLDER", help="race a few tiny problems, and write there")
    add("--redraw", action="store_true", help="only write the last run's figures again")
    options, root = parser.parse_args(), ROOT
    seeds, names = range(options.first, options.first + options.count), list(WORKLOADS)
    entries = sweep.ENTRIES
    if options.quick:
        root, seeds, names, entries = options.quick, seeds[:8], names[:2], (2e3, 1e4)
        for name in ("README.md", PAGE, CHART, RESULTS):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        for name in ("README.md", PAGE):
            shutil.copy(ROOT / name, root / name)
    elif not options.redraw and (limits := [name for name in LIMITS if name in os.environ]):
        parser.error(f"Unset {' and '.join(limits)}, which would hold the libraries back.")
    if not options.redraw:
        results = measure(options.minutes, seeds, names, entries)
        text = json.dumps(results, ensure_ascii=False).replace('["', '\n["')
        (root / RESULTS).write_text(text + "\n", "utf-8")
    write(root)


if __name__ == "__main__":
    main()
