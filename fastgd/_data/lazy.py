"""Tables that an engine gives a batch at a time: those of Polars, DuckDB and Arrow's datasets."""

from __future__ import annotations

import glob
import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

from .files import naming_damage

IN_MEMORY = "This needs a table in memory, but has a lazy one. Collect its rows."
Deliver = Callable[[Any], bool]  # takes a batch, and returns True to end the read


@dataclass(frozen=True, eq=False)
class Engine(ABC):
    """Its batches are Arrow's tables, unless it overrides `joined` and `selected`."""

    native: Any
    name: ClassVar[str]

    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def read(self, columns: list[str], rows: int, deliver: Deliver) -> None:
        """Batches of these columns, best of so many `rows`. Few may be read ahead."""

    @abstractmethod
    def places(self) -> Iterable[str]:
        """Its files, folders or patterns, as far as it tells them."""

    def dtype(self, column: str) -> Any:
        """Its type, if that can put classes in order."""
        return None

    def joined(self, batches: list[Any]) -> Any:
        return import_module("pyarrow").concat_tables(batches)

    def selected(self, batch: Any, columns: list[str]) -> Any:
        return batch.select(columns)


class Polars(Engine):
    name = "The Polars LazyFrame"

    def columns(self) -> list[str]:
        return self.native.collect_schema().names()

    def read(self, columns: list[str], rows: int, deliver: Deliver) -> None:
        """`collect_batches` would end in silence where the engine panics."""
        if not hasattr(self.native, "sink_batches"):
            raise ValueError("A LazyFrame needs Polars 1.34 or later. Upgrade it, or collect it.")
        places = {name: j for j, name in enumerate(self.columns())}  # a name may read as a pattern
        used = self.native.select(import_module("polars").nth([places[name] for name in columns]))
        used.sink_batches(deliver, chunk_size=rows, engine="streaming")

    def places(self) -> Iterable[str]:
        """A plan shows the first file alone. The others are sought beside it."""
        plan = self.native.explain(optimized=False)
        for first, more in re.findall(r"SCAN \[(.+?)(, .*)?\]$", plan, re.MULTILINE):
            folder, ending = os.path.dirname(first), os.path.splitext(first)[1]
            while "=" in os.path.basename(folder):  # Hive's folders
                folder = os.path.dirname(folder)
            yield os.path.join(glob.escape(folder), "**", f"*{ending}") if more else first

    def dtype(self, column: str) -> Any:
        return self.native.collect_schema()[column]

    def joined(self, batches: list[Any]) -> Any:
        return import_module("polars").concat(batches, rechunk=False)

    def selected(self, batch: Any, columns: list[str]) -> Any:
        return type(batch)([batch.get_column(name) for name in columns])


class DuckDb(Engine):
    name = "The DuckDB relation"

    def columns(self) -> list[str]:
        names, seen = self.native.columns, set[str]()
        for name in names:
            if name.lower() in seen:  # DuckDB would give the first for both
                raise ValueError(f"{self.name} has the column {name!r} twice. Rename one.")
            seen.add(name.lower())
        return names

    def read(self, columns: list[str], rows: int, deliver: Deliver) -> None:
        used = self.native.project(", ".join('"' + c.replace('"', '""') + '"' for c in columns))
        reader = used.to_arrow_reader if hasattr(type(used), "to_arrow_reader") else None
        with (reader or used.fetch_arrow_reader)(rows) as batches:
            _deliver_arrow(batches, deliver)

    def dtype(self, column: str) -> Any:
        if self.native.types[self.columns().index(column)].id != "enum":
            return None
        return self.native.limit(0).df()[column].dtype

    def places(self) -> Iterable[str]:
        return re.findall(r"""['"]([^'"]*[./][^'"]*)['"]""", self.native.sql_query())


class ArrowDataset(Engine):
    name = "The Arrow dataset"

    def columns(self) -> list[str]:
        return self.native.schema.names

    def read(self, columns: list[str], rows: int, deliver: Deliver) -> None:
        ahead = {"batch_size": rows, "batch_readahead": 1, "fragment_readahead": 1}
        _deliver_arrow(self.native.to_batches(columns=columns, **ahead), deliver)

    def places(self) -> Iterable[str]:
        return self.native.files

    def dtype(self, column: str) -> Any:
        return _arrow_order(self.native, self.native.schema, column)


class ArrowScanner(Engine):
    """A dataset with its columns chosen already."""

    name = "The Arrow scanner"

    def columns(self) -> list[str]:
        return self.native.projected_schema.names

    def read(self, columns: list[str], rows: int, deliver: Deliver) -> None:
        _deliver_arrow(self.native.to_batches(), deliver)

    def places(self) -> Iterable[str]:
        return ()

    def dtype(self, column: str) -> Any:
        return _arrow_order(self.native, self.native.projected_schema, column)


def _arrow_order(source: Any, schema: Any, column: str) -> Any:
    """The order of a dictionary is not in its type, but comes with the rows."""
    if not getattr(schema.field(column).type, "ordered", False):
        return None
    levels = source.head(1)[column].combine_chunks().dictionary.to_pylist()
    return import_module("pandas").CategoricalDtype(levels, ordered=True)


def _deliver_arrow(batches: Iterable[Any], deliver: Deliver) -> None:
    as_table = import_module("pyarrow").Table.from_batches
    any(deliver(as_table([batch])) for batch in batches)


ENGINES: dict[str, tuple[str, type[Engine]]] = {
    "LazyFrame": ("polars", Polars),
    "DuckDBPyRelation": ("duckdb", DuckDb),
    "Scanner": ("pyarrow", ArrowScanner),
    **{f"{kind}Dataset": ("pyarrow", ArrowDataset) for kind in ("FileSystem", "InMemory", "Union")},
}


@dataclass(frozen=True, eq=False)
class Lazy(ABC):
    """Has a value for each row, which a batch of the engine's `columns` gives."""

    engine: Engine
    columns: list[str]

    @abstractmethod
    def of(self, batch: Any) -> Any: ...

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise ValueError(IN_MEMORY)

    def map(self, function: Callable[..., Any], *others: Any) -> LazyValues:
        """`function` of a batch of this and of the `others`, which may be constants too."""
        own = (self, *others)
        return LazyValues(self.engine, columns_for(own), partial(_applied, function, own))


class LazyTable(Lazy):
    ndim = 2

    @property
    def shape(self) -> tuple[float, int]:
        return math.nan, len(self.columns)

    def of(self, batch: Any) -> Any:
        return self.engine.selected(batch, self.columns)

    def __getitem__(self, name: str) -> LazyValues:
        return LazyValues(self.engine, [name], lambda batch: batch[name], self.engine.dtype(name))

    def drop(self, names: list[str]) -> LazyTable:
        return replace(self, columns=[name for name in self.columns if name not in names])


@dataclass(frozen=True, eq=False)
class LazyValues(Lazy):
    function: Callable[[Any], Any]
    dtype: Any = None

    def of(self, batch: Any) -> Any:
        return self.function(batch)


def as_lazy(X: Any) -> Any:
    """A `LazyTable` if X is an engine's, and otherwise X."""
    if (known := ENGINES.get(type(X).__name__)) is None:
        return X
    if not type(X).__module__.lstrip("_").startswith(known[0]):
        return X
    engine = known[1](X)
    with naming_damage(engine.name, engine.places):
        return LazyTable(engine, engine.columns())


def columns_for(values: Iterable[Any]) -> list[str]:
    """Those that the lazy ones among them read."""
    return list(dict.fromkeys(c for own in values if isinstance(own, Lazy) for c in own.columns))


def on_batch(values: Any, batch: Any) -> Any:
    return values.of(batch) if isinstance(values, Lazy) else values


def _applied(function: Callable[..., Any], operands: tuple[Any, ...], batch: Any) -> Any:
    return function(*(on_batch(own, batch) for own in operands))
