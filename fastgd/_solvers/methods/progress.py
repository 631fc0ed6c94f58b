"""Foretells how long a method that converges linearly will still take."""

import math

from ..._types import TINY

SETTLING = 6  # iterations from which a rate is known


def iterations_left(gains: list[float], goal: float) -> float:
    """Until one gains no more than the `goal`, at the rate of the later half of those so far."""
    if len(gains) < SETTLING:
        return 0.0
    half = len(gains) // 2
    before, now = (max(min(own), TINY) for own in (gains[:half], gains[half:]))
    rate = math.log(before / now) / (len(gains) - half)
    return math.log(now / max(goal, TINY)) / rate if rate > 0 else math.inf
