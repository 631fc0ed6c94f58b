/* Memory, signals, and flags that threads share. */
#include "platform.h"

/* Doubles. Small arrays share a block, except where AddressSanitizer must see each one's end. */
#ifdef __SANITIZE_ADDRESS__
#define LEAST_BLOCK 0
#else
#define LEAST_BLOCK 2048
#endif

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
