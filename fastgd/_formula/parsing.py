"""A formula's structure, as formulaic reads it."""

import ast
import re
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from .._data.frames import Table
from .._design.language import as_identifier, as_python, as_written


class Product(NamedTuple):
    """A term: the Python of each factor, and the number that they are multiplied by."""

    factors: tuple[str, ...]
    scale: float = 1.0


class Parsed(NamedTuple):
    target: str
    has_intercept: bool
    terms: tuple[Product, ...]


def parse(formula: str, table: Table) -> Parsed:
    if not isinstance(formula, str):
        raise ValueError(f"formula must be a string such as 'y ~ a + b'; got {type(formula)}.")
    available = tuple(map(as_identifier, table.positions)) if "." in formula else ()
    try:
        return _parse(as_python(formula, columns=table.positions), available)
    except (FormulaicError, SyntaxError) as error:
        told = as_written(re.sub(r"\x1b\[[\d;]*m", "", str(error)))  # without its colours
        raise ValueError(f"The formula {formula!r} cannot be read: {told}") from error


@lru_cache(maxsize=64)
def _parse(text: str, available: tuple[str, ...]) -> Parsed:
    context = {"__formulaic_variables_available__": list(available)}
    parsed: Any = Formula(text, _context=context)
    left, right = (getattr(parsed, side, parsed) for side in ("lhs", "rhs"))
    is_simple = (
        left is not right and isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula)
    )
    if not (is_simple and len(left) == 1 == len(left[0].factors)):
        raise ValueError(
            f"The formula {as_written(text)!r} must have the form 'y ~ terms', with one y and no "
            "'|'. For fixed effects pass absorb=, and for successes out of trials a proportion "
            "with weights."
        )
    if "*" in text or ":" in text:
        _refuse_powers(DefaultFormulaParser().get_ast(text, context=context))
    terms = [_product(term) for term in right]
    own = tuple(term for term in terms if term.factors)
    return Parsed(left[0].factors[0].expr, len(own) < len(terms), own)


def _product(term: Any) -> Product:
    numbers = [factor.expr for factor in term.factors if factor.eval_method.value == "literal"]
    others = tuple(factor.expr for factor in term.factors if factor.expr not in numbers)
    return Product(others, float(prod(map(ast.literal_eval, numbers))))


def _refuse_powers(node: Any) -> None:
    """Outside I(), ``x**2`` and ``x * x`` are x's interaction with itself, which is x."""
    if not hasattr(node, "args"):
        return
    symbol, first = node.operator.symbol, node.args[0] if node.args else node
    is_twice = symbol in ("*", ":") and len({str(each) for each in node.args}) == 1
    if (symbol == "**" or is_twice) and hasattr(first, "token"):
        name = as_written(first.token)
        raise ValueError(
            f"In a formula, {name} times itself is only {name}. For a power, write I({name}**2)."
        )
    for each in node.args:
        _refuse_powers(each)
