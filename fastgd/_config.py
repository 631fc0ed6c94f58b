"""What this process will run on."""

import sys
from functools import cache
from numbers import Integral

from ._kernels import instruction_set, kernels
from ._version import __version__


def _usable_cores() -> int:
    """Asked at each fit: importing another library can pin the process to one core."""
    cores = kernels.visible_cores()
    # Under OMP_PROC_BIND this thread has one core, which says nothing of the others.
    return cores if kernels.binds_threads() else _within_quota(cores)


@cache
def _within_quota(cores: int) -> int:
    from joblib import cpu_count  # knows of containers' quotas

    return min(cores, int(cpu_count()))


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None follows OpenMP's limit, -1 is every core, -2 all but one."""
    if n_jobs is None:
        return min(kernels.max_threads(), _usable_cores())
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}.")
    if n_jobs < 0:
        return max(thread_count(None) + 1 + n_jobs, 1)
    return min(int(n_jobs), 4 * _usable_cores()) if kernels.has_openmp else 1


def show_config() -> None:
    """Print the version, the instruction set in use and the number of threads."""
    threads = thread_count(None)
    print(f"fastgd {__version__} on Python {sys.version.split()[0]}")
    print(f"instruction set: {instruction_set}")
    print(f"threads: {threads} ({'OpenMP' if kernels.has_openmp else 'built without OpenMP'})")
