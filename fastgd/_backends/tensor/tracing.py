"""Writes a loss's `terms` out as Triton source, so that its formula stands in one place."""

from __future__ import annotations

from collections.abc import Callable
from functools import partialmethod
from typing import Any

from ..._losses import Loss

ARITHMETIC = {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}
COMPARISONS = {"lt": "<", "gt": ">", "eq": "=="}


class Symbol:
    """Stands for a tensor. Its operators add lines to the source."""

    def __init__(self, source: Source, name: str) -> None:
        self.source, self.name = source, name

    def _apply(self, pattern: str, *others: Any) -> Symbol:
        return self.source.line(pattern, self, *others)

    __neg__ = partialmethod(_apply, "-{0}")


for _name, _sign in (ARITHMETIC | COMPARISONS).items():
    setattr(Symbol, f"__{_name}__", partialmethod(Symbol._apply, f"{{0}} {_sign} {{1}}"))
for _name, _sign in ARITHMETIC.items():
    setattr(Symbol, f"__r{_name}__", partialmethod(Symbol._apply, f"{{1}} {_sign} {{0}}"))


class Source:
    """Stands for the Array API's namespace. Numbers are passed in a tensor, since Triton would
    round them to float32, and would compile again for each new parameter of the loss.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.numbers: list[float] = []

    def line(self, pattern: str, *operands: Any) -> Symbol:
        formula = pattern.format(*map(self._name, operands))
        self.lines.append(f"    v{len(self.lines)} = {formula}\n")
        return Symbol(self, f"v{len(self.lines) - 1}")

    def _name(self, operand: Any) -> str:
        if isinstance(operand, Symbol):
            return operand.name
        self.numbers.append(float(operand))
        return f"tl.load(numbers + {len(self.numbers) - 1})"

    def where(self, *operands: Any) -> Symbol:
        return self.line("tl.where({}, {}, {})", *operands)

    def zeros_like(self, x: Symbol) -> Symbol:
        return self.line("tl.zeros_like({})", x)

    def ones_like(self, x: Symbol) -> Symbol:
        return self.line("tl.zeros_like({}) + 1", x)

    def __getattr__(self, function: str) -> Callable[[Symbol], Symbol]:
        return lambda x: self.line(f"libdevice.{function}({{}})", x)


def traced(loss: Loss) -> tuple[str, list[float]]:
    """The source of ``terms(y, z, numbers)``, which gives the value and slope; and the numbers."""
    xp = Source()
    value, slope, _ = loss.terms(xp, Symbol(xp, "y"), Symbol(xp, "z"))
    body = "".join(xp.lines)
    return f"def terms(y, z, numbers):\n{body}    return {value.name}, {slope.name}\n", xp.numbers
