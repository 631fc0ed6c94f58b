"""A table in files, and each kind of source over them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from scipy.special import expit


def _polars(folder):
    polars = pytest.importorskip("polars")
    return polars.scan_parquet(f"{folder}/**/*.parquet", hive_partitioning=True)


def _duckdb(folder):
    duckdb = pytest.importorskip("duckdb")
    return duckdb.connect().read_parquet(f"{folder}/**/*.parquet", hive_partitioning=True)


SOURCES = {
    "dask": dd.read_parquet,
    "polars": _polars,
    "duckdb": _duckdb,
    "arrow": lambda folder: pyarrow.dataset.dataset(folder, partitioning="hive"),
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=list(SOURCES))


def clicks(n=1500, seed=0):
    """It is sorted by its label, and only its first rows are from the town of Ys."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(40, 10, n),
            "time": 1.7e9 + rng.normal(size=n),
            "town": rng.choice(["Bree", "Oz", "Rye"], n),
            "n": rng.integers(1, 4, n),
        }
    )
    scores = (table["age"] - 40) / 10 + table["time"] - 1.7e9 + (table["town"] == "Oz")
    table["clicked"] = np.where(rng.random(n) < expit(scores), "yes", "no")
    table = table.sort_values("clicked", kind="stable", ignore_index=True)
    table.loc[:9, "town"] = "Ys"
    return table


def written(table, folder, cuts=(0.3, 0.3, 0.31)):
    """By default, the second file is empty."""
    folder.mkdir(exist_ok=True)
    edges = [0, *(round(cut * len(table)) for cut in cuts), len(table)]
    for k in range(len(edges) - 1):
        table[edges[k] : edges[k + 1]].to_parquet(folder / f"{k}.parquet", index=False)
    return folder
