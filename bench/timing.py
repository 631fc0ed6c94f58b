"""How the benchmarks time a call, and how a peer gets its best tolerance."""

import multiprocessing
import os
import signal
import sys
import time
import timeit
import traceback
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from unittest import mock

import cloudpickle
import numpy as np

GAP = 1e-6  # relative to the minimum: what every fit must reach
TOLERANCES = tuple(10.0 ** (-k / 2) for k in range(2, 29))
# A solver's name begins with its library's. Each library has a process of its own: importing
# adelie pins a process to one core, and Intel's extension may need an older scikit-learn.
MODULES = {
    "scikit-learn": "sklearn.svm",
    "LIBLINEAR": "liblinear.liblinearutil",
    "sklearnex": "sklearnex.linear_model",
    "adelie": "adelie",
    "skglm": "skglm",
    "glum": "glum",
}


class Refuted(Exception):
    """A fit lies below what was taken for the minimum."""


def seconds(call, repeats=3, least=0.3):
    """The best of several runs. Short calls are run for at least `least` seconds."""
    time.sleep(least / 2)  # BLAS's and OpenMP's threads spin for a while after the last call
    first = timeit.timeit(call, number=1)
    count = int(max(repeats - 1, least / first))
    return min([first, *timeit.repeat(call, number=1, repeat=count)])


def seconds_to_reach(gap, fit, settings=TOLERANCES, patience=np.inf):
    """The time with the loosest setting that is accurate enough.

    Infinite if there is none, or if an inaccurate fit takes longer than `patience`.
    """

    def attempt(k):
        start = time.perf_counter()
        result = fit(settings[k])
        return time.perf_counter() - start, gap(result) <= GAP

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        stride = 2 if settings is TOLERANCES else 1
        for k in range(0, len(settings), stride):
            taken, is_accurate = attempt(k)
            if is_accurate or (k and taken > patience):
                if k and stride == 2 and (between := attempt(k - 1))[1]:
                    k, (taken, is_accurate) = k - 1, between
                break
        if not is_accurate:
            return np.inf
        if taken > min(5, 2 * patience + 0.02):
            return taken
        return min(taken, seconds(lambda: fit(settings[k]), 2, 0.06))


def fastest(gap, solvers, longest=60, start_up=5):
    """The best time and its solver's name.

    A fit is stopped after `longest` seconds, or at twice the best time so far. A solver's first fit
    has `start_up` seconds more.
    """
    best = np.inf, "none"
    for name, fit in solvers.items():
        library = name.split()[0]
        pipe = _host(library if library in MODULES else "scikit-learn")
        limits = best[0], min(longest, 2 * best[0] + 0.05), start_up
        pipe.send_bytes(cloudpickle.dumps((gap, fit, limits)))
        if isinstance(outcome := pipe.recv(), Refuted):
            raise Refuted(name)
        if isinstance(outcome, str):
            print(f"{name} failed: {outcome}", file=sys.stderr)
        elif outcome < best[0]:
            best = outcome, name
    return best


@cache
def _host(library):
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    older = os.environ.get("FASTGD_BENCH_OLDER") if library == "sklearnex" else None
    with mock.patch.object(sys, "path", [older, *sys.path] if older else sys.path):
        context.Process(target=_serve, args=[there, MODULES[library]], daemon=True).start()
    there.close()
    return here


def _serve(pipe, module):
    """Imports a library once, and forks for each race, so that a slow fit can be stopped."""
    warnings.simplefilter("ignore")
    multiprocessing.current_process().daemon = False  # a peer may start workers
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # which stops a race too
    import_module(module)
    while True:
        try:
            gap, fit, limits = cloudpickle.loads(pipe.recv_bytes())
        except EOFError:
            return
        getattr(fit, "compile", lambda: None)()
        answers, report = multiprocessing.Pipe(duplex=False)
        if not (child := os.fork()):
            os.setsid()  # so that its workers are stopped with it
            report.send(_race(gap, fit, *limits))
            os._exit(0)
        try:
            status = os.waitpid(child, 0)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        is_late = os.waitstatus_to_exitcode(status) == -signal.SIGALRM
        pipe.send(answers.recv() if answers.poll() else np.inf if is_late else "it crashed")


def _race(gap, fit, patience, longest, start_up):
    allowances = [start_up]

    def limited(tol):
        signal.setitimer(signal.ITIMER_REAL, longest + (allowances.pop() if allowances else 0))
        result = fit(tol)
        signal.setitimer(signal.ITIMER_REAL, 0)
        return result

    try:
        return seconds_to_reach(gap, limited, patience=patience)
    except Refuted as error:
        return error
    except Exception as error:
        return "".join(traceback.format_exception_only(error)).strip()
