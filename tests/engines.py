"""Runs a model's exports in real engines, beside its own predictions."""

import os
import sqlite3
import warnings
from contextlib import closing
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

POSTGRES = os.environ.get("FASTGD_TEST_POSTGRES")  # the folder of its socket: see scripts/postgres
DATABASES = ["duckdb", "sqlite"] + ["postgres"] * bool(POSTGRES)
ENGINES = [*DATABASES, "onnx"]
TYPES = {"f8": "DOUBLE PRECISION", "f4": "REAL", "i8": "BIGINT", "b1": "BOOLEAN"}


def connected(engine):
    if engine == "postgres":
        return import_module("psycopg").connect(host=POSTGRES, dbname="postgres", user="fastgd")
    return (
        sqlite3.connect(":memory:") if engine == "sqlite" else pytest.importorskip(engine).connect()
    )


def quoted(name):
    return '"' + str(name).replace('"', '""') + '"'


def in_database(engine, model, rows, table="new rows", keeps_nan=False, **options):
    """The query's result. A NaN is stored as NULL, unless the table `keeps_nan`."""
    pytest.importorskip("sqlglot")
    rows = rows.assign(place=np.arange(len(rows)))
    kinds = [TYPES.get(np.asarray(rows[name]).dtype.str[1:], "TEXT") for name in rows]
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in zip(rows, kinds, strict=True))
    values = [
        [
            None if pd.isna(v) and not (keeps_nan and kind != "TEXT") else v
            for v in rows[name].tolist()
        ]
        for name, kind in zip(rows, kinds, strict=True)
    ]
    insert, mark = f"INSERT INTO {quoted(table)}", "?"
    if engine == "postgres":
        insert, mark = insert.replace("%", "%%"), "%s"
    with closing(connected(engine)) as database, closing(database.cursor()) as cursor:
        cursor.execute(f"CREATE TEMPORARY TABLE {quoted(table)} ({columns})")
        marks = ", ".join([mark] * len(kinds))
        cursor.executemany(f"{insert} VALUES ({marks})", list(zip(*values, strict=True)))
        cursor.execute(model.to_sql([table], engine, **options))
        names = [column[0] for column in cursor.description]
        found = pd.DataFrame(cursor.fetchall(), columns=names)
    assert names[: rows.shape[1]] == [*map(str, rows)] and len(found) == len(rows)
    return found.sort_values("place").iloc[:, rows.shape[1] :]


def in_onnx(model, rows, **options):
    runtime, graph = pytest.importorskip("onnxruntime"), model.to_onnx(**options)
    import_module("onnx").checker.check_model(graph, full_check=True)
    session = runtime.InferenceSession(graph.SerializeToString())
    kinds = {"tensor(double)": float, "tensor(int64)": np.int64, "tensor(string)": object}
    rows = rows.rename(columns=str)
    return session.run(
        None, {i.name: rows[i.name].to_numpy(kinds[i.type]) for i in session.get_inputs()}
    )


def exported(engine, model, rows, keeps_nan=False, **options):
    """A column for each prediction, and then one for each probability."""
    if engine != "onnx":
        return in_database(engine, model, rows, keeps_nan=keeps_nan, **options).to_numpy(object)
    found = np.column_stack([each.astype(object) for each in in_onnx(model, rows, **options)])
    return np.where(found == "", None, found)


def predicted(model, rows, **options):
    """The same from the model itself, with None for each row that it refuses."""

    def of(rows):
        if hasattr(model, "formula"):
            means = model.predict(rows, **options)
            if means.ndim == 2:
                best = np.array(model.classes, object)[means.argmax(axis=1)]
                return np.column_stack([np.where(np.isnan(means[:, 0]), None, best), means])
            has_classes = isinstance(model.model, import_module("fastgd").LogisticRegression)
            return np.column_stack([means, *[1 - means, means] * has_classes])
        methods = [m for m in ("predict", "predict_proba") if hasattr(model, m)]
        return np.column_stack([getattr(model, m)(rows, **options).astype(object) for m in methods])

    def of_some(rows):
        try:
            return list(of(rows))
        except ValueError:
            half = len(rows) // 2
            return of_some(rows[:half]) + of_some(rows[half:]) if half else [None]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The column .* unseen")
        found = of_some(rows)
    width = max(len(row) for row in found if row is not None)
    return np.array([[None] * width if row is None else row for row in found], object)


def assert_agrees(engine, model, rows, keeps_nan=False, **options):
    """Returns the share of the rows that have a prediction."""
    found = exported(engine, model, rows, keeps_nan, **options)
    expected = predicted(model, rows, **options)
    assert found.shape == expected.shape
    is_known = ~pd.isna(expected)
    assert (pd.isna(found) != is_known).all(), rows[(pd.isna(found) == is_known).any(axis=1)]
    for own, theirs, known in zip(found.T, expected.T, is_known.T, strict=True):
        if any(isinstance(value, str) for value in theirs):
            assert own[known].tolist() == theirs[known].tolist()
        else:
            assert_allclose(own[known].astype(float), theirs[known].astype(float), 1e-9, 1e-11)
    return is_known.all(axis=1).mean()
