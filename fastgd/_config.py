"""What this process will run on."""

import os
import sys
import threading
from functools import cache
from numbers import Integral

import threadpoolctl

from ._kernels import instruction_set, kernels
from ._version import __version__

_SETTING = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
# A limit on the threads, or 0. The main thread's holds in others until threadpoolctl sets theirs.
_main_limit, _own_limit = int(_SETTING) if _SETTING.isdecimal() else 0, threading.local()


def _visible_cores() -> int:
    """Asked at each fit: importing another library can pin the process to one core."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _cores_before_binding() -> int:
    """0, unless an OpenMP runtime has been told to bind this thread to one core when it loads."""
    binding = os.environ.get("OMP_PROC_BIND") or os.environ.get("OMP_PLACES") or "false"
    return _visible_cores() if binding.lower() != "false" else 0


_KEPT_CORES = _cores_before_binding()
kernels.set_up_workers(os.environ.get("OMP_WAIT_POLICY", "").lower() != "passive", _KEPT_CORES > 0)


def _usable_cores() -> int:
    return _KEPT_CORES or _within_quota(_visible_cores())


@cache
def _within_quota(cores: int) -> int:
    from joblib import cpu_count  # knows of containers' quotas

    return min(cores, int(cpu_count()))


def _limit() -> int:
    return getattr(_own_limit, "threads", _main_limit)


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Inherited(int):
    """The main thread's limit, as read in another. Putting it back must not make it that one's."""


class _Controller(threadpoolctl.LibController):
    """It answers to "openmp", so that a limit meant for scikit-learn's threads holds here too."""

    user_api, internal_api = "openmp", "fastgd"
    filename_prefixes = (os.path.basename(os.path.realpath(kernels.__file__)).lower(),)
    check_symbols = (f"PyInit__{instruction_set}",)

    def get_num_threads(self) -> int:
        count = _limit() or _KEPT_CORES or os.cpu_count() or 1
        return count if hasattr(_own_limit, "threads") or _is_main() else _Inherited(count)

    def set_num_threads(self, num_threads: int) -> None:
        global _main_limit
        _own_limit.threads = max(int(num_threads), 1)
        if _is_main():
            _main_limit = _own_limit.threads
        elif isinstance(num_threads, _Inherited):
            del _own_limit.threads

    def get_version(self) -> str:
        return __version__


threadpoolctl.register(_Controller)


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None and -1 are every core within the limit, and -2 all but one."""
    if n_jobs is None:
        return min(_limit() or sys.maxsize, _usable_cores())
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    if n_jobs < 0:
        return max(thread_count(None) + 1 + n_jobs, 1)
    return min(int(n_jobs), 4 * _usable_cores())


def show_config() -> None:
    """Print the version, the instruction set in use and the number of threads."""
    print(f"fastgd {__version__} on Python {sys.version.split()[0]}")
    print(f"instruction set: {instruction_set}")
    print(f"threads: {thread_count(None)}")
