"""A variable that a formula works out from a table's columns, such as ``log(income / size)``."""

from __future__ import annotations

import ast
import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from typing import Any

import numpy as np

from .._data.frames import Columns, Table
from .._data.series import Entries, Factor, Series, as_factor, is_missing, places_of, read_pandas
from .._storage import stored
from .._types import Mask
from . import language
from .arithmetic import HELPERS, InFloats


@stored
@dataclass(frozen=True, eq=False)
class Expression:
    """Python code, with backticks around each column, and all that it needs to run again.

    Attributes
    ----------
    constants, modules : dict
        The caller's values and functions as they were at the fit, and the names of its modules.
    is_exact : bool
        Its values are labels, so whole numbers stay whole.
    types : dict
        For each column, "number", "text", the name of a pandas type, or its categories.
    states : list of dict
        What each call of a transform, such as `scale`, has learnt.
    digest : str or None
        Of the fit's columns, if a row's value depends on the others. No other rows are then taken.
    """

    code: str
    constants: dict[str, Any] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)
    is_exact: bool = False
    types: dict[str, Any] = field(default_factory=dict)
    states: list[dict[str, Any]] = field(default_factory=list)
    digest: str | None = None

    def _tree(self) -> ast.Expression:
        return ast.parse(language.as_python(self.code, language.encoded), mode="eval")

    @cached_property
    def inputs(self) -> list[str]:
        found = [node for node in ast.walk(self._tree()) if isinstance(node, ast.Name)]
        found.sort(key=lambda node: node.col_offset)
        return list(dict.fromkeys(name for node in found for name in language.columns_in(node)))

    def _passing(self, names: set[str]) -> set[str]:
        """The columns that pass through one of these functions."""
        calls = (node for node in ast.walk(self._tree()) if isinstance(node, ast.Call))
        chosen = (call for call in calls if language.called_names(call, self.constants) & names)
        return {name for call in chosen for name in language.columns_in(call)}

    @cached_property
    def lagged(self) -> set[str]:
        return self._passing(language.LAGS)

    @cached_property
    def optional(self) -> set[str]:
        """The columns that a row may lack, and yet have a value."""
        return self._passing(language.GAPS | language.LAGS)

    @property
    def is_plain(self) -> bool:
        return not self.modules and language.is_plain(self._tree(), self.constants)

    def require_plain(self) -> None:
        if not self.is_plain:
            raise ValueError(
                f"The formula's {self.code} is not plain, and would run as Python code. If you "
                "trust the file, load it with trusted=True."
            )

    def lacks(self, table: Table) -> Mask:
        """The rows whose value is missing. Any other row without a finite value is a mistake."""
        lacking = _lacking(table, [name for name in self.inputs if name not in self.optional])
        if not self.optional:
            return lacking
        values = table.read(self) if self.types else self.run(table, ~lacking)[0]
        return lacking | is_missing(values) & (bool(self.lagged) or _lacking(table, self.inputs))

    def learn(self, table: Table, used: Mask) -> tuple[Expression, Any]:
        """With the state of the `used` rows. Also returns what the code itself gave."""
        types = {name: _type_of(table.read(name)) for name in self.inputs}
        learnt = replace(self, types=types, states=[])
        values, given = learnt.run(table, used)
        if not (self.lagged or self.is_plain or learnt._stands_alone(table, used, values)):
            learnt = replace(learnt, digest=learnt._digest_of(table))
        table.known[learnt] = values
        return learnt, given

    def evaluate(self, table: Table) -> Series:
        if self.digest not in (None, self.digest and self._digest_of(table)):
            raise ValueError(
                f"{language.as_written(ast.unparse(self._tree()))} depends on the other rows, so "
                "it would mean something else on new rows. Use center() or scale(), which remember "
                "the fit's rows, or write the numbers into the formula."
            )
        return self.run(table)[0]

    def run(self, table: Table, learning: Mask | None = None) -> tuple[Series, Any]:
        """The values, and what the code gave. The transforms learn from the rows `learning`."""
        import pandas as pd

        needed = [] if self.lagged else [n for n in self.inputs if n not in self.optional]
        rows, gaps = np.flatnonzero(~_lacking(table, needed)), list[Any]()
        states = iter(self.states) if learning is None else self._new_states()

        def compared(side: Any) -> Any:
            gaps.extend([pd.isna(side)] * (np.shape(side) == rows.shape))
            return side

        scope = language.functions() | HELPERS | {"_compared": compared} | self.constants
        for name in set(self._compiled.co_names) & set(scope):
            if language.is_transform(scope[name]):
                used = None if learning is None else learning[rows]
                scope[name] = partial(_with_state, scope[name], states, used)
        scope |= {name: import_module(module) for name, module in self.modules.items()}
        for name in self.inputs:
            values = table.read(name)
            values = values if len(rows) == table.n_rows else values[rows]
            scope[language.encoded(name)] = as_pandas(name, values, self.types.get(name))
        try:
            with np.errstate(all="ignore"):
                given = eval(self._compiled, scope)
            values = _as_values(given, len(rows))
            values = as_factor(values) if self.is_exact else values
            return _spread(values, rows, gaps, table.n_rows), given
        except Exception as error:  # of the user's own code
            text = language.as_written(ast.unparse(self._tree()))
            raise ValueError(f"The formula's {text} cannot be evaluated: {error}") from error

    def traced(self, scope: dict[str, Any]) -> Any:
        """What the code gives for the columns and the functions of another `scope`."""
        with np.errstate(all="ignore"):
            return eval(self._compiled, scope | HELPERS)

    def _new_states(self) -> Any:
        self.states.clear()
        while True:
            self.states.append({})
            yield self.states[-1]

    @cached_property
    def _compiled(self) -> Any:
        marks_gaps = bool(self.lagged) and not self._passing(language.GAPS)
        tree = InFloats(self.is_exact, marks_gaps).visit(self._tree())
        return compile(ast.fix_missing_locations(tree), "<formula>", "eval")

    def _stands_alone(self, table: Table, used: Mask, values: Series) -> bool:
        """Whether the extreme rows have the same value alone, and a gap is filled alike."""
        columns, rows = {name: table.read(name) for name in self.inputs}, np.flatnonzero(used)
        each = (getattr(own, "codes", own) for own in (values, *columns.values()))
        ranked = [np.argsort(own[rows], axis=0).ravel() for own in each if type(own) is np.ndarray]
        probes = {rows[0], rows[-1], *(rows[order[k]] for order in ranked for k in (0, -1))}
        cases = [(columns, values, row) for row in probes]
        try:
            for name in (name for name in self.optional if type(columns[name]) is np.ndarray):
                gap = columns | {
                    name: np.where(np.arange(len(used)) == rows[0], np.nan, columns[name])
                }
                cases.append((gap, self.run(Columns(gap, len(used)))[0], rows[0]))
            return all(
                _are_equal(
                    self.run(Columns({k: v[[row]] for k, v in own.items()}, 1))[0], whole[[row]]
                )
                for own, whole, row in cases
            )
        except ValueError:
            return False

    def _digest_of(self, table: Table) -> str:
        from pandas.util import hash_pandas_object

        columns = (as_pandas(name, table.read(name), self.types[name]) for name in self.inputs)
        columns = (own.astype(float) if own.dtype.kind in "biu" else own for own in columns)
        hashes = [hash_pandas_object(own, index=False).to_numpy() for own in columns]
        return hashlib.sha256(np.array(hashes).tobytes()).hexdigest()


def _lacking(table: Table, names: list[str]) -> Mask:
    return np.any([np.zeros(table.n_rows, bool), *(is_missing(table.read(n)) for n in names)], 0)


def _with_state(transform: Any, states: Any, used: Any, x: Any, *more: Any, **named: Any) -> Any:
    state = next(states)
    if used is not None and np.shape(x) == used.shape and not (used := used & np.isfinite(x)).all():
        transform(np.asarray(x)[used], *more, _state=state, **named)
    return transform(x, *more, _state=state, **named)


def _type_of(values: Series) -> Any:
    if not isinstance(values, Factor):
        return (
            str(values.dtype)
            if hasattr(values, "isna") and values.dtype.kind not in "iu"
            else "number"
        )
    levels = list(dict.fromkeys(values.levels)) if values.has_order else values.occurring()
    return {"levels": levels, "ordered": values.is_ranked} if values.is_declared else "text"


def as_pandas(name: str, values: Series, kind: Any) -> Any:
    """In the type that the column had in the fit, whichever library holds it now."""
    import pandas as pd

    own = _type_of(values)
    kind = kind or own
    if isinstance(kind, dict):
        factor = as_factor(values)
        known = places_of(kind["levels"], factor.by_text)
        levels = [*kind["levels"], *(level for level in factor.occurring() if level not in known)]
        codes = factor.places_among(places_of(levels, factor.by_text))
        return pd.Series(pd.Categorical.from_codes(codes, levels, kind["ordered"]))
    if kind == "text" and isinstance(values, Factor):
        return pd.Series(np.array([*values.levels, None], object)[values.codes], dtype=object)
    if kind == own == "number" and hasattr(values, "isna"):
        return values.reset_index(drop=True)
    if kind == own == "number":
        values = np.asarray(values) if isinstance(values, Entries) else values
        is_narrow = values.dtype.kind != "b" and values.itemsize < 8
        return pd.Series(
            values.astype(values.dtype.kind.replace("u", "i") + "8" if is_narrow else values.dtype)
        )
    zones = [getattr(pd.api.types.pandas_dtype(k), "tz", None) for k in (kind, own) if "[" in k]
    if (
        not hasattr(values, "isna")
        or kind in ("number", "text")
        or zones.count(None) == 1 < len(zones)
    ):
        if not is_missing(values).all():
            then, now = ("categories" if isinstance(k, dict) else k for k in (kind, own))
            raise ValueError(f"The column {name!r} has the type {now}, but had {then} in the fit.")
        return pd.Series(
            [None] * len(values), dtype={"number": float, "text": object}.get(kind, kind)
        )
    values = values.reset_index(drop=True)
    if unit := re.match(r"(?:datetime|timedelta)64\[(\w+)", kind):  # which its raw numbers count
        values = values.dt.as_unit(unit[1]) if values.dtype.kind in "mM" else values
    return values.dt.tz_convert(zones[0]) if zones and zones[0] else values


def _as_values(given: Any, n_rows: int) -> Series:
    """One column as a table's would be read, or several as a matrix."""
    import pandas as pd

    given = getattr(given, "__wrapped__", given)
    given = pd.DataFrame(given) if isinstance(given, dict) else given
    if np.ndim(given) == 0 or len(given) != n_rows:
        raise ValueError("it must give a value for each row.")
    if isinstance(given, (pd.Series, pd.DataFrame)) and not given.index.equals(
        pd.RangeIndex(n_rows)
    ):
        if not given.index.sort_values().equals(pd.RangeIndex(n_rows)):
            raise ValueError("its rows have other labels than the table's. Make it a column.")
        given = given.sort_index()
    return np.asarray(given, np.float64) if np.ndim(given) == 2 else read_pandas(pd.Series(given))


def _spread(values: Series, rows: Any, gaps: list[Any], n_rows: int) -> Series:
    """Among missing values for the other rows."""
    if len(rows) == n_rows and not gaps:
        return values
    places = np.full(n_rows, -1)
    places[rows] = np.where(np.any(gaps, axis=0), -1, np.arange(len(rows)))
    if isinstance(values, Factor):
        return replace(values, codes=np.append(values.codes, -1)[places])
    if hasattr(values, "isna"):
        return values.reindex(places).reset_index(drop=True)
    return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[places]


def _are_equal(alone: Series, among: Series) -> bool:
    if isinstance(alone, np.ndarray) and isinstance(among, np.ndarray):
        return alone.shape == among.shape and np.allclose(
            alone, among, 1e-9, 1e-300, equal_nan=True
        )
    return as_factor(alone).occurring() == as_factor(among).occurring()
