"""Finds the file that is to blame for a failed or a changed read, since no engine names it."""

import glob
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

ENGINES = ("pyarrow", "polars", "duckdb", "_duckdb", "pyo3_runtime")
PARQUET = (".parquet", ".parq", ".pq")
Places = Callable[[], Iterable[str]]  # gives files, folders or patterns


def local_files(places: Places) -> list[str]:
    found = list[str]()
    with suppress(Exception):  # the search must not hide the error that led to it
        for place in places():
            pattern = os.path.join(glob.escape(place), "**") if os.path.isdir(place) else place
            is_pattern = "*" in pattern or "?" in pattern
            found += sorted(glob.glob(pattern, recursive=True)) if is_pattern else [place]
    return list(filter(os.path.isfile, found))


def written_since(places: Places, time: float) -> list[str]:
    return [file for file in local_files(places) if os.path.getmtime(file) >= time]


@contextmanager
def naming_damage(name: str, places: Places, first_read: float = math.inf) -> Iterator[None]:
    """Turns an engine's error into one that names the source and, if it can, the file."""
    try:
        yield
    except BaseException as error:  # a panic of Polars is no Exception
        is_engines = type(error).__module__.partition(".")[0] in ENGINES
        if isinstance(error, MemoryError) or not (is_engines or isinstance(error, OSError)):
            raise
        files = [each for each in local_files(places) if each.endswith(PARQUET)]
        file = _first_damaged(files)
        cause = "" if file is None else f", since the file {file!r} is damaged"
        for file in () if cause else written_since(places, first_read)[:1]:
            cause = f", since the file {file!r} has changed since the first read"
        hint = "" if cause else _other_types(files)
        raise ValueError(f"{name} could not be read{cause}: {error}{hint}") from error


def _other_types(files: list[str]) -> str:
    """Most engines read every file as if it had the first one's types."""
    seen: dict[str, tuple[str, str]] = {}
    with suppress(ImportError):
        for file in files:
            for field in import_module("pyarrow.parquet").read_schema(file):
                own = str(getattr(field.type, "value_type", field.type)).removeprefix("large_")
                kind, first = seen.setdefault(field.name, (own, file))
                if kind != own:
                    return (
                        f"\nThe column {field.name!r} has the type {kind} in {first!r}, but {own} "
                        f"in {file!r}. Write the files with the same types."
                    )
    return ""


def _first_damaged(files: list[str]) -> str | None:
    """The footers come first, since they cost next to nothing."""
    try:
        parquet = import_module("pyarrow.parquet")
    except ImportError:
        return None
    for is_whole in (False, True):
        for file in files:
            try:
                with parquet.ParquetFile(file) as opened:
                    for _ in opened.iter_batches() if is_whole else ():
                        pass
            except (OSError, ValueError):
                return file
    return None
