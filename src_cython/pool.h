/* The threads that help a caller with a job. They are not OpenMP's, because two OpenMP runtimes in
   one process can crash, one can hang after fork, and Apple's compiler has none. */
#include "platform.h"

#define MOST_WORKERS 255
#define SPIN_SECONDS 2e-3 /* a sleeper takes long to wake, and a fit's next pass comes soon */
#define LOOKS 256         /* at a state, between two offers of the core to other threads */

#define read_state(p) __atomic_load_n(p, __ATOMIC_SEQ_CST)
#define swap_state(p, to) __atomic_exchange_n(p, to, __ATOMIC_SEQ_CST)
#define change_state(p, from, to) __sync_bool_compare_and_swap(p, from, to)
#ifdef __x86_64__
#define relax() __builtin_ia32_pause()
#else
#define relax() __asm__ volatile("")
#endif

typedef void (*Share)(void *job, int thread);
enum { IDLE, OFFERED, RUNNING };

typedef struct {
    int is_asleep;
    PyThread_type_lock lock; /* held, except to wake the sleeper */
} Sleeper;

/* A caller owns a worker for one job, so fits in several threads get different workers. */
typedef struct __attribute__((aligned(128))) {
    int state, is_owned, is_started, number;
    Share share; /* NULL ends the thread */
    void *job;
    Sleeper itself, owner;
    Thread thread;
} Worker;

static Worker workers[MOST_WORKERS];
static int may_spin = 1;

static void wait_for(int *state, int wanted, Sleeper *sleeper) {
    for (double end = 0;; yield_core()) {
        for (int i = 0; i < (may_spin ? LOOKS : 1); i++) {
            if (read_state(state) == wanted) return;
            relax();
        }
        double now = seconds_now();
        if (end == 0) end = now + may_spin * SPIN_SECONDS;
        if (now < end) continue;
        swap_state(&sleeper->is_asleep, 1);
        /* Whoever clears is_asleep for us also releases the lock, which we must then take. */
        if (read_state(state) != wanted || !swap_state(&sleeper->is_asleep, 0))
            PyThread_acquire_lock(sleeper->lock, WAIT_LOCK);
        if (read_state(state) == wanted) return;
        end = 0;
    }
}

static void announce(int *state, int value, Sleeper *sleeper) {
    swap_state(state, value);
    if (swap_state(&sleeper->is_asleep, 0)) PyThread_release_lock(sleeper->lock);
}

static THREAD_RESULT serve(void *argument) {
    Worker *worker = argument;
    use_kept_cores();
    for (;;) {
        wait_for(&worker->state, OFFERED, &worker->itself);
        if (!change_state(&worker->state, OFFERED, RUNNING)) continue;
        if (!worker->share) return 0;
        worker->share(worker->job, worker->number);
        announce(&worker->state, IDLE, &worker->owner);
    }
}

static int has_lock(Sleeper *sleeper) {
    if (!sleeper->lock && (sleeper->lock = PyThread_allocate_lock()))
        PyThread_acquire_lock(sleeper->lock, WAIT_LOCK);
    return sleeper->lock != NULL;
}

static int offer(Worker *worker, Share share, void *job, int number) {
    worker->share = share, worker->job = job, worker->number = number;
    if (!worker->is_started && has_lock(&worker->itself) && has_lock(&worker->owner))
        worker->is_started = start_thread(&worker->thread, serve, worker);
    if (worker->is_started) announce(&worker->state, OFFERED, &worker->itself);
    return worker->is_started;
}

/* Calls share(job, 0) here, and offers the numbers 1..threads-1 to workers. An offer that is still
   open at the end is withdrawn, so any one call of `share` must be able to finish the job alone. */
static void run_shares(Share share, void *job, int threads) {
    Worker *team[MOST_WORKERS];
    int size = 0, can_grow = 1;
    for (int i = 0; i < MOST_WORKERS && size < threads - 1 && can_grow; i++) {
        if (!change_state(&workers[i].is_owned, 0, 1)) continue;
        team[size++] = &workers[i];
        can_grow = offer(&workers[i], share, job, size);
    }
    share(job, 0);
    for (int i = 0; i < size; i++) {
        if (!change_state(&team[i]->state, OFFERED, IDLE))
            wait_for(&team[i]->state, IDLE, &team[i]->owner);
        swap_state(&team[i]->is_owned, 0);
    }
}

#ifdef _WIN32
#define prepare_for_forks()
#else
/* Python warns of a fork in a process that has threads. */
static void end_idle_workers(void) {
    for (Worker *worker = workers; worker < workers + MOST_WORKERS; worker++) {
        if (!change_state(&worker->is_owned, 0, 1)) continue;
        if (worker->is_started && offer(worker, NULL, NULL, 0)) pthread_join(worker->thread, NULL);
        worker->is_started = 0, worker->state = IDLE;
        swap_state(&worker->is_owned, 0);
    }
}

static void forget_workers(void) { memset(workers, 0, sizeof workers); }

#define prepare_for_forks() pthread_atfork(end_idle_workers, NULL, forget_workers)
#endif
