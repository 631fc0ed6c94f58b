"""fastgd as a guest in a process: imports, Ctrl-C, fork, threads and memory."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from pathlib import Path

import joblib
import pytest
from numpy.testing import assert_array_equal
from support import problem

import fastgd as fg
from fastgd._config import thread_count

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from support import problem
import fastgd as fg
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def run(code, prelude=PRELUDE, **environment):
    paths = os.pathsep.join([str(Path(__file__).parent), str(Path(fg.__file__).parents[1])])
    done = subprocess.run(
        [sys.executable, "-P", "-c", prelude + code], capture_output=True, text=True, timeout=200,
        env={**os.environ, "PYTHONPATH": paths, **environment},
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_import_loads_no_heavy_package():
    heavy = "{'scipy', 'sklearn', 'matplotlib', 'dask', 'pandas', 'tqdm'}"
    assert run(f"import fastgd, sys; print({heavy} & set(sys.modules))", "") == "set()"


def test_the_instruction_set_can_be_capped():
    assert "instruction set: baseline" in run("fg.show_config()", FASTGD_SIMD="baseline")


def test_ctrl_c_ends_an_endless_fit_and_leaves_the_library_usable():
    code = """
X, y = problem(n=20_000, d=300)
before = fg.LogisticRegression().fit(X, y).coef_
for solver in (fg.GradientDescent(1e-12), fg.Accelerated(1e-12), "sgd"):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        fg.LogisticRegression(solver=solver, tol=0, max_iter=10**8).fit(X, y)
    except KeyboardInterrupt:
        print((fg.LogisticRegression().fit(X, y).coef_ == before).all())
"""
    assert run(code).split() == ["True"] * 3


@pytest.mark.parametrize("runtime", ["its own", "LLVM's"])
def test_a_forked_child_can_fit(runtime):
    llvm = {"LD_PRELOAD": find_library("omp"), "KMP_INIT_AT_FORK": "FALSE"}
    if runtime == "LLVM's" and not llvm["LD_PRELOAD"]:
        pytest.skip("libomp is not installed")
    code = """
X, y = problem(n=100_000)
before = fg.LogisticRegression(n_jobs=2).fit(X, y).coef_
if child := os.fork():
    print(os.waitpid(child, 0)[1])
else:
    signal.alarm(60)
    os._exit(int((fg.LogisticRegression(n_jobs=2).fit(X, y).coef_ != before).any()))
"""
    assert run(code, **llvm if runtime == "LLVM's" else {}) == "0"


@linux
@pytest.mark.parametrize(
    "fit",
    ["fg.LogisticRegression(n_jobs=1).fit(X, y)", "with threadpool_limits(1): model.fit(X, y)"],
)
def test_a_limit_of_one_thread_starts_no_other(fit):
    code = f"""
from threadpoolctl import threadpool_limits
model, (X, y) = fg.LogisticRegression(), problem(n=100_000)
count = lambda: len(os.listdir("/proc/self/task"))
start = count()
{fit}
limited = count()
fg.LogisticRegression(n_jobs=2).fit(X, y)
print(limited - start, count() - start == fg._kernels.kernels.has_openmp)
"""
    assert run(code) == "0 True"


@linux
def test_the_thread_count_follows_the_affinity():
    code = """
from fastgd._config import thread_count
cores, before = os.sched_getaffinity(0), thread_count(None)
os.sched_setaffinity(0, [min(cores)])
pinned = thread_count(None)
os.sched_setaffinity(0, cores)
print(pinned, thread_count(None) == before)
"""
    assert run(code) == "1 True"


@linux
def test_binding_threads_to_cores_loses_none():
    code = "from fastgd._config import thread_count; print(thread_count(None))"
    assert int(run(code, "", OMP_PROC_BIND="true")) >= int(run(code, ""))


def test_joblib_workers_share_the_cores_and_give_the_same_bits():
    X, y = problem(n=50_000)

    def fit():
        return fg.LogisticRegression().fit(X, y).coef_, thread_count(None)

    cores = max(joblib.cpu_count(), 2)
    with joblib.parallel_config("loky", n_jobs=cores):
        for coef, threads in joblib.Parallel()(joblib.delayed(fit)() for _ in range(2)):
            assert_array_equal(coef, fit()[0])
            assert threads == 1


def test_python_threads_fit_at_once():
    problems = [problem(n=n, seed=n) for n in (50, 500, 5000, 50_000)] * 4

    def fit(data):
        return fg.LogisticRegression().fit(*data).coef_

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(fit, problems)), list(map(fit, problems)))


@linux
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it maps terabytes")
def test_running_out_of_memory_is_an_exception():
    code = """
import resource
f = fg.Objective(np.ones((2, 11_000)), [0, 1], n_jobs=1)
used = 4096 * int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, used + 2**28))
try:
    f.hessian(np.zeros(11_001))
except MemoryError:
    print(f.value(np.zeros(11_001)) / np.log(2))
"""
    assert float(run(code)) == pytest.approx(2)
