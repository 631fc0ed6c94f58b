"""What a formula says, as formulaic reads it."""

import ast
import re
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.transforms import TRANSFORMS

from .._warnings import users_frame
from .table import Table


class Module(NamedTuple):
    """Stands in for one in a pickle."""

    name: str


def sides(formula: str, table: Table) -> tuple[Any, Any]:
    """The one term of y, and the terms of X."""
    if not isinstance(formula, str):
        raise ValueError(f"formula must be a string such as 'y ~ a + b'; got {type(formula)}.")
    available = [name for name in table.names if isinstance(name, str)]
    try:
        parsed: Any = Formula(formula, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula {formula!r} cannot be read: {error}") from error
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula)) or len(left) != 1:
        raise ValueError(
            f"The formula {formula!r} must have the form 'y ~ terms', with one y and no '|'. For "
            "fixed effects pass absorb=, and for successes out of trials a proportion with weights."
        )
    return left[0], right


def is_column(factor: Any) -> bool:
    return factor.eval_method.value == "lookup"


def names_in(factor: Any) -> tuple[list[str], list[str]]:
    """The names of the values that a factor reads, and of the functions that it calls."""
    if factor.eval_method.value != "python":
        return [factor.expr] * is_column(factor), []
    code = re.sub(r"`([^`]*)`", lambda match: f"Q({match[1]!r})", factor.expr)
    nodes: list[Any] = list(ast.walk(ast.parse(code)))
    calls: list[Any] = [n for n in nodes if isinstance(getattr(n, "func", None), ast.Name)]
    called = [call.func for call in calls]
    values = [node.id for node in nodes if isinstance(node, ast.Name) and node not in called]
    values += [ast.literal_eval(call.args[0]) for call in calls if call.func.id == "Q"]
    return values, [node.id for node in called]


def variables(term: Any, table: Table) -> list[str]:
    names = [name for factor in term.factors for name in names_in(factor)[0]]
    return [name for name in dict.fromkeys(names) if name in table.names]


def context(terms: list[Any], table: Table) -> dict[str, Any]:
    """The caller's functions and constants that the terms name. Every other name is a column."""
    frame, found = users_frame()[0], {}
    scope = {} if frame is None else {**frame.f_globals, **frame.f_locals}
    for factor in (factor for term in terms for factor in term.factors):
        values, functions = names_in(factor)
        for name in [name for name in values if name not in table.names] + functions:
            if not is_column(factor) and name in TRANSFORMS:
                continue
            value = scope.get(name)
            is_rows = getattr(value, "shape", None) == (table.n_rows,)  # which new rows would lack
            if is_column(factor) or is_rows or (name not in scope and name not in functions):
                table.require([name])
            if name in scope:
                found[name] = Module(value.__name__) if isinstance(value, ModuleType) else value
    return found


def opened(context: dict[str, Any]) -> dict[str, Any]:
    return {k: import_module(v.name) if isinstance(v, Module) else v for k, v in context.items()}


def categorised(factor: Any) -> str | None:
    """The column inside C(column) or C(column, contrasts)."""
    match = re.fullmatch(r"C\((\w+|`[^`]+`)(,.*)?\)", factor.expr)
    return match[1].strip("`") if match and not is_column(factor) else None
