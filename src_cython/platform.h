/* What differs between operating systems: the clock, threads and large blocks of memory. */
#pragma once
#include <Python.h>

#define STACK_BYTES (8 << 20)

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>
#undef near /* relics that would erase fields of these names */
#undef far

typedef uintptr_t Thread;
#define THREAD_RESULT unsigned
#define yield_core() SwitchToThread()

static inline int start_thread(Thread *thread, unsigned (*run)(void *), void *argument) {
    *thread = _beginthreadex(NULL, STACK_BYTES, run, argument, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *thread != 0;
}

static inline double seconds_now(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / rate.QuadPart;
}
#else
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <time.h>

typedef pthread_t Thread;
#define THREAD_RESULT void *
#define yield_core() sched_yield()

static inline int start_thread(Thread *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return !error;
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}
#endif

/* A new thread inherits its creator's cores, and an OpenMP runtime may bind that one to a single
   core. After keep_cores, use_kept_cores undoes that. */
#ifdef __linux__
static cpu_set_t kept_cores;
#define keep_cores() sched_getaffinity(0, sizeof kept_cores, &kept_cores)
#define use_kept_cores() sched_setaffinity(0, sizeof kept_cores, &kept_cores) /* refused if empty */
#else
#define keep_cores()
#define use_kept_cores()
#endif

/* As NumPy does: a fresh block otherwise costs a page fault for every 4 kB. */
static inline void ask_for_huge_pages(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size >= 1 << 22) madvise((void *)(((uintptr_t)block | 4095) + 1), size - 4096, MADV_HUGEPAGE);
#endif
}
