"""Fits on a cluster, and from Parquet files that are far larger than the memory used.

The latter are opt-in: FASTGD_BENCH_PARQUET_GB=8 writes that much to a temporary folder.
"""

import json
import logging
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from floors import at_least
from scipy import optimize
from scipy.special import expit
from timing import GAP, seconds_to_reach

import fastgd as fg

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")

COLUMNS, PARTITION_ROWS = 50, 250_000  # 100 MB
PARQUET_GB = float(os.environ.get("FASTGD_BENCH_PARQUET_GB", 0))


def partition(number):
    """Correlated columns of like scale, and labels from one logistic model."""
    shared, rng = np.random.default_rng(0), np.random.default_rng(number + 1)
    loadings, truth = shared.normal(size=(5, COLUMNS)) / 2, shared.normal(size=COLUMNS) / 6
    X = rng.normal(size=(PARTITION_ROWS, COLUMNS)) + rng.normal(size=(PARTITION_ROWS, 5)) @ loadings
    return X, (rng.random(PARTITION_ROWS) < expit(X @ truth - 1)).astype(float)


@pytest.fixture(scope="module")
def on_cluster():
    """X and y in the memory of two worker processes, and a function that gives a relative gap."""
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    )
    with cluster, distributed.Client(cluster) as client:
        parts = [partition(number) for number in range(8)]
        blocks = [
            da.concatenate([da.from_delayed(client.scatter(a), a.shape, float) for a in arrays])
            for arrays in zip(*parts, strict=True)
        ]
        X, y = map(np.concatenate, zip(*parts, strict=True))

        def value(intercept, coef):
            z = X @ np.ravel(coef) + intercept
            return (np.logaddexp(0, z) - y * z).sum() + np.square(coef).sum() / 2

        best = fg.LogisticRegression(tol=1e-11).fit(X, y)
        least = value(best.intercept_, best.coef_)
        blocks = client.persist(blocks)
        distributed.wait(blocks)
        yield *blocks, lambda fit: abs(value(*fit) / least - 1)


def our_fit(X, y, gap):
    model = fg.LogisticRegression(tol=GAP).fit(X, y)
    assert gap((model.intercept_, model.coef_)) <= GAP
    return lambda: model.fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_five_times_faster_than_dask_ml(lead, on_cluster):
    dask_ml = pytest.importorskip("dask_ml.linear_model")
    X, y, gap = on_cluster

    # Its Newton solver ignores the penalty, which on so many rows moves F by less than GAP. Its
    # L-BFGS does not run on SciPy 1.18; the next benchmark stands in for that.
    def fit(max_iter):
        model = dask_ml.LogisticRegression(solver="newton", max_iter=max_iter, tol=1e-12).fit(X, y)
        return model.intercept_, model.coef_

    peer = seconds_to_reach(gap, fit, range(2, 9))
    at_least(lead(our_fit(X, y, gap), peer), 5.8, 5)


def test_five_times_faster_than_scipy_over_dask_arrays(lead, on_cluster):
    X, y, gap = on_cluster

    def value_and_gradient(x):
        z = X @ x[1:] + x[0]
        residuals = z.map_blocks(expit) - y
        sums = (da.logaddexp(0, z) - y * z).sum(), residuals.sum(), residuals @ X
        value, first, rest = da.compute(*sums)
        return value + x[1:] @ x[1:] / 2, np.append(first, rest + x[1:])

    def fit(ftol):
        start, options = np.zeros(COLUMNS + 1), {"ftol": ftol}
        x = optimize.minimize(
            value_and_gradient, start, method="L-BFGS-B", jac=True, options=options
        ).x
        return x[0], x[1:]

    peer = seconds_to_reach(gap, fit, (1e-5, 1e-6, 1e-7, 1e-8))
    at_least(lead(our_fit(X, y, gap), peer), 9.3, 5)


FIT_FROM_FILES = """
import json, sys, time
from importlib import import_module
import fastgd as fg
from fastgd._backends.partitioned.partitions import Partitions

def counted(*arguments, read=Partitions.read):
    reads.append(arguments[1])
    return read(*arguments)

kind, module, function, *files = sys.argv[1:]
table, model = getattr(import_module(module), function)(files), getattr(fg, kind)(n_jobs=2)
reads, Partitions.read, start = [], counted, time.perf_counter()
model.fit(table, "y")
seconds = time.perf_counter() - start
with open("/proc/self/status") as status:
    peak = next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))
report = {"seconds": seconds, "peak": peak, "reads": len(reads)}
print(json.dumps(report | {"converged": model.result_.converged, "coef": model.coef_[0].tolist()}))
"""
SOURCES = {
    "dask": ("dask.dataframe", "read_parquet"),
    "polars": ("polars", "scan_parquet"),
    "duckdb": ("duckdb", "read_parquet"),
    "arrow": ("pyarrow.dataset", "dataset"),
}


@pytest.fixture(scope="module")
def parquet_files(tmp_path_factory):
    import pyarrow as pa
    import pyarrow.parquet as pq

    if PARQUET_GB < 1 or sys.platform != "linux":  # the peak memory is read from /proc
        pytest.skip("set FASTGD_BENCH_PARQUET_GB, on Linux")
    folder = tmp_path_factory.mktemp("parquet")
    files = [folder / f"{number:04}.parquet" for number in range(round(10 * PARQUET_GB))]
    try:
        for number, file in enumerate(files):
            X, y = partition(number)
            table = pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y})
            pq.write_table(table, file, use_dictionary=False)
        yield files
    finally:
        shutil.rmtree(folder)


def fit_files(source, files, kind="LogisticRegression"):
    command = [sys.executable, "-P", "-c", FIT_FROM_FILES, kind, *SOURCES[source], *files]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert report["converged"]
    return report


@pytest.mark.parametrize("source", SOURCES)
def test_parquet_streams_in_bounded_memory_and_linear_time(benchmark, note, parquet_files, source):
    tenth = parquet_files[: len(parquet_files) // 10]
    small = fit_files(source, tenth)
    large = benchmark.pedantic(fit_files, (source, parquet_files), rounds=1)
    np.testing.assert_allclose(large.pop("coef"), small.pop("coef"), atol=0.03)
    benchmark.extra_info.update(small=small, large=large)
    peak = note("GB at the peak", large["peak"] / 1e9)
    growth = note("times the memory", large["peak"] / small["peak"])
    slowdown = note("times the time", large["seconds"] / small["seconds"])
    assert peak < 1.5 and growth < 1.25 and slowdown <= len(parquet_files) / len(tenth)


@pytest.mark.parametrize("source", ["polars", "duckdb", "arrow"])
def test_a_lazy_table_is_no_slower_than_dask(benchmark, note, parquet_files, source):
    theirs = fit_files("dask", files := parquet_files[:16])
    ours = benchmark.pedantic(fit_files, (source, files), rounds=1)
    at_least(note("times faster", theirs["seconds"] / ours["seconds"]), target=1)


def test_a_search_takes_at_most_four_times_the_reads_of_a_fit(benchmark, note, parquet_files):
    one = fit_files("arrow", files := parquet_files[:8])
    search = benchmark.pedantic(fit_files, ("arrow", files, "LogisticRegressionCV"), rounds=1)
    note("times the time", search["seconds"] / one["seconds"])
    assert note("times the reads", search["reads"] / one["reads"]) <= 4
