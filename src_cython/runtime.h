/* Memory, signals, and flags that threads share. */
#include "platform.h"

/* Doubles. Small arrays share a block, except where AddressSanitizer must see each one's end. */
#ifdef __SANITIZE_ADDRESS__
#define LEAST_BLOCK 0
#else
#define LEAST_BLOCK 2048
#endif

/* Signals reach only the main thread. Another has a list instead, which fills when it must end. */
#define STOP_KEY "fastgd.stop"

static inline int set_stop(PyObject* stop) {
    return PyDict_SetItemString(PyThreadState_GetDict(), STOP_KEY, stop);
}

static inline int check_stop(void) {
    PyObject* stop = PyDict_GetItemString(PyThreadState_GetDict(), STOP_KEY);
    if (stop == NULL || PyList_Size(stop) == 0) return 0;
    PyErr_SetNone(PyExc_KeyboardInterrupt);
    return -1;
}

/* Runs Python's signal handlers. If one raises, its exception stays set on this thread. */
static inline int signal_raised(void) {
    PyGILState_STATE state = PyGILState_Ensure();
    int raised = PyErr_CheckSignals() < 0 || check_stop() < 0;
    PyGILState_Release(state);
    return raised;
}

#define read_flag(p) __atomic_load_n(p, __ATOMIC_RELAXED)
#define take_number(p) __atomic_fetch_add(p, 1, __ATOMIC_RELAXED)
#define raise_flag(p) __atomic_store_n(p, 1, __ATOMIC_RELAXED)
