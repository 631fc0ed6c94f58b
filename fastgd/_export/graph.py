"""A row's arithmetic as a graph of a few operations, which SQL and ONNX each write in their way.

Numbers are float64. One that is missing or refused is NaN, or NULL in SQL, and passes through
arithmetic. `where` takes a comparison with it to be false.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class Node:
    """The operation `op` on the nodes `args`, with fixed `data`.

    Its `kind` is "number", "flag" or "text"; or "whole", for a column of long whole numbers.
    """

    op: str
    args: tuple[Node, ...] = ()
    data: Any = None
    kind: str = "number"

    def __add__(self, other: Any) -> Node:
        return arithmetic("add", self, other)

    def __sub__(self, other: Any) -> Node:
        return arithmetic("subtract", self, other)

    def __rsub__(self, other: Any) -> Node:
        return arithmetic("subtract", other, self)

    def __mul__(self, other: Any) -> Node:
        return other if self is ONE else self if other is ONE else arithmetic("times", self, other)

    def __truediv__(self, other: Any) -> Node:
        """By what is never zero."""
        return arithmetic("divide", self, other)

    def __rtruediv__(self, other: Any) -> Node:
        return arithmetic("divide", other, self)

    def __radd__(self, other: Any) -> Node:
        return number(other) + self

    def __rmul__(self, other: Any) -> Node:
        return number(other) * self

    def __neg__(self) -> Node:
        return arithmetic("negative", self)

    def __abs__(self) -> Node:
        return arithmetic("abs", self)

    def __lt__(self, other: Any) -> Node:
        return Node("less", (number(self), number(other)), kind="flag")

    def __le__(self, other: Any) -> Node:
        return Node("at_most", (number(self), number(other)), kind="flag")

    def __gt__(self, other: Any) -> Node:
        return number(other) < self

    def __ge__(self, other: Any) -> Node:
        return number(other) <= self

    def __and__(self, other: Any) -> Node:
        return Node("and", (flag(self), flag(other)), kind="flag")

    def __or__(self, other: Any) -> Node:
        return Node("or", (flag(self), flag(other)), kind="flag")

    def __invert__(self) -> Node:
        return equal(number(flag(self)), 0)

    __array_ufunc__ = None  # so that NumPy's scalars leave the arithmetic to us


ONE = Node("constant", data=1.0)


def column(name: str, kind: str) -> Node:
    return Node("column", data=name, kind=kind)


def as_node(value: Any) -> Node:
    if isinstance(value, str):
        return Node("constant", data=value, kind="text")
    if isinstance(value, Node):
        return where(value, 1, 0) if value.kind == "flag" else value
    return Node("constant", data=float(value))


def number(value: Any) -> Node:
    if (node := as_node(value)).kind != "number":
        raise TypeError("it does arithmetic on text, or compares text by its order")
    return node


def flag(value: Any) -> Node:
    return value if getattr(value, "kind", None) == "flag" else abs(number(value)) > 0


def arithmetic(op: str, *args: Any) -> Node:
    return Node(op, tuple(map(number, args)))


def equal(first: Any, second: Any) -> Node:
    return Node("equal", _alike(first, second), kind="flag")


def where(condition: Any, chosen: Any, otherwise: Any = np.nan) -> Node:
    """Both sides may be worked out, so neither may leave the domain of a function."""
    sides = _alike(chosen, otherwise)
    return Node("where", (flag(condition), *sides), kind=sides[0].kind)


def _alike(*values: Any) -> tuple[Node, ...]:
    nodes = tuple(map(as_node, values))
    if len({node.kind for node in nodes}) > 1:
        raise TypeError("it mixes text with numbers")
    return nodes


def is_present(x: Node) -> Node:
    """Some databases hold NaN beside NULL, and take it to be the greatest of numbers."""
    return (
        (x <= 0) | (-x <= 0) if x.kind in ("number", "flag") else Node("known", (x,), kind="flag")
    )


def is_finite(x: Node) -> Node:
    return abs(x) <= LARGEST


def lookup(x: Node, keys: Sequence[Any], values: Any, otherwise: float) -> Node:
    """The value at the key that equals x."""
    return Node("lookup", (as_node(x),), (keys, np.asarray(values, float), float(otherwise)))


def steps(x: Node, edges: Any, values: Any) -> Node:
    """The value whose position is the number of edges at or below x, which must be finite."""
    changes = np.flatnonzero((values := np.asarray(values, float))[1:] != values[:-1])
    data = np.asarray(edges, float)[changes], values[np.append(0, changes + 1)]
    return where(is_finite(x), Node("steps", (x,), data))


def first_equal(x: Node, candidates: Sequence[Node]) -> Node:
    """The position of the first that equals x."""
    return Node("position", (x, *candidates))


def dot(weights: Any, terms: Sequence[Any]) -> Node:
    return Node("dot", tuple(map(number, terms)), np.asarray(weights, float))


def total(terms: Sequence[Any]) -> Node:
    return dot(np.ones(len(terms)), terms)


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that they need, each after its arguments."""
    done: dict[Node, None] = {}
    pending = [(node, False) for node in outputs][::-1]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            pending += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(done)
