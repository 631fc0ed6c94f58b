"""A plain formula's expression as a graph. Its own code runs, on stand-ins for the columns."""

from __future__ import annotations

import operator
from functools import partial, reduce
from inspect import signature
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._data.series import Factor, places_of
from .._design import language
from .._design.expression import Expression, as_pandas
from . import functions
from .graph import ONE, Node, as_node, equal, is_present, lookup, number, where
from .pieces import Piece, piecewise, side_by_side

COMPARISONS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}


class Symbol(NDArrayOperatorsMixin):
    """NumPy's functions and Python's operators on it add to the graph. It has a node, or pieces."""

    def __init__(self, node: Any, categories: dict[str, Any] | None = None) -> None:
        self.node, self.categories = node, categories

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **named: Any) -> Symbol:
        name, nodes = ufunc.__name__, [_node(each) for each in given]
        if name in COMPARISONS and self.categories and sum(map(_is_symbol, given)) == 1:
            levels = self.categories["levels"]
            values = as_pandas("", Factor(np.arange(len(levels)), levels), self.categories)
            answers = ufunc(*(values if each is self else each for each in given))
            keys = levels if self.node.kind == "number" else [*map(str, levels)]
            places = places_of(keys, True)
            answers = np.asarray(answers)[list(places.values())]
            return Symbol(lookup(self.node, list(places), answers, name == "not_equal") > 0)
        if name in ("equal", "not_equal"):
            return Symbol(equal(*nodes) if name == "equal" else ~equal(*nodes))
        if named or name not in functions.UFUNCS:
            raise TypeError(f"SQL and ONNX lack np.{name}" + " with these arguments" * bool(named))
        return Symbol(functions.UFUNCS[name](*map(number, nodes)))

    def __array_function__(self, function: Any, types: Any, given: Any, named: Any) -> Symbol:
        own = FUNCTIONS[function]
        return Symbol(own(*map(_node, given), **{k: _node(v) for k, v in named.items()}))

    def __bool__(self) -> bool:
        raise TypeError("it takes a column for one value")


def _is_symbol(value: Any) -> bool:
    return isinstance(value, Symbol)


def _node(value: Any) -> Any:
    if isinstance(own := value.node if _is_symbol(value) else value, list):
        raise TypeError("it works on several columns at once")
    return own


def _clip(x: Node, a_min: Any = None, a_max: Any = None, min: Any = None, max: Any = None) -> Node:
    return functions.clip(
        number(x), min if a_min is None else a_min, max if a_max is None else a_max
    )


def _round(x: Node, decimals: int = 0) -> Node:
    unit, x = 10.0 ** abs(decimals), number(x)
    return functions.rint(x * unit) / unit if decimals >= 0 else functions.rint(x / unit) * unit


def traced(expression: Expression, read: Any) -> tuple[Node | list[Piece], Node]:
    """Its value, or the pieces of its columns; and whether a row has the columns that it needs.

    ``read(name, kind)`` gives a column.
    """
    if expression.lagged:
        raise TypeError("it depends on the order of the rows")
    if not expression.is_plain:
        raise TypeError("it is not plain, and only Python can run it")
    scope, present, states = (
        language.functions() | expression.constants,
        {},
        iter(expression.states),
    )
    for name, kind in expression.types.items():
        categories = kind if isinstance(kind, dict) else None
        if categories:
            kind = "text" if any(isinstance(v, str) for v in categories["levels"]) else "number"
        if kind not in ("number", "text"):
            raise TypeError(f"its column {name!r} has the type {kind}")
        node = read(name, kind)
        present[name] = is_present(node)
        if name in expression.optional and kind == "number":
            node = where(present[name], node)
        scope[language.encoded(name)] = Symbol(node, categories)
    needed = [own for name, own in present.items() if name not in expression.optional]

    def transform(name: str, x: Symbol, *more: Any, **named: Any) -> Any:
        node = where(reduce(operator.and_, needed), _node(x)) if needed else number(_node(x))
        function = language.functions()[name]
        return Symbol(TRANSFORMS.get(name, _spline)(node, next(states), function, *more, **named))

    for name, function in language.functions().items():
        if language.is_transform(function) and name not in expression.constants:
            scope[name] = partial(transform, name)
    if not _is_symbol(found := expression.traced(scope)):
        raise TypeError("it works on several columns at once")
    value = found.node if isinstance(found.node, list) else as_node(found.node)
    if expression.optional:  # then a row lacks its value if that is missing, and so is a column
        own = value[-1].factor if isinstance(value, list) else value
        needed.append(is_present(own) | reduce(operator.and_, present.values()))
    return value, reduce(operator.and_, needed)


def _scaled(x: Node, state: dict[str, Any], *_: Any, **__: Any) -> Node:
    x = x if state["center"] is None else x - state["center"]
    return x if state["scale"] is None else functions.divide(x, number(state["scale"]))


def _polynomials(x: Node, state: Any, _: Any, degree: int = 1, raw: bool = False) -> list[Piece]:
    """Orthogonal ones follow their recurrence, in which the norms have been divided out."""
    if raw:
        return side_by_side([functions.power(x, number(k + 1)) for k in range(degree)])
    norms = np.sqrt([state["norms2"][k] for k in range(degree + 1)])
    columns = [ONE / norms[0]]
    for k in range(degree):
        earlier = columns[k - 1] * (norms[k] / norms[k - 1]) if k else 0
        columns.append(((x - state["alpha"][k]) * columns[k] - earlier) * (norms[k] / norms[k + 1]))
    return side_by_side(columns[1:])


def _spline(x: Node, state: Any, function: Any, *more: Any, **named: Any) -> list[Piece]:
    def columns(points: Any) -> Any:
        given = function(points, *more, _state=dict(state), **named)
        return np.column_stack(list(given.values()))

    def columns_or_nan(points: Any) -> Any:
        try:
            return columns(points)
        except ValueError:  # it does not extrapolate
            return np.full_like(columns(np.full_like(points, lower)), np.nan)

    lower, upper = min(state["knots"]), max(state["knots"])
    settings = signature(function).bind_partial(x, *more, **named).arguments
    if state.get("cyclic") and settings.get("extrapolation", "extend") == "extend":
        x = x - functions.floor((x - lower) / (upper - lower)) * (upper - lower)
    return piecewise(x, state["knots"], settings.get("degree", 3), columns_or_nan)


FUNCTIONS: dict[Any, Any] = {np.where: where, np.clip: _clip, np.round: _round}
TRANSFORMS: dict[str, Any] = {
    **dict.fromkeys(["center", "scale", "standardize"], _scaled),
    "poly": _polynomials,
}
