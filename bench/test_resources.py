"""Memory, growth with the data, threads, Ctrl-C and import time."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from floors import at_least, at_most
from timing import seconds
from workloads import dense, documents, embeddings, hashed

import fastgd as fg

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")


def added_bytes(call):
    def status(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # so that freed memory hides nothing
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


LAYOUTS = {
    "rows": lambda X: X,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "float32 rows": lambda X: X.astype(np.float32),
    "float32 columns": lambda X: X.astype(np.float32, order="F"),
    "int8": lambda X: (20 * X).astype(np.int8),
}


@pytest.fixture(scope="module")
def large():
    return dense(2_000_000, 50)


@linux
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_fit_adds_little_memory(benchmark, note, large, layout):
    X, model = LAYOUTS[layout](large.X), fg.LogisticRegression()
    added = benchmark.pedantic(added_bytes, [lambda: model.fit(X, large.y)])
    assert model.result_.converged
    assert note("bytes a row", added / len(X)) <= 32 + X[0].nbytes / 10


@linux
@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_ten_times_the_data_cost_at_most_eleven_times(benchmark, note, kind):
    """The smaller set is already too large for the cache."""
    work = dense(4_000_000, 40) if kind == "dense" else documents(1_000_000, 50_000, 60)
    model, tenth = fg.LogisticRegression(), len(work.y) // 10
    X, y = work.X[:tenth], work.y[:tenth]
    small, whole = lambda: model.fit(X, y), lambda: model.fit(work.X, work.y)
    base = seconds(small)
    benchmark.pedantic(whole, rounds=3)
    assert model.result_.converged
    assert note("times the time", benchmark.stats["min"] / base) <= 11
    assert note("times the memory", added_bytes(whole) / added_bytes(small)) <= 11


def test_time_grows_no_faster_than_the_classes(benchmark, note):
    def fit_of(classes):
        work = embeddings(30_000, 128, classes)
        return lambda: fg.LogisticRegression().fit(work.X, work.y)

    base = {classes: seconds(fit_of(classes)) / classes for classes in (5, 50)}
    benchmark.pedantic(fit_of(1000), rounds=2)
    assert note("a class, 50 over 5", base[50] / base[5]) <= 1
    assert note("a class, 1,000 over 50", benchmark.stats["min"] / 1000 / base[50]) <= 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_as_fast_as_float32(lead, dtype):
    pytest.importorskip("ml_dtypes")
    work, model = dense(100_000, 512), fg.LogisticRegression()
    half = work.X.astype(dtype)
    single = half.astype(np.float32)
    at_least(
        lead(lambda: model.fit(half, work.y), seconds(lambda: model.fit(single, work.y), 8)), 1.2, 1
    )


@linux
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_packed_copies_keep_to_their_limit(benchmark, note, l1_ratio):
    work, model = (
        hashed(800_000, 2**16, 30),
        fg.LogisticRegression(30, l1_ratio=l1_ratio, tol=1e-3),
    )
    added = benchmark.pedantic(added_bytes, [lambda: model.fit(work.X, work.y)])
    size = work.X.data.nbytes + work.X.indices.nbytes
    share, limit = note("of X's size", added / size), 0.5 + 64e6 / size
    if l1_ratio:  # the copies keep to the limit, and the rest is vectors of the size of coef_
        at_most(share, 1.1, limit)
    assert share <= limit


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_thousand_small_fits_use_two_threads(lead):
    work = dense(1000, 30)

    def fit(_):
        return fg.LogisticRegression(n_jobs=1).fit(work.X, work.y).result_.value

    def fit_all(threads):
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(fit, range(1000)))

    assert fit_all(2) == fit_all(1)
    at_least(lead(lambda: fit_all(2), seconds(lambda: fit_all(1))), target=1.3)


LONG_FITS = {
    "descent": lambda: (dense(100_000, 50), {"solver": "gd", "tol": 0, "max_iter": 10**7}),
    "stochastic": lambda: (dense(2_000_000, 20), {"solver": "sgd"}),
    "wide Hessian": lambda: (dense(30_000, 3000), {"solver": "newton"}),
    "many classes": lambda: (dense(100_000, 200, classes=50), {}),
    "sparse, L1": lambda: (documents(300_000, 50_000), {"alpha": 0.02, "l1_ratio": 1}),
    "Firth": lambda: (dense(200_000, 400), {"firth": True}),
}


@pytest.mark.parametrize("name", LONG_FITS)
def test_ctrl_c_ends_a_fit_at_once(benchmark, note, name):
    work, options = LONG_FITS[name]()

    def latency(delay):
        start = time.perf_counter()
        threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            for _ in range(100):
                fg.LogisticRegression(**options).fit(work.X, work.y)
        return time.perf_counter() - start - delay

    worst = benchmark.pedantic(lambda: max(map(latency, np.linspace(0.05, 2, 8))))
    assert note("seconds", worst) < 0.2


def test_import_takes_little_longer_than_numpys(benchmark, note):
    def load(module):
        subprocess.run([sys.executable, "-P", "-c", f"import {module}"], check=True)

    base = seconds(lambda: load("numpy"), 10)
    benchmark.pedantic(load, ["fastgd"], rounds=10)
    assert note("seconds more", benchmark.stats["min"] - base) < 0.05
