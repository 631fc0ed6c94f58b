"""One method hands over to the next when it stalls, or when the next would be cheaper."""

from collections.abc import Callable

from ..._problem.linear import LinearProblem
from ..._types import Vector
from ..base import STALLED, Iterates, Relay, Stopping, resumed
from ..methods.progress import iterations_left

Method = Callable[[LinearProblem, Vector, Stopping], Iterates]
LAST_GAIN = 0.01  # of the allowed gap: about what the last iteration before a proof gains
PATIENCE = 0.1  # of the next method's price, which is spent before a forecast is believed


def in_turn(problem: LinearProblem, x: Vector, stop: Stopping, *methods: Method) -> Iterates:
    """Each method goes on from where the one before it stalled."""
    for count, method in enumerate(methods):
        steps = method(problem, x, stop)
        for at in (relay := Relay(resumed(steps) if count else steps)):
            yield at
        if relay.ending is not STALLED:
            break
        x = at.x
    return relay.ending


def until_it_pays(
    method: Method, price: float, problem: LinearProblem, x: Vector, stop: Stopping
) -> Iterates:
    """The method stalls once it has taken `price` iterations, or is likely to need that many."""
    gains, value = list[float](), None
    for at in (relay := Relay(method(problem, x, stop))):
        yield at
        if value is not None and at.value < value:
            gains.append(value - at.value)
        value, left = at.value, iterations_left(gains, LAST_GAIN * stop.allowed(at.value))
        if len(gains) > price or (len(gains) > PATIENCE * price and left > price):
            break
    return relay.ending
