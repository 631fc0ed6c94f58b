"""What the terms read of a row, as nodes of the graph."""

import operator
from functools import cache, reduce
from typing import Any

import numpy as np

from .._data.series import places_of
from .._design import Design
from .._design.expression import Expression
from .._design.terms.absorbed import Cross
from .formulas import traced
from .graph import Node, column, is_present, lookup, number, where


class Reader:
    """Gives a design's variables, and each of them once."""

    def __init__(self, design: Design) -> None:
        self.names, self.kinds = [str(key) for key in design.keys], dict[Any, str]()
        self.column, self._traced = cache(column), cache(lambda own: traced(own, self.column))

    def read(self, variable: Any, kind: str = "number") -> tuple[Any, Node]:
        """Its value or its pieces, and whether a row has the columns that it needs."""
        if isinstance(variable, Expression):
            return self._traced(variable)
        x = self.column(variable if type(variable) is str else self.names[variable], kind)
        return x, is_present(x)

    def number(self, variable: Any) -> Node:
        x, is_complete = self.read(variable)
        return where(is_complete, x) if isinstance(variable, Expression) else x

    def levels(
        self, variable: Any, levels: list[Any], by_text: bool = True
    ) -> tuple[Node, Node, dict[Any, int]]:
        """The same, and the place of each value among the levels. None is left out."""
        if isinstance(variable, Cross):
            return self._combinations(variable.parts, levels)
        places = {level: k for k, level in enumerate(levels) if level is not None}
        kind = "whole" if any(type(v) is int and abs(v) > 2**53 for v in places) else "number"
        is_text = not places or any(isinstance(level, str) for level in places)
        kind = self.kinds.setdefault(variable, "text" if is_text else kind)  # a pair has only some
        if kind == "text":
            texts = [level if level is None else str(level) for level in levels]
            places = {text: k for text, k in places_of(texts, by_text).items() if text is not None}
        return *self.read(variable, kind), places

    def _combinations(self, parts: list[Any], levels: list[Any]) -> tuple[Node, Node, Any]:
        """Each is numbered by its place among those that occur, one more part at a time."""
        places = {level: k for k, level in enumerate(levels) if level is not None}
        code, numbers, known = number(0), [0] * len(places), list[Node]()
        for part, values in zip(parts, zip(*places, strict=True), strict=True):
            own = {level: k for k, level in enumerate(dict.fromkeys(values))}
            x, is_complete, keys = self.levels(part, list(own))
            cells = [n * len(own) + own[level] for n, level in zip(numbers, values, strict=True)]
            cell = code * len(own) + lookup(x, list(keys), list(keys.values()), -(2.0**53))
            occur, numbers = (each.tolist() for each in np.unique(cells, return_inverse=True))
            code, known = lookup(cell, occur, range(len(occur)), -1), [*known, is_complete]
        return cell, reduce(operator.and_, known), dict(zip(cells, places.values(), strict=True))
