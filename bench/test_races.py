"""The published races, against the peers that are installed."""

import pytest
from floors import at_least
from publish import RESULTS, ROOT, median, ranked, read
from race import Row, race

if not (ROOT / RESULTS).exists():
    pytest.skip("scripts/benchmark has published nothing yet", allow_module_level=True)

_, DRAWN, NAMED = read()


@pytest.mark.parametrize("published", ranked(NAMED), ids=lambda row: row.problem)
def test_a_named_workload(benchmark, note, published: Row):
    row = benchmark.pedantic(race, [published.problem])
    if row.lead is None:
        pytest.skip("no installed peer reached the accuracy in time")
    at_least(note("times faster", row.lead), published.lead)


def test_the_first_of_the_sweep(benchmark, note):
    """Single problems are too noisy to hold to a floor, but each must reach the accuracy."""
    rows = benchmark.pedantic(lambda: [race(row.problem) for row in DRAWN[:30]])
    assert [row.problem for row in rows if row.ours is None] == []
    note("at worst", ranked(rows)[0].lead)
    at_least(note("at the median", median(rows)), median(DRAWN[:30]), 5)
