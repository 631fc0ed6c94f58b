# The one place where work is shared among threads. The size of a job alone decides how it is cut
# into tasks, and the tasks' sums are added in order, so the bits do not depend on the threads.

from libc.string cimport memcpy, memset

cdef extern from "pool.h" nogil:
    bint may_spin
    void run_shares(void (*share)(void*, int) noexcept nogil, void* job, int threads)
    void keep_cores()
    void prepare_for_forks()

cdef enum:
    MOST_SHARES = 128   # threads that work on one job
    CACHE_LINE = 8      # in counters or doubles
    LEAST_SLICE = 8192  # entries of a vector; fewer do not pay for a thread
    MOST_SLICES = 128
    MOST_SLICE_SUMS = 24

# `thread` is below both the number of threads and the number of tasks, so it can index scratch.
ctypedef void (*Task)(void* job, Py_ssize_t task, int thread) noexcept nogil
# Works on the entries first..end of some vectors. `sums` begins as zeros.
ctypedef void (*Slice)(void* job, Py_ssize_t first, Py_ssize_t end, double* sums) noexcept nogil

cdef struct Shares:
    Task work
    void* job
    Py_ssize_t* taken  # of each thread's share, on a cache line of its own
    Py_ssize_t tasks
    int threads
    bint backwards

cdef struct Slices:
    Slice work
    void* job
    Py_ssize_t length
    Py_ssize_t count
    double* sums

cdef list regions = None
cdef bint is_timing_regions = False
prepare_for_forks()


def set_up_workers(bint spins, bint keeps_cores):
    """Says whether idle workers spin before they sleep, and run on the cores that we have now."""
    global may_spin
    may_spin = spins
    if keeps_cores:
        keep_cores()


cdef void take_tasks(void* job, int thread) noexcept nogil:
    """A thread does its own share, whose data may still be in its cache, and then helps others."""
    cdef const Shares* shares = <const Shares*>job
    cdef Py_ssize_t first, end, i
    cdef int turn, owner
    for turn in range(shares.threads):
        owner = (thread + turn) % shares.threads
        first = shares.tasks * owner // shares.threads
        end = shares.tasks * (owner + 1) // shares.threads
        i = take_number(shares.taken + CACHE_LINE * owner)
        while i < end - first:
            shares.work(shares.job, end - 1 - i if shares.backwards else first + i, thread)
            i = take_number(shares.taken + CACHE_LINE * owner)


cdef void run_tasks(
    Task work, void* job, Py_ssize_t tasks, int threads, bint backwards=False
) noexcept nogil:
    """Calls work(job, task, thread) for each task, in any order."""
    cdef Py_ssize_t taken[MOST_SHARES * CACHE_LINE]
    threads = min(threads, tasks, MOST_SHARES)
    cdef Shares shares = Shares(work, job, &taken[0], tasks, threads, backwards)
    cdef bint is_timed = is_timing_regions and tasks > 1
    cdef double start = seconds_now() if is_timed else 0
    cdef Py_ssize_t i
    if threads > 1:
        for i in range(threads):
            taken[CACHE_LINE * i] = 0
        run_shares(take_tasks, &shares, threads)
    else:
        for i in range(tasks):
            work(job, tasks - 1 - i if backwards else i, 0)
    if is_timed:
        with gil:
            regions.append((start, seconds_now(), tasks))


cdef void run_slice(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef const Slices* slices = <const Slices*>job
    cdef Py_ssize_t step = round_up(slices.length // slices.count + 1, CACHE_LINE)
    cdef double* sums = slices.sums + task * MOST_SLICE_SUMS
    memset(sums, 0, 8 * MOST_SLICE_SUMS)
    if task * step < slices.length:
        slices.work(slices.job, task * step, min((task + 1) * step, slices.length), sums)


cdef double over_slices(
    Slice work, void* job, Py_ssize_t length, int threads, double* totals=NULL, Py_ssize_t width=1
) noexcept nogil:
    """Covers vectors of this length, whose entries are `width` numbers each. Returns the first sum,
    and writes all of them to `totals`.
    """
    cdef double sums[MOST_SLICES * MOST_SLICE_SUMS]
    cdef Py_ssize_t i, count = min(length * width // LEAST_SLICE, length // CACHE_LINE, MOST_SLICES)
    cdef Slices slices = Slices(work, job, length, count, &sums[0])
    if count > 1:
        run_tasks(run_slice, &slices, count, threads)
    else:
        memset(sums, 0, 8 * MOST_SLICE_SUMS)
        work(job, 0, length, sums)
    for i in range(1, count):
        add_scaled(sums, 1, sums + i * MOST_SLICE_SUMS, MOST_SLICE_SUMS)
    if totals != NULL:
        memcpy(totals, sums, 8 * MOST_SLICE_SUMS)
    return sums[0]


def time_regions(list log):
    """From now on, appends each job's start, end and number of tasks to `log`. None stops it."""
    global regions, is_timing_regions
    regions, is_timing_regions = log, log is not None
