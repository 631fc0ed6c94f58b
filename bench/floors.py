"""When a benchmark fails: only if something has become worse."""

import pytest


def at_least(figure, recorded=None, target=1):
    """Half of the recorded lead is the floor, or half of the target where none was recorded."""
    floor = (recorded or target) / 2
    assert figure >= floor, f"{figure:.3g} is below the floor of {floor:.3g}"
    if figure < target:
        pytest.xfail(f"{figure:.3g} is short of the target of {target:g}")


def at_most(figure, recorded, target):
    """For a known miss of memory, which varies far less than a time does."""
    assert figure <= 1.2 * recorded, f"{figure:.3g} is above the recorded {recorded:.3g}"
    if figure > target:
        pytest.xfail(f"{figure:.3g} is above the target of {target:g}")
