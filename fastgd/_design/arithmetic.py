"""Makes a formula's arithmetic independent of how its columns are stored."""

import ast
from typing import Any

import numpy as np

BITWISE = (ast.BitAnd, ast.BitOr, ast.Invert, ast.LShift, ast.RShift, ast.Not)
AS_STORED = {"apply", "astype", "map"}  # methods that mean the whole numbers themselves


class InFloats(ast.NodeTransformer):
    """Puts one of `HELPERS` around each operand, so that nothing overflows and flags add up.

    Labels are `exact`: whole numbers stay whole. With `marks_gaps`, `_compared` sees what is
    compared, since a comparison hides a missing value.
    """

    def __init__(self, exact: bool, marks_gaps: bool) -> None:
        self.exact, self.marks_gaps = exact, marks_gaps

    def _operand(self, node: ast.expr, operator: ast.AST) -> ast.Call:
        helper = "_whole" if self.exact and not isinstance(operator, ast.Pow) else "_float"
        return _call("_flag" if isinstance(operator, BITWISE) else helper, self.visit(node))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self._operand(node.left, node.op), self._operand(node.right, node.op)
        if isinstance(node.op, ast.Pow):
            right = _call("_float", _call("_exponent", right.args[0]))
        return ast.BinOp(left, node.op, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.operand, ast.Constant):
            return node
        return ast.UnaryOp(node.op, self._operand(node.operand, node.op))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        node.value, node.slice = self.visit(node.value), InFloats(True, False).visit(node.slice)
        return node

    def visit_Compare(self, node: Any) -> ast.expr:
        self.generic_visit(node)
        if self.marks_gaps:
            node.left, *node.comparators = (
                _call("_compared", side) for side in (node.left, *node.comparators)
            )
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not self.exact:
            node.args = [a if type(a) is ast.Starred else _call("_argument", a) for a in node.args]
            if isinstance(node.func, ast.Attribute) and node.func.attr not in AS_STORED:
                node.func.value = _call("_argument", node.func.value)
        return node


def _call(name: str, argument: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), [argument], [])


def _kind(values: Any) -> str:
    kind = getattr(getattr(values, "dtype", None), "kind", None)
    return kind if isinstance(kind, str) else "?"


def _float(values: Any) -> Any:
    """Python's own whole numbers stay so, as in ``df=2 + 2``, unless they would overflow."""
    if type(values) is int:
        return values if abs(values) < 2**53 else float(values)
    return values.astype(np.float64) if _kind(values) in "biu" else values


def _exponent(values: Any) -> Any:
    if _kind(values) == "b":
        raise ValueError("^ is a power. For the exclusive or of two flags, write !=")
    return float(values) if type(values) is int and abs(values) > 64 else values


def _flag(values: Any) -> Any:
    """A column of flags is read as floats if some are missing."""
    is_flags = _kind(values) == "f" and np.isin(values, [0, 1]).all()
    return values.astype(bool) if is_flags else values


HELPERS = {
    "_float": _float,
    "_whole": lambda values: values.astype(np.int64) if _kind(values) == "b" else values,
    "_argument": lambda x: _float(x) if _kind(x) in "iu" and np.ndim(x) else x,
    "_exponent": _exponent,
    "_flag": _flag,
}
