"""The quick form of laws.py."""

import laws
import pytest

pytest.importorskip("polars")  # it has no wheel for free-threaded Python


@pytest.mark.parametrize("law", laws.LAWS)
def test_law_holds_and_most_cases_show_it(law):
    assert sum(map(law, range(26))) >= 20
