/* Threads, the clock and signals. Without OpenMP everything runs on the calling thread. */
#include <Python.h>
#include <time.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

#ifdef _OPENMP
#include <omp.h>
#define HAS_OPENMP 1
#define thread_number() omp_get_thread_num()
#define openmp_threads() omp_get_max_threads()
#define openmp_cores() omp_get_num_procs()
#define openmp_binds() (omp_get_proc_bind() != omp_proc_bind_false)
#else
#define HAS_OPENMP 0
#define thread_number() 0
#define openmp_threads() 1
#define openmp_cores() 1
#define openmp_binds() 0
#endif

/* Doubles. Small arrays share a block, except where AddressSanitizer must see each one's end. */
#ifdef __SANITIZE_ADDRESS__
#define LEAST_BLOCK 0
#else
#define LEAST_BLOCK 2048
#endif

/* A forked child has none of its parent's threads, but the runtime would wait for them. GCC's can
   end them before the fork. LLVM's, which Intel's is too, cannot recover once scikit-learn has set
   KMP_INIT_AT_FORK=FALSE. Either may be loaded, whichever compiler was used. */
#if defined(_OPENMP) && defined(__ELF__)
extern void kmp_set_blocktime(int) __attribute__((weak));
#define can_end_threads() (kmp_set_blocktime == NULL)
#else
#define can_end_threads() 0
#endif

static inline void end_threads(void) {
#if defined(_OPENMP) && !defined(__clang__) && __GNUC__ >= 9
    if (can_end_threads()) omp_pause_resource_all(omp_pause_hard);
#endif
}

/* As NumPy does: a fresh block otherwise costs a page fault for every 4 kB. */
static inline void ask_for_huge_pages(void *block, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size >= 1 << 22) madvise((void *)(((uintptr_t)block | 4095) + 1), size - 4096, MADV_HUGEPAGE);
#endif
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Runs Python's signal handlers. If one raises, its exception stays set on this thread. */
static inline int signal_raised(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    int raised = PyErr_CheckSignals() < 0;
    PyGILState_Release(state);
    return raised;
}

#define read_flag(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define take_number(p) __atomic_fetch_add(p, 1, __ATOMIC_RELAXED)
#define raise_flag(p) __atomic_store_n(p, 1, __ATOMIC_RELAXED)
