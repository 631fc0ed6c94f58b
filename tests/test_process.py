"""fastgd as a guest in a process: imports, Ctrl-C, fork, threads and memory."""

import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import problem
from threadpoolctl import threadpool_limits

import fastgd as fg
from fastgd._config import thread_count

PRELUDE = """
import os, signal, sys, threading, time
import numpy as np
from support import problem
import fastgd as fg
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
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
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
X, y = problem(n=20_000, d=300)
before = fg.LogisticRegression().fit(X, y).coef_
for solver in (fg.GradientDescent(1e-12), fg.Accelerated(1e-12), "sgd"):
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        fg.LogisticRegression(solver=solver, tol=0, max_iter=10**8).fit(X, y)
    except KeyboardInterrupt:
        print((fg.LogisticRegression().fit(X, y).coef_ == before).all())
"""
    assert run(code).split() == ["True"] * 3


@posix
@pytest.mark.parametrize(
    "model",
    [
        "fg.LogisticRegressionCV(solver=fg.GradientDescent(1e-12), **endless)",
        "fg.LogisticRegressionCV(solver='sgd', **endless)",
        "fg.LogisticRegression(multi_class='ovr', solver=fg.Accelerated(1e-12), **endless)",
    ],
)
def test_ctrl_c_ends_the_threads_of_folds_and_classes(model):
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = dict(tol=0, max_iter=10**8, n_jobs=2)
model, (X, y) = {model}, problem("multinomial", 20_000, 100)
workers = lambda: sum("ThreadPool" in each.name for each in threading.enumerate())

def interrupt():
    while workers() < 2:
        time.sleep(0.01)
    time.sleep(0.2)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
try:
    model.fit(X, y)
except KeyboardInterrupt:
    print(workers(), flush=True)
os._exit(0)
"""
    assert run(code) == "0"


FORKS = """
X, y = problem(n=100_000)
fit = lambda: fg.LogisticRegression(n_jobs=2).fit(X, y).coef_
before = fit()

def status_of_a_child():
    if child := os.fork():
        return os.waitpid(child, 0)[1]
    signal.alarm(60)
    is_same = (fit() == before).all()
    os._exit(not is_same or (sys.platform == "linux" and len(os.listdir("/proc/self/task")) < 2))
"""


@posix
@pytest.mark.parametrize("beside", ["sklearn", "torch", "libomp"])
def test_a_forked_child_fits_on_threads_beside_an_openmp_runtime(beside):
    work = {
        "sklearn": "from sklearn.cluster import KMeans; KMeans(2, n_init=1).fit(X)",
        "torch": "import torch; torch.ones(10**7).sum()",
        "libomp": f"import ctypes; ctypes.CDLL({find_library('omp')!r}).omp_get_max_threads()",
    }[beside]
    if not (find_library("omp") if beside == "libomp" else find_spec(beside)):
        pytest.skip(f"{beside} is not installed")
    code = f"{FORKS}{work}\nprint(status_of_a_child(), (fit() == before).all())"
    assert run(code, OPENBLAS_NUM_THREADS="1") == "0 True"


@posix
def test_a_fork_during_another_threads_fit():
    code = """
busy = fg.LogisticRegression(solver=fg.GradientDescent(1e-12), tol=0, max_iter=10**8, n_jobs=3)
threading.Thread(target=busy.fit, args=(X, y), daemon=True).start()
time.sleep(0.3)
print({status_of_a_child() for _ in range(10)}, flush=True)
os._exit(0)
"""
    assert run(FORKS + code, OPENBLAS_NUM_THREADS="1") == "{0}"


@linux
def test_idle_workers_sleep_and_end_before_a_fork():
    code = """
time.sleep(0.5)
used = time.process_time()
time.sleep(0.5)
used, threads = time.process_time() - used, len(os.listdir("/proc/self/task"))
status_of_a_child()
print(used < 0.1, threads - len(os.listdir("/proc/self/task")))
"""
    assert run(FORKS + code, OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="") == "True 1"


@pytest.mark.parametrize("setting", ["1", " 1,4"])
def test_omp_num_threads_limits_the_threads(setting):
    assert "threads: 1" in run("fg.show_config()", OMP_NUM_THREADS=setting)


@pytest.mark.parametrize("api", [None, "openmp"])
def test_threadpoolctl_limits_the_threads(api):
    before = thread_count(None)
    with threadpool_limits(1, api), ThreadPoolExecutor(1) as pool:
        assert thread_count(None) == pool.submit(thread_count, None).result() == 1
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, 1, "openmp").result()
        assert (pool.submit(thread_count, None).result(), thread_count(None)) == (1, before)


@pytest.mark.parametrize("api", ["blas", "openmp"])
def test_a_thread_that_has_undone_its_limit_follows_the_main_thread_again(api):
    with ThreadPoolExecutor(1) as pool, threadpool_limits(2, "openmp"):
        limits = pool.submit(threadpool_limits, 2, api).result()
        with threadpool_limits(1, "openmp"):
            pool.submit(limits.restore_original_limits).result()
            assert pool.submit(thread_count, None).result() == 1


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
print(limited - start, count() - start)
"""
    assert run(code) == "0 1"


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
    prelude = "import os, fastgd; cores = os.sched_getaffinity(0)" + PRELUDE
    code = """
fg.LogisticRegression(n_jobs=2).fit(*problem(n=100_000))
newest = max(map(int, os.listdir("/proc/self/task")))
print(fg._config.thread_count(None), os.sched_getaffinity(newest) == cores)
"""
    threads, is_free = run(
        code, prelude, OMP_PROC_BIND="true", OMP_NUM_THREADS=str(os.cpu_count())
    ).split()
    assert int(threads) >= thread_count(None)
    assert is_free == "True"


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
        return fg.LogisticRegression(n_jobs=3).fit(*data).coef_

    with ThreadPoolExecutor(16) as pool:
        assert_array_equal(list(pool.map(fit, problems)), list(map(fit, problems)))


def test_python_threads_share_a_model_and_an_objective():
    X, y = problem(n=5000)
    x = np.full(X.shape[1] + 1, 0.1)

    def use(model, f):
        return np.r_[model.predict_proba(X[:1])[0], f.gradient(x), f.hessian(x)[0], f.value(x)]

    def fresh():
        return fg.LogisticRegression().fit(X, y), fg.Objective(X, y)

    with ThreadPoolExecutor(8) as pool:
        for _ in range(20):
            shared = fresh()
            for each in [pool.submit(use, *shared) for _ in range(16)]:
                assert_array_equal(each.result(), use(*shared))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this build has a GIL")
def test_a_fit_leaves_the_gil_off():
    assert run("fg.LogisticRegression().fit(*problem()); print(sys._is_gil_enabled())") == "False"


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
