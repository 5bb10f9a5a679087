// The thread pool. On a platform without threads, a pool runs its tasks on the calling thread.
#include "runtime/operator.h"

static void run_serially(void* user, size_t count, uk_task* task, void* context) {
  (void) user;
  for (size_t i = 0; i < count; i++) task(context, i);
}

#if !defined(UK_HAS_THREADS)

uk_status uk_create_thread_pool(size_t threads, uk_parallel** pool) {
  static const uk_parallel serial = {run_serially, NULL};
  if (threads == 0 || threads > UK_MAX_THREADS || pool == NULL) return uk_status_invalid_parameter;
  *pool = (uk_parallel*) &serial;
  return uk_status_success;
}

void uk_delete_thread_pool(uk_parallel* pool) { (void) pool; }

#else

// About 100 us of yields before sleeping, since calls tend to come in bursts.
#define SPIN_COUNT 300

typedef struct {
  uk_parallel parallel;
  // Values of `fork_generation`: of the process using the pool (0 if idle), and of the one that has `threads`.
  size_t busy_generation, thread_generation;
  uk_mutex mutex;
  uk_condition tasks_posted, tasks_finished;
  uk_task* task;
  void* context;
  uintptr_t float_mode;
  size_t task_count, unclaimed_count, unfinished_count;
  bool is_closing;
  size_t requested_count, started_count;
  uk_thread threads[];
} thread_pool;

static size_t fork_generation = 1;
static void advance_fork_generation(void) { fork_generation++; }

// The mutex is held on entry and on return.
static void run_unclaimed_tasks(thread_pool* pool, bool is_caller) {
  while (pool->unclaimed_count != 0) {
    const size_t index = pool->task_count - 1 - uk_atomic_add(&pool->unclaimed_count, SIZE_MAX);
    uk_unlock_mutex(&pool->mutex);
    if (!is_caller) uk_set_float_mode(pool->float_mode);
    pool->task(pool->context, index);
    uk_lock_mutex(&pool->mutex);
    if (uk_atomic_add(&pool->unfinished_count, SIZE_MAX) == 0) uk_signal_condition(&pool->tasks_finished);
  }
}

// Releases the mutex until `counter` is zero (or nonzero), for at most SPIN_COUNT yields.
static void spin_wait(thread_pool* pool, const size_t* counter, bool until_zero) {
  uk_unlock_mutex(&pool->mutex);
  for (int i = 0; i < SPIN_COUNT && (uk_atomic_load(counter) == 0) != until_zero; i++) uk_yield_thread();
  // Sleeping on a mutex that is about to be free would cost a wake-up.
  while (!uk_try_lock_mutex(&pool->mutex)) uk_yield_thread();
}

static UK_THREAD_FUNCTION run_pool_thread(void* user) {
  thread_pool* pool = user;
  uk_lock_mutex(&pool->mutex);
  while (!pool->is_closing) {
    run_unclaimed_tasks(pool, false);
    spin_wait(pool, &pool->unclaimed_count, false);
    if (pool->unclaimed_count == 0 && !pool->is_closing) uk_wait_condition(&pool->tasks_posted, &pool->mutex);
  }
  uk_unlock_mutex(&pool->mutex);
  return 0;
}

// Also runs after a fork, when the threads are gone and one of them may have held the mutex.
static void start_threads(thread_pool* pool) {
  uk_init_mutex(&pool->mutex), uk_init_condition(&pool->tasks_posted), uk_init_condition(&pool->tasks_finished);
  pool->thread_generation = fork_generation;
  pool->unclaimed_count = pool->unfinished_count = pool->started_count = 0;
  while (pool->started_count < pool->requested_count && uk_start_thread(&pool->threads[pool->started_count], run_pool_thread, pool)) {
    pool->started_count++;
  }
}

static void run_in_pool(void* user, size_t count, uk_task* task, void* context) {
  thread_pool* pool = user;
  if (uk_atomic_exchange(&pool->busy_generation, fork_generation) == fork_generation) {
    run_serially(NULL, count, task, context);
    return;
  }
  if (pool->thread_generation != fork_generation) start_threads(pool);
  uk_lock_mutex(&pool->mutex);
  pool->task = task, pool->context = context, pool->float_mode = uk_get_float_mode();
  pool->task_count = pool->unfinished_count = count;
  uk_atomic_store(&pool->unclaimed_count, count);
  for (size_t i = 1; i < count && i <= pool->started_count; i++) uk_signal_condition(&pool->tasks_posted);
  run_unclaimed_tasks(pool, true);
  spin_wait(pool, &pool->unfinished_count, true);
  while (pool->unfinished_count != 0) uk_wait_condition(&pool->tasks_finished, &pool->mutex);
  uk_unlock_mutex(&pool->mutex);
  uk_atomic_store(&pool->busy_generation, 0);
}

uk_status uk_create_thread_pool(size_t threads, uk_parallel** parallel) {
  static size_t has_fork_handler;
  if (threads == 0 || threads > UK_MAX_THREADS || parallel == NULL) return uk_status_invalid_parameter;
  // Threads that race here may each register it, which is harmless.
  if (!uk_atomic_load(&has_fork_handler) && uk_register_fork_handler(advance_fork_generation) != 0) return uk_status_out_of_memory;
  uk_atomic_store(&has_fork_handler, 1);
  thread_pool* pool = uk_allocate_aligned(sizeof(thread_pool) + (threads - 1) * sizeof(uk_thread));
  if (pool == NULL) return uk_status_out_of_memory;
  *pool = (thread_pool){.parallel = {run_in_pool, pool}, .requested_count = threads - 1};
  start_threads(pool);
  *parallel = &pool->parallel;
  return uk_status_success;
}

void uk_delete_thread_pool(uk_parallel* parallel) {
  thread_pool* pool = (thread_pool*) parallel;
  if (pool != NULL && pool->thread_generation == fork_generation) {
    uk_lock_mutex(&pool->mutex);
    pool->is_closing = true;
    uk_broadcast_condition(&pool->tasks_posted);
    uk_unlock_mutex(&pool->mutex);
    for (size_t i = 0; i < pool->started_count; i++) uk_join_thread(pool->threads[i]);
    uk_destroy_condition(&pool->tasks_posted), uk_destroy_condition(&pool->tasks_finished), uk_destroy_mutex(&pool->mutex);
  }
  uk_free_aligned(pool);
}

#endif
