"""A formula's structure, as formulaic reads it."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from .._data.frames import Table
from .._design.language import STRING, as_identifier, as_python, as_written, decoded
from .random_terms import without_random


class Product(NamedTuple):
    """A term: the Python of each factor, and the number that they are multiplied by."""

    factors: tuple[str, ...]
    scale: float = 1.0


class Parsed(NamedTuple):
    target: str
    has_intercept: bool
    terms: tuple[Product, ...]
    absorbed: tuple[tuple[str, ...], ...] = ()  # the Python of each factor of each
    failures: str | None = None  # of ``cbind(target, failures)``
    removed: tuple[str, ...] = ()  # the columns after a minus
    random: tuple[tuple[str, ...], ...] = ()  # as `absorbed`, for the random intercepts


def parse(formula: str, table: Table, taken: Collection[str] = ()) -> Parsed:
    """A dot stands for no column that an argument has `taken`."""
    if not isinstance(formula, str):
        raise ValueError(f"formula must be a string such as 'y ~ a + b'; got {type(formula)}.")
    others = (as_identifier(name) for name in table.positions if name not in taken)
    available = tuple(others) if "." in formula else ()
    try:
        text, groups = without_random(as_python(formula, columns=table.positions))
        text, *absorbed = split(text, "|")
        nested = (accumulate(split(own, "/"), "{}:{}".format) for own in groups)
        random = tuple(combined(term) for terms in nested for term in terms)
        available = tuple(name for name in available if not any(name in own for own in random))
        if len(absorbed) > 1:
            raise ValueError(f"The formula {formula!r} may have one '|', before its fixed effects.")
        each = (term for part in absorbed for term in split(part, "+"))
        parsed = _parse(text, available)._replace(
            absorbed=tuple(map(combined, each)), random=random
        )
    except (FormulaicError, SyntaxError) as error:
        told = as_written(re.sub(r"\x1b\[[\d;]*m", "", str(error)))  # without its colours
        raise ValueError(f"The formula {formula!r} cannot be read: {told}") from error
    table.require(map(decoded, parsed.removed))
    return parsed


def split(text: str, symbol: str) -> list[str]:
    """Wherever the symbol lies outside brackets and quotes."""
    depth, cuts = 0, [0]
    for match in re.finditer(rf"{STRING}|[][(){{}}]|{re.escape(symbol)}", text):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        cuts += match.span() * (match[0] == symbol and not depth)
    return [text[a:b].strip() for a, b in zip(cuts[::2], [*cuts[1::2], None], strict=True)]


def combined(term: str) -> tuple[str, ...]:
    """The factors of an absorbed ``a:b``, which fixest spells ``a^b``."""
    factors = tuple(own for part in split(term, ":") for own in split(part, "**"))
    for tree in (ast.parse(own or "0", mode="eval").body for own in factors):
        if not isinstance(tree, (ast.Name, ast.Call)):
            raise ValueError(
                f"A fixed effect is a column, or several joined by ':'; got {as_written(term)!r}. "
                "Put a slope for each level before the '|', as in x:C(firm)."
            )
    return factors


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
            f"The formula {as_written(text)!r} must have the form 'y ~ terms', with one y. For "
            "successes out of trials, write cbind(successes, failures)."
        )
    removed: tuple[str, ...] = ()
    if any(symbol in text for symbol in "*:-"):
        tree: Any = DefaultFormulaParser().get_ast(text, context=context)
        _refuse_powers(tree)
        if hasattr(tree.args[0], "args"):
            y = as_written(split(text, "~")[0])
            raise ValueError(f"A formula's y is one term. For arithmetic, write I({y}) ~ ...")
        removed = tuple(_removed(tree, False))
    terms = [_product(term) for term in right]
    own = tuple(term for term in terms if term.factors)
    target, failures = left[0].factors[0].expr, None
    if match := re.fullmatch(r"cbind\((.*)\)", target):
        if len(counts := split(match[1], ",")) != 2:
            raise ValueError("cbind takes two columns: the successes and the failures.")
        target, failures = counts
    return Parsed(target, len(own) < len(terms), own, (), failures, removed)


def _product(term: Any) -> Product:
    numbers = [factor.expr for factor in term.factors if factor.eval_method.value == "literal"]
    others = tuple(factor.expr for factor in term.factors if factor.expr not in numbers)
    return Product(others, float(prod(map(ast.literal_eval, numbers))))


def _removed(node: Any, is_removed: bool) -> Iterator[str]:
    if is_removed and getattr(node, "token", "").isidentifier():
        yield node.token
    for each in getattr(node, "args", ()):
        yield from _removed(
            each, is_removed or (node.operator.symbol == "-" and each is node.args[-1])
        )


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
