"""Speed-ups from threads: measured on two cores, and bounded for sixteen."""

import math
import os
import time

import numpy as np
import pandas as pd
import pytest
from floors import at_least
from timing import seconds
from workloads import Workload, dense, documents, embeddings, hashed, zipf

import fastgd as fg
from fastgd._kernels import kernels

CORES = 16
HANDOVER = 5e-6  # seconds that are allowed for waking the threads of a region, and joining them


def table(n):
    work, rng = dense(n, 10), np.random.default_rng(0)
    frame = pd.DataFrame(work.X).add_prefix("x")
    for levels in (5, 30, 200, 2000):
        frame[f"c{levels}"] = pd.Categorical(zipf(rng, levels, n))
    return Workload(frame, work.y)


LARGE = {
    "dense": lambda: dense(2_000_000, 100),
    "float32": lambda: dense(400_000, 512, dtype=np.float32),
    "text": lambda: documents(400_000, 50_000),
    "hashed fields": lambda: hashed(1_000_000, 2**20, 20),
    "many classes": lambda: embeddings(100_000, 256, 100),
    "many-class text": lambda: documents(100_000, 30_000, 100, classes=20),
    "table": lambda: table(2_000_000),
}


@pytest.fixture(scope="module", params=LARGE)
def large(request):
    return LARGE[request.param]()


def bound(call):
    """Amdahl's law, from a run on one thread. Each parallel region takes as many turns as its
    tasks need on 16 cores, and the rest stays serial. Memory bandwidth is left out.
    """
    kernels.time_regions(regions := [])
    start = time.perf_counter()
    call()
    whole = time.perf_counter() - start
    kernels.time_regions(None)
    shortened, reached = whole, 0
    for begin, end, tasks in sorted(regions):
        if begin >= reached:  # one inside another is part of that one's tasks
            shared = (end - begin) * math.ceil(tasks / CORES) / tasks + HANDOVER
            shortened, reached = shortened - (end - begin) + shared, end
    return whole / shortened


def test_a_bound_on_the_speed_up_of_sixteen_cores(benchmark, note, large):
    def fit():
        fg.LogisticRegression(n_jobs=1).fit(large.X, large.y)

    best = benchmark.pedantic(lambda: max(bound(fit), bound(fit)))
    at_least(note("at most", best), 3.8 if isinstance(large.X, pd.DataFrame) else 10, 10)


def two_threads(lead, model, work):
    one = seconds(lambda: model.set_params(n_jobs=1).fit(work.X, work.y))
    return lead(lambda: model.set_params(n_jobs=2).fit(work.X, work.y), one)


two_cores = pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")


@two_cores
def test_a_large_fit_on_two_cores(lead, large):
    at_least(two_threads(lead, fg.LogisticRegression(), large), 1.3, 1.7)


@two_cores
def test_folds_on_two_cores(lead):
    model = fg.LogisticRegressionCV(30, l1_ratios=[1], cv=6)
    at_least(two_threads(lead, model, dense(1000, 3000, used=30)), 2, 1.7)


@two_cores
def test_pairs_on_two_cores(lead):
    model = fg.LogisticRegression(multi_class="ovo")
    at_least(two_threads(lead, model, embeddings(20_000, 128, 12)), 2, 1.7)
