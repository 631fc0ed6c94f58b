import time

import numpy as np
import pytest

FIGURES = []


@pytest.fixture
def note(request, benchmark):
    """Keeps a figure for the table at the end, and for --benchmark-json."""

    def keep(name, figure):
        benchmark.extra_info[name] = figure
        FIGURES.append(f"{figure:10.3g}  {name:16} {request.node.name.removeprefix('test_')}")
        return figure

    return keep


@pytest.fixture
def lead(benchmark, note):
    """Benchmarks our call, and returns how many times faster than the peer's seconds it is."""

    def measure(call, peer_seconds):
        assert peer_seconds < np.inf, "the peer never reached the accuracy"
        time.sleep(0.2)  # the peer's threads spin for a while
        benchmark(call)
        return note("times faster", peer_seconds / benchmark.stats["min"])

    return measure


def pytest_terminal_summary(terminalreporter):
    if FIGURES:
        terminalreporter.section("ratios, each measured in one run")
        terminalreporter.write_line("\n".join(FIGURES))
