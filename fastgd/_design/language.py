"""The Python inside a formula: its names, its functions, and which of it is plain.

A column's name may be any text, so Python and formulaic see an identifier that encodes it.
"""

import ast
import keyword
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np

STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
TOKEN = re.compile(rf"({STRING})|`([^`]*)`|(\^)|\b([^\W\d]\w*(?:\.\w+)*)")
ENCODED = re.compile(r"\b_q([0-9a-f]*)_\b")
# A variable that passes through one of these may be missing without its row being dropped.
GAPS = {
    "bfill", "combine_first", "ffill", "fillna", "fmax", "fmin", "interpolate", "isfinite", "isna",
    "isnan", "isnull", "nan_to_num", "notna", "notnull",
}  # fmt: skip
LAGS = {"diff", "lag", "pct_change", "rolling", "shift"}  # which ask for other rows
LISTED = {
    "I", "abs", "bs", "cc", "center", "cr", "cs", "exp", "exp10", "exp2", "lag", "log", "log10",
    "log2", "poly", "scale", "sqrt", "standardize",
}  # fmt: skip
OF_NUMPY = {"abs", "clip", "e", "inf", "nan", "pi", "round", "where"}  # beside its ufuncs
PLAIN_NODES = (
    ast.BinOp, ast.Call, ast.Compare, ast.Constant, ast.Expression, ast.List, ast.Load, ast.Tuple,
    ast.UnaryOp, ast.cmpop, ast.keyword, ast.operator, ast.unaryop,
)  # fmt: skip


def encoded(name: str) -> str:
    return f"_q{name.encode().hex()}_"


def decoded(identifier: str) -> str:
    """The name of the column that an identifier stands for."""
    match = ENCODED.fullmatch(identifier)
    return bytes.fromhex(match[1]).decode() if match else identifier


def as_identifier(name: str) -> str:
    is_safe = name.isascii() and _is_bare(name) and not ENCODED.fullmatch(name)
    return name if is_safe else encoded(name)


def _is_bare(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def as_python(text: str, quote: Any = as_identifier, columns: Any = ()) -> str:
    """Without backticks, and with R's ^ as the power that it is meant to be."""

    def replaced(match: re.Match[str]) -> str:
        if match[2] is not None:
            return quote(match[2])
        name = match[4] or ""
        if match.string[match.end() :].startswith("("):  # a method, or a function
            name = name.rpartition(".")[0]
        while "." in name and name not in columns:
            name = name.rpartition(".")[0]
        if (
            name and name in columns and ("." in name or not name.isascii())
        ):  # Python would misread it
            return quote(name) + match[4][len(name) :]
        return "**" if match[3] else match[0]

    return TOKEN.sub(replaced, text)


def as_written(text: str, always: bool = False) -> str:
    """With backticks again, where a name needs them or `always`."""

    def replaced(match: re.Match[str]) -> str:
        name = decoded(match[0])
        return match[0] if "`" in name else name if _is_bare(name) and not always else f"`{name}`"

    return ENCODED.sub(replaced, text)


@cache
def functions() -> dict[str, Any]:
    """What a formula knows without being told."""
    from formulaic.transforms import TRANSFORMS
    from pandas import Categorical

    own = {"bs": partial(TRANSFORMS["bs"], extrapolation="extend"), "C": Categorical}
    return TRANSFORMS | own | {"sqrt": np.sqrt, "exp10": partial(np.power, 10.0)}


def is_transform(function: Any) -> bool:
    """Whether it learns a state from the fit's rows."""
    return getattr(getattr(function, "func", function), "__is_stateful_transform__", False)


def called_names(node: ast.Call, callers: dict[str, Any]) -> set[str]:
    """The name of a call's function; for one of the caller's, also those that it uses."""
    name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
    return {name, *getattr(getattr(callers.get(name), "__code__", None), "co_names", ())}


def columns_in(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and ENCODED.fullmatch(each.id):
            yield decoded(each.id)


def is_plain(node: ast.AST, constants: dict[str, Any]) -> bool:
    """Whether it has only columns, constants, arithmetic, comparisons and listed functions."""
    if isinstance(node, ast.Name):
        if node.id in constants:
            return not callable(constants[node.id])
        return node.id in LISTED or bool(ENCODED.fullmatch(node.id))
    if isinstance(node, ast.Attribute):
        is_numpys = getattr(node.value, "id", None) == "np" and "np" not in constants
        return is_numpys and (node.attr in OF_NUMPY or type(vars(np).get(node.attr)) is np.ufunc)
    children = ast.iter_child_nodes(node)
    return isinstance(node, PLAIN_NODES) and all(is_plain(each, constants) for each in children)
