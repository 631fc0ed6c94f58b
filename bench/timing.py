"""How the benchmarks time a call, and how a peer gets its best tolerance."""

import multiprocessing
import os
import signal
import sys
import time
import timeit
import warnings
from unittest import mock

import cloudpickle
import numpy as np

GAP = 1e-6  # relative to the minimum: what every fit must reach
TOLERANCES = tuple(10.0 ** (-k / 2) for k in range(4, 25))


def seconds(call, repeats=3):
    """The best of several runs. Short calls are run many times."""
    time.sleep(0.2)  # BLAS's and OpenMP's threads spin for a while after the last call
    first = timeit.timeit(call, number=1)
    return min([first, *timeit.repeat(call, number=1, repeat=int(max(repeats - 1, 0.3 / first)))])


def seconds_to_reach(gap, fit, settings=TOLERANCES, patience=np.inf):
    """The time with the first setting that is accurate enough.

    Infinite if there is none, or if an inaccurate fit takes longer than `patience`.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for setting in settings:
            start = time.perf_counter()
            result = fit(setting)
            taken = time.perf_counter() - start
            if gap(result) <= GAP:
                return taken if taken > 5 else min(taken, seconds(lambda s=setting: fit(s), 2))
            if taken > patience:
                break
    return np.inf


def fastest(gap, solvers, longest=60):
    """The best time and its solver's name. Each runs in a process of its own, which is stopped
    after `longest` seconds, or once it has taken far longer than the best so far.
    """
    best, context = (np.inf, "none finished"), multiprocessing.get_context("spawn")
    for name, fit in solvers.items():
        here, there = context.Pipe()
        process = context.Process(target=_race, args=[there])
        # Intel's extension lags behind scikit-learn, so it may be given an older one.
        older = os.environ.get("FASTGD_BENCH_OLDER") if name.startswith("sklearnex") else None
        with mock.patch.object(sys, "path", [older, *sys.path] if older else sys.path):
            process.start()
        there.close()
        here.send_bytes(cloudpickle.dumps((gap, fit, best[0])))
        here.recv()
        compiles = name == "skglm"
        if here.poll(min(longest, 15 * best[0] + 3) + 60 * compiles):
            best = min(best, (here.recv(), name))
        os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return best


def _race(pipe):
    os.setsid()  # so that its workers are stopped with it
    warnings.simplefilter("ignore")
    gap, fit, best = cloudpickle.loads(pipe.recv_bytes())
    pipe.send("ready")
    fit(TOLERANCES[0])  # imports and compilation are not timed
    pipe.send(seconds_to_reach(gap, fit, patience=best))
    time.sleep(60)
