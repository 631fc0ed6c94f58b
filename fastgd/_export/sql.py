"""A graph as a SELECT. A value that is used twice becomes a column of an earlier step."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from .graph import Node, in_order
from .outputs import FARTHEST_CHOICE, Outputs

try:
    from sqlglot import exp
    from sqlglot.dialects import Dialect
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "to_sql needs sqlglot: install it, or fastgd with its 'sql' extra."
    ) from error

PREFIX, ROW = "fastgd_", "scored"  # of the values between the steps; the table's alias
DEEPEST, WIDEST = 8, 24  # levels of one expression, and terms of one sum or search; for parsers
# These can leave the steps' columns out of a star. SQLite has subqueries, and the others LATERAL.
WITH_EXCEPT = {
    "bigquery", "clickhouse", "databricks", "doris", "duckdb", "redshift", "snowflake", "spark",
    "starrocks",
}  # fmt: skip
OF_MICROSOFT = {"fabric", "tsql"}  # whose LATERAL is APPLY, and whose Unicode text has a mark
WITH_INFINITY = {"bigquery", "databricks", "duckdb", "postgres", "redshift", "snowflake", "spark"}
BINARY_ORDER = {"duckdb": "C", "postgres": "C", "sqlite": "BINARY"}  # text compares as in Python
OPERATORS = {
    "add": exp.Add, "subtract": exp.Sub, "times": exp.Mul, "less": exp.LT, "at_most": exp.LTE,
    "equal": exp.EQ, "and": exp.And, "or": exp.Or, "power": exp.Pow, "divide": exp.Div,
}  # fmt: skip
FUNCTIONS = {
    "negative": exp.Neg, "abs": exp.Abs, "exp": exp.Exp, "log": exp.Ln, "sqrt": exp.Sqrt,
    "floor": exp.Floor, "sin": exp.Sin, "cos": exp.Cos,
}  # fmt: skip
Sql = Any


def query(outputs: Outputs, table: str | Sequence[str], dialect: str) -> str:
    name = type(Dialect.get_or_raise(dialect)).__name__.lower()
    parts = table.split(".") if isinstance(table, str) else table
    is_list = isinstance(parts, (list, tuple)) and 0 < len(parts) <= 3
    if not (is_list and all(isinstance(part, str) and part for part in parts)):
        raise ValueError(f"table must be a name, such as 'rows' or 'schema.rows'; got {table!r}.")
    source = exp.Table(
        **dict(zip(["this", "db", "catalog"], map(_name, parts[::-1]), strict=False))
    )
    source.set("alias", exp.TableAlias(this=exp.to_identifier(ROW)))
    columns = _columns(outputs)
    nodes = [*columns.values(), *outputs.sets]
    _require_distinct(nodes, dialect)
    if name == "sqlite":
        found = [_if_numbers(node, _Steps([node], name).as_subquery()) for node in nodes]
        select = exp.select(exp.Star()).from_(source)
    else:
        steps = _Steps(nodes, name)
        select = steps.chained(source) if name in WITH_EXCEPT else steps.joined(source)
        found = steps.results
    if outputs.sets:
        found = [_share(*found)]
    select.select(*map(_named, found, columns), copy=False)
    return select.sql(dialect, pretty=True, copy=False)


def _require_distinct(nodes: list[Node], dialect: str) -> None:
    """Some databases ignore a name's case even in quotes."""
    rules, seen = Dialect.get_or_raise(dialect), dict[str, str]()
    for name in (node.data for node in in_order(nodes) if node.op == "column"):
        if (other := seen.setdefault(rules.normalize_identifier(_name(name)).name, name)) != name:
            raise ValueError(f"{dialect} takes {other!r} and {name!r} for one column. Rename one.")


def _if_numbers(output: Node, value: Sql) -> Sql:
    """Any column of SQLite may hold text, which its cast would take for 0."""
    numeric = exp.DataType(this=exp.DataType.Type.USERDEFINED, kind="NUMERIC")
    names = [n.data for n in in_order([output]) if n.op == "column" and n.kind != "text"]
    columns = [exp.Column(this=_name(name), table=exp.to_identifier(ROW)) for name in names]
    are_text = [exp.Cast(this=own, to=numeric.copy()).neq(own.copy()) for own in columns]
    return _case([(is_text, exp.Null()) for is_text in are_text], value) if names else value


def _share(mean: Sql, *keys: Sql) -> Sql:
    """NULL in a set whose greatest mean has been cut off, or is too near those that have."""
    whole = exp.Window(this=exp.Sum(this=mean.copy()), partition_by=list(keys))
    low, high = (
        exp.Literal.number(f"{np.exp(z):.0e}") for z in (30 - FARTHEST_CHOICE, FARTHEST_CHOICE - 1)
    )
    is_exact = exp.Between(this=whole.copy(), low=low, high=high)
    return _case([(is_exact, exp.Div(this=mean, expression=whole, typed=True))])


def _columns(outputs: Outputs) -> dict[str, Node]:
    found = outputs.predictions
    if outputs.labels is not None:
        found = [Node("label", (node,), outputs.labels) for node in found]
    names = ["prediction" if outputs.is_flat else f"prediction_{k}" for k in range(len(found))]
    columns = dict(zip(names, found, strict=True))
    columns |= {f"probability_{label}": node for label, node in outputs.probabilities}
    for node in in_order(columns.values()):
        if node.op == "column" and node.data.lower() in {*map(str.lower, columns)}:
            raise ValueError(
                f"The query adds a column {node.data!r}, which the model also reads. Rename that."
            )
    return columns


class _Steps:
    """Each of `steps` names some values, from those before it. `results` are the outputs."""

    def __init__(self, outputs: list[Node], dialect: str) -> None:
        self.dialect, nodes = dialect, in_order(outputs)
        self.names: dict[Node, str] = {}
        self.steps: list[list[Sql]] = []
        uses = Counter([*outputs, *(arg for node in nodes for arg in node.args)])
        uses.update(node.args[0] for node in nodes if node.op in ("lookup", "steps"))
        ready, depth = dict[Node, int](), dict[Node, int]()  # the first step that can read each
        for node in nodes:
            ready[node] = max((ready[arg] for arg in node.args), default=0)
            depth[node] = 1 + max((depth[arg] for arg in node.args), default=0)
            is_due = uses[node] > 1 or depth[node] >= DEEPEST
            if is_due and node.op != "constant" and node.kind != "flag":  # some lack such columns
                self.steps += [[]] * (ready[node] == len(self.steps))
                name = f"{PREFIX}{len(self.names) + 1}"
                self.steps[ready[node]].append(exp.alias_(self.written(node), name, copy=False))
                self.names[node], ready[node], depth[node] = name, ready[node] + 1, 0
        self.results = [self.written(node) for node in outputs]

    def _select(self, columns: list[Sql]) -> Sql:
        """Without the offset, these two would copy each step's expressions into the next."""
        select = exp.Select(expressions=columns)
        return select.offset(0, copy=False) if self.dialect in ("postgres", "sqlite") else select

    def _after_steps(self, last: Sql, source: Sql) -> Sql:
        for k, columns in enumerate(self.steps, 1):
            select = self._select(columns if source is None else [exp.Star(), *columns])
            select = select if source is None else select.from_(source, copy=False)
            last.with_(f"{PREFIX}step_{k}", select, copy=False)
            source = exp.table_(f"{PREFIX}step_{k}")
        return last if source is None else last.from_(source, copy=False)

    def chained(self, source: Sql) -> Sql:
        star = exp.Star(except_=[*map(exp.column, self.names.values())])
        return self._after_steps(exp.Select(expressions=[star]), source)

    def as_subquery(self) -> Sql:
        return exp.Subquery(this=self._after_steps(exp.Select(expressions=self.results), None))

    def joined(self, source: Sql) -> Sql:
        select = exp.select(exp.Column(this=exp.Star(), table=exp.to_identifier(ROW))).from_(source)
        for k, columns in enumerate(self.steps, 1):
            alias = exp.TableAlias(this=exp.to_identifier(f"{PREFIX}step_{k}"))
            step = exp.Lateral(this=exp.Subquery(this=self._select(columns)), alias=alias)
            step.set("cross_apply", self.dialect in OF_MICROSOFT or None)
            kind = None if self.dialect in OF_MICROSOFT else "CROSS"
            select.append("joins", exp.Join(this=step, kind=kind))
        return select

    def written(self, node: Node) -> Sql:
        if node in self.names:
            return exp.column(self.names[node])
        if node.op in OPERATORS:
            first, second = (_operand(self.written(arg)) for arg in node.args)
            typed = {"typed": True} if node.op == "divide" else {}  # both sides are floats already
            return OPERATORS[node.op](this=first, expression=second, **typed)
        if node.op in FUNCTIONS:
            own = self.written(node.args[0])
            is_bare = node.op != "negative" or isinstance(own, exp.Column)
            return FUNCTIONS[node.op](this=own if is_bare else exp.Paren(this=own))
        return getattr(self, f"_{node.op}")(node)

    def _column(self, node: Node) -> Sql:
        table = None if self.dialect in WITH_EXCEPT else exp.to_identifier(ROW)
        column = exp.Column(this=_name(node.data), table=table)
        if node.kind == "text" and (order := BINARY_ORDER.get(self.dialect)):
            return exp.Collate(this=_cast(column, "text"), expression=_name(order))
        if node.kind != "number":
            return column
        if self.dialect == "postgres":  # no one cast takes both its flags and its floats
            kind = _cast(exp.Anonymous(this="pg_typeof", expressions=[column.copy()]), "text")
            ways = {"boolean": _cast(column, "int"), "real": _cast(_cast(column, "text"), "float")}
            branches = [(exp.Literal.string(key), _cast(way)) for key, way in ways.items()]
            return _case(branches, _cast(_cast(column, "text")), kind)
        return _cast(column)

    def _constant(self, node: Node) -> Sql:
        return self._literal(node.data)

    def _literal(self, value: Any) -> Sql:
        """A float has an exponent, without which it would be a decimal or a whole number."""
        if isinstance(value, str):
            is_marked = self.dialect in OF_MICROSOFT and not _checked(value).isascii()
            return exp.National(this=value) if is_marked else exp.Literal.string(_checked(value))
        if not isinstance(value, float):
            return exp.convert(value)
        if np.isfinite(value) or (np.isinf(value) and self.dialect == "sqlite"):
            text = repr(abs(float(value))).replace("inf", "9e999")
            size = exp.Literal(
                this=text if "e" in text else text.removesuffix(".0") + "e0", is_string=False
            )
            return exp.Neg(this=size) if value < 0 else size
        if np.isinf(value) and self.dialect in WITH_INFINITY:
            return _cast(exp.Literal.string("-" * (value < 0) + "Infinity"))
        return _cast(exp.Null())

    def _known(self, node: Node) -> Sql:
        return exp.Not(
            this=exp.Is(this=_operand(self.written(node.args[0])), expression=exp.Null())
        )

    def _where(self, node: Node) -> Sql:
        branches = []
        while node.op == "where" and node not in self.names:
            condition, chosen, node = node.args
            branches.append((self.written(condition), self.written(chosen)))
        is_nan = node.op == "constant" and node.data != node.data
        return _case(branches, None if is_nan else self.written(node))

    def _position(self, node: Node) -> Sql:
        x, *candidates = map(self.written, node.args)
        return _case([(each, exp.convert(k)) for k, each in enumerate(candidates)], None, x)

    def _label(self, node: Node) -> Sql:
        branches = [(exp.convert(k), self._literal(label)) for k, label in enumerate(node.data)]
        return _case(branches, None, self.written(node.args[0]))

    def _dot(self, node: Node) -> Sql:
        terms = []
        for weight, arg in zip(node.data, node.args, strict=True):
            is_one = arg.op == "constant" and arg.data == 1
            term = self._literal(weight) if is_one else _operand(self.written(arg))
            is_whole = is_one or weight == 1
            terms.append(term if is_whole else exp.Mul(this=self._literal(weight), expression=term))
        while len(terms) > 1:
            runs = [terms[k : k + WIDEST] for k in range(0, len(terms), WIDEST)]
            sums = [reduce(lambda a, b: exp.Add(this=a, expression=b), run) for run in runs]
            terms = sums if len(sums) == 1 else [*map(_operand, sums)]
        return terms[0] if len(node.args) > 1 else _cast(terms[0])

    def _steps(self, node: Node) -> Sql:
        edges, values = node.data
        return _cast(
            self._search(node.args[0], list(edges), [*map(self._literal, values)]), copy=False
        )

    def _lookup(self, node: Node) -> Sql:
        """Many keys are searched by their order, wherever that is known."""
        (x,), (keys, values, otherwise) = node.args, node.data
        pairs = sorted(zip(keys, values, strict=True))
        size = WIDEST if x.kind != "text" or self.dialect in BINARY_ORDER else len(pairs) + 1
        runs, leaves = [pairs[k : k + size] for k in range(0, len(pairs), size)], []
        for run in runs:
            branches = [(self._key(key), self._literal(value)) for key, value in run]
            leaves.append(_case(branches, self._literal(otherwise), self.written(x)))
        edges = [run[0][0] for run in runs[1:]]
        return _cast(self._search(x, edges, leaves or [self._literal(otherwise)]), copy=False)

    def _key(self, key: Any) -> Sql:
        return self._literal(int(key) if isinstance(key, bool) else key)

    def _search(self, x: Node, edges: list[Any], leaves: list[Sql]) -> Sql:
        """The leaf whose position is the number of edges at or below x."""
        while len(leaves) > 1:
            joined = []
            for k in range(0, len(leaves), WIDEST):
                *some, last = leaves[k : k + WIDEST]
                own = edges[k : k + len(some)]
                tests = [exp.LT(this=self.written(x), expression=self._key(edge)) for edge in own]
                joined.append(_case(list(zip(tests, some, strict=True)), last) if some else last)
            leaves, edges = joined, edges[WIDEST - 1 :: WIDEST]
        return leaves[0]


def _checked(text: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the null character of {text!r}.")
    return text


def _name(text: str) -> Sql:
    return exp.Identifier(this=_checked(text), quoted=True)


def _named(value: Sql, name: str) -> Sql:
    return exp.Alias(this=value, alias=_name(name))


def _cast(value: Sql, kind: str = "double", copy: bool = True) -> Sql:
    return exp.Cast(this=value.copy() if copy else value, to=exp.DataType.build(kind))


def _operand(value: Sql) -> Sql:
    is_number = isinstance(value, exp.Neg) and isinstance(value.this, exp.Literal)
    needs_them = isinstance(value, (exp.Binary, exp.Unary)) and not is_number
    return exp.Paren(this=value) if needs_them else value


def _case(branches: list[tuple[Sql, Sql]], otherwise: Sql = None, subject: Sql = None) -> Sql:
    ifs = [exp.If(this=test, true=value) for test, value in branches]
    return exp.Case(this=subject, ifs=ifs, default=otherwise)
