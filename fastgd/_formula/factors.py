"""A formula's factors. Each name is a column, or else the caller's, or else a known function."""

import ast
import builtins
import math
from copy import deepcopy
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.frames import Table
from .._data.series import Factor, is_missing
from .._design import Term, language
from .._design.expression import Expression, as_pandas
from .._design.term import CALLS
from .._design.terms.levels import Levels
from .._design.terms.numbers import Basis, Number
from .._types import Mask


class Source(NamedTuple):
    """A factor before it has seen any rows. `kind` is the term that it calls, if it calls one."""

    name: str
    variable: Any
    kind: type[Term] | None = None
    arguments: tuple[Any, dict[str, Any]] = ((), {})

    @property
    def inputs(self) -> list[str]:
        return getattr(self.variable, "inputs", [self.variable])

    def learn(self, whole: Table, used: Mask, rows: Table) -> Term:
        """`rows` is the `used` ones of the `whole` table."""
        name, variable, given = self.name, self.variable, None
        if isinstance(variable, Expression):
            variable, given = variable.learn(whole, used)
        values = require_finite(name, variable, rows)
        if self.kind is not None:
            try:
                return self.kind.learn(
                    name, variable, rows, *self.arguments[0], **self.arguments[1]
                )
            except TypeError as error:
                raise ValueError(
                    f"The formula's {name} has the wrong arguments: {error}"
                ) from error
        if isinstance(values, Factor):
            return Levels.of(name, variable, values, unseen="refused")
        if np.ndim(values) < 2:
            return Number(name, variable)
        told = getattr(given, "__formulaic_metadata__", None)
        labels = (
            list(given)
            if isinstance(given, (dict, pd.DataFrame))
            else getattr(told, "column_names", None)
        )
        has_constant = getattr(told, "spans_intercept", False)
        return Basis(name, variable, [*(labels or range(values.shape[1]))], has_constant)


def lacks(variable: Any, table: Table) -> Mask:
    return (
        variable.lacks(table)
        if isinstance(variable, Expression)
        else is_missing(table.read(variable))
    )


def require_finite(name: str, variable: Any, rows: Table) -> Any:
    """The variable's values, in rows that lack nothing."""
    values = rows.read(variable)
    is_numbers = isinstance(values, np.ndarray)
    if (wrong := ~np.isfinite(values) if is_numbers else is_missing(values)).any():
        place = tuple(np.argwhere(wrong)[0])
        inputs = getattr(variable, "inputs", [variable])
        row = {n: as_pandas(n, rows.read(n)[np.array(place[:1])], None).tolist()[0] for n in inputs}
        raise ValueError(
            f"The term {name} is {values[place] if is_numbers else 'nan'} where {row}."
        )
    return values


def source_of(code: str, table: Table, callers: dict[str, Any], is_exact: bool = False) -> Source:
    """`code` is a factor as formulaic gives it, and `callers` has the names of whoever called."""
    if code.isidentifier():
        table.require([name := language.decoded(code)])
        return Source(name, name)
    name, names = language.as_written(code), _Names(table, callers)
    tree: Any = ast.parse(code, mode="eval").body
    called = tree.func.id if isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name) else ""
    if called not in CALLS or names.callers_function(called) or not tree.args:
        return Source(name, names.variable(tree, is_exact))
    variable = names.variable(tree.args.pop(0), CALLS[called].takes_levels)
    scope = language.functions() | callers | {called: lambda *more, **named: (more, named)}
    for each in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
        if each != called and (column := language.decoded(each)) in table.positions:
            scope[each] = as_pandas(column, table.read(column), None)
    try:
        return Source(name, variable, CALLS[called], eval(ast.unparse(tree), scope))
    except (NameError, AttributeError, TypeError) as error:
        raise ValueError(f"The formula's {name} cannot be evaluated: {error}") from error


def _refuse_outputs(call: ast.Call, callers_function: Any) -> None:
    """NumPy would take a further argument for the place to write its result."""
    name = ast.unparse(call.func)
    function = callers_function(name) or language.functions().get(name)
    function = vars(np).get(name[3:]) if name.startswith("np.") else function
    if isinstance(function, np.ufunc) and len(call.args) > function.nin:
        raise ValueError(
            f"In a formula, {name} has {len(call.args)} arguments, but takes {function.nin}."
        )


class _Names(ast.NodeTransformer):
    """Marks the columns, and keeps the caller's values as they are now."""

    def __init__(self, table: Table, callers: dict[str, Any]) -> None:
        self.table, self.callers = table, callers
        self.constants: dict[str, Any] = {}
        self.modules: dict[str, str] = {}
        self.bound: set[str] = set()  # by lambdas and comprehensions

    def variable(self, tree: ast.expr, is_exact: bool) -> str | Expression:
        for node in ast.walk(tree):
            if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store):
                self.bound.add(getattr(node, "arg", None) or getattr(node, "id", ""))
        text, tree = language.as_written(ast.unparse(tree)), self.visit(tree)
        if not (columns := list(language.columns_in(tree))):
            raise ValueError(f"The formula's {text} uses no column of the data. Make it one.")
        if isinstance(tree, ast.Name):
            return columns[0]
        code = language.as_written(ast.unparse(tree), always=True)
        return Expression(code, self.constants, self.modules, is_exact)

    def callers_function(self, name: str) -> Any:
        """None if it has none of this name, or only the known one, or that one for scalars."""
        if not callable(own := self.callers.get(name)):
            return None
        is_formulaics = (getattr(own, "__module__", None) or "").startswith("formulaic")
        is_same = is_formulaics or own is vars(math).get(name) or own is vars(np).get(name)
        return None if is_same and (name in language.functions() or name in CALLS) else own

    def _is_column(self, name: str) -> bool:
        return name not in self.bound and language.decoded(name) in self.table.positions

    def _is_value(self, name: str) -> bool:
        value = self.callers.get(name, len)
        return not (callable(value) or isinstance(value, ModuleType))

    def visit(self, node: Any) -> Any:
        """A part that has a value of the caller's, and no column, becomes a constant."""
        if not isinstance(node, ast.expr) or isinstance(node, (ast.Starred, ast.Slice)):
            return super().visit(node)
        names = [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]
        is_fixed = not any(self._is_column(name) or name in self.bound for name in names)
        if not (is_fixed and any(map(self._is_value, names))):
            return super().visit(node)
        try:
            value = eval(ast.unparse(node), language.functions() | self.callers)
        except Exception as error:  # of the user's own code
            raise ValueError(f"The formula's {ast.unparse(node)} fails: {error}") from error
        if getattr(getattr(value, "__self__", value), "shape", ())[:1] == (self.table.n_rows,):
            raise ValueError(
                f"The data has no column {ast.unparse(node)!r}. A value for each row must be a "
                "column, so that its rows are the table's, and new rows have it too."
            )
        self.constants[name := f"_constant{len(self.constants)}"] = deepcopy(value)
        return ast.Name(name, ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        _refuse_outputs(node, self.callers_function)
        if not isinstance(function := node.func, ast.Name) or function.id in self.bound:
            return self.generic_visit(node)
        if (own := self.callers_function(name := function.id)) is not None:
            self.constants[name] = own
        elif name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self.visit_Name(ast.Name(language.encoded(str(node.args[0].value)), ast.Load()))
        elif name not in language.functions() and name in CALLS:
            raise ValueError(
                f"{name}(x, ...) is a whole term, with its variable first and unnamed."
            )
        elif name not in language.functions() and not hasattr(builtins, name):
            raise ValueError(f"The formula calls {name}, which is no function that it knows.")
        node.args, node.keywords = [*map(self.visit, node.args)], [*map(self.visit, node.keywords)]
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """``pd.cut`` is pandas', even if there is a column named pd."""
        name = getattr(node.value, "id", "")
        module: Any = self.callers.get(name, np if name == "np" else None)
        is_module = isinstance(module, ModuleType) and name not in self.bound
        if not is_module or (
            self._is_column(name)
            and hasattr(pd.Series, node.attr)
            and not hasattr(module, node.attr)
        ):
            return self.generic_visit(node)
        if (name, module) != ("np", np):
            self.modules[name] = module.__name__
        return node

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if self._is_column(name := node.id):
            return ast.Name(language.encoded(language.decoded(name)), ast.Load())
        if name not in self.bound and (own := self.callers_function(name)) is not None:
            self.constants[name] = own
        elif not (name in self.bound or name in language.functions() or hasattr(builtins, name)):
            self.table.require([language.decoded(name)])
        return node
