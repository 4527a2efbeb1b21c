// The thread pool. Each thread starts on its own share of the tasks, which keeps data in its cache
// from one kernel to the next, and then takes from the others, because cores are shared and stall.
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "internal.h"
#include "routines.h"

#define MOST_THREADS 256
#define CHUNKS_IN_SHARE 16
#define MOST_SCRATCH_HELD (32 << 20)
#define WORTH_SHARING 8000  // In cycles.
#define SPIN_NANOSECONDS 200000

#if defined(__x86_64__)
#include <immintrin.h>
static uint64_t float_mode(void) { return _mm_getcsr(); }
static void set_float_mode(uint64_t mode) { _mm_setcsr(mode); }
static void relax(void) { _mm_pause(); }
#else
static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static void relax(void) { __asm__ volatile("yield"); }
#endif

int64_t nanoseconds_now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

typedef struct {
  tf2hlo_kernel *kernel;
  void *const *buffers;
  const int64_t *sizes;
  int64_t scratch_bytes;
} launch;

typedef struct {
  _Alignas(ALIGNMENT) _Atomic int64_t next;
  int64_t end;
} share;

static struct {
  _Alignas(ALIGNMENT) _Atomic uint64_t ticket;  // Odd while a launch is open to helpers.
  launch work;
  int64_t chunk;
  int threads;
  uint64_t float_mode;  // Helpers flush denormals exactly when the caller does.
  _Alignas(ALIGNMENT) _Atomic int helping;
  _Alignas(ALIGNMENT) _Atomic int sleeping;
  atomic_flag taken;
  int started;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  share shares[MOST_THREADS];
} pool;

static pthread_key_t scratch_key;

static void drop_scratch(void *scratch) { block_free(scratch); }

// A forked child has none of the helpers.
static void reset(void) {
  pool.ticket = pool.helping = pool.sleeping = pool.started = 0;
  atomic_flag_clear(&pool.taken);
  pthread_mutex_init(&pool.lock, NULL);
  pthread_cond_init(&pool.wake, NULL);
}

__attribute__((constructor)) static void start(void) {
  reset();
  pthread_key_create(&scratch_key, drop_scratch);
  pthread_atfork(NULL, NULL, reset);
}

// Its first word is 0 when a launch starts, so a kernel can note there what the rest holds.
static block *own_scratch(int64_t bytes) {
  block *scratch = pthread_getspecific(scratch_key);
  if (!scratch || scratch->capacity < bytes) {
    if (scratch) block_free(scratch);
    scratch = block_allocate(bytes < 4096 ? 4096 : bytes);
    pthread_setspecific(scratch_key, scratch);
    if (!scratch) return NULL;
  }
  *(int64_t *)data_of(scratch) = 0;
  return scratch;
}

// One large sort should not cost each thread that much memory for good.
static void trim_scratch(block *scratch) {
  if (!scratch || scratch->capacity <= MOST_SCRATCH_HELD) return;
  pthread_setspecific(scratch_key, NULL);
  block_free(scratch);
}

static void take_tasks(int thread, void *scratch) {
  const launch work = pool.work;
  for (int i = 0; i < pool.threads; i++) {
    share *s = &pool.shares[(thread + i) % pool.threads];
    for (int64_t begin; (begin = atomic_fetch_add(&s->next, pool.chunk)) < s->end;) {
      int64_t end = begin + pool.chunk < s->end ? begin + pool.chunk : s->end;
      work.kernel(work.buffers, work.sizes, begin, end, scratch);
    }
  }
}

static bool is_new(uint64_t ticket, uint64_t done) { return ticket % 2 && ticket != done; }

static uint64_t await_launch(uint64_t done) {
  for (;;) {
    for (int64_t until = nanoseconds_now() + SPIN_NANOSECONDS; nanoseconds_now() < until;
         sched_yield())
      for (int i = 0; i < 256; i++, relax()) {
        uint64_t ticket = pool.ticket;
        if (is_new(ticket, done)) return ticket;
      }
    pthread_mutex_lock(&pool.lock);
    pool.sleeping++;
    if (!is_new(pool.ticket, done)) pthread_cond_wait(&pool.wake, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
  }
}

static void *help(void *number) {
  int thread = (int)(intptr_t)number;
  for (uint64_t ticket = 0;;) {
    ticket = await_launch(ticket);
    block *scratch = NULL;
    pool.helping++;
    if (pool.ticket == ticket && thread < pool.threads) {
      scratch = own_scratch(pool.work.scratch_bytes);
      set_float_mode(pool.float_mode);
      if (scratch) take_tasks(thread, data_of(scratch));
    }
    pool.helping--;
    trim_scratch(scratch);
  }
  return NULL;
}

static void start_helpers(int threads) {
  sigset_t all, before;  // Signals are for the program's own threads.
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t helper; pool.started < threads - 1; pool.started++) {
    if (pthread_create(&helper, NULL, help, (void *)(intptr_t)(pool.started + 1))) break;
    pthread_detach(helper);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// `scratch` is the calling thread's.
static void run_tasks(launch work, int64_t tasks, int threads, void *scratch) {
  if (threads > tasks) threads = tasks;
  if (threads > MOST_THREADS) threads = MOST_THREADS;
  if (threads < 2 || atomic_flag_test_and_set(&pool.taken)) {
    work.kernel(work.buffers, work.sizes, 0, tasks, scratch);
    return;
  }
  if (pool.started < threads - 1) start_helpers(threads);
  pool.work = work;
  pool.threads = threads;
  pool.float_mode = float_mode();
  pool.chunk = (tasks - 1) / (threads * CHUNKS_IN_SHARE) + 1;
  for (int i = 0; i < threads; i++) {
    atomic_store_explicit(&pool.shares[i].next, tasks * i / threads, memory_order_relaxed);
    pool.shares[i].end = tasks * (i + 1) / threads;
  }
  pool.ticket++;
  if (pool.sleeping && atomic_exchange(&pool.sleeping, 0)) {
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
  }
  take_tasks(0, scratch);
  pool.ticket++;
  for (int spins = 1; pool.helping; spins++) spins % 1024 ? relax() : (void)sched_yield();
  atomic_flag_clear(&pool.taken);
}

static _Thread_local int idle_threads;  // That a launch of one task may use itself.

bool pool_launch(tf2hlo_kernel *kernel, void *const *buffers, const int64_t *sizes, int64_t tasks,
                 int64_t scratch_bytes, int threads) {
  block *scratch = own_scratch(scratch_bytes);
  if (!scratch) return false;
  const bool has_idle_threads = tasks == 1 && threads > 1;
  if (has_idle_threads) idle_threads = threads - 1;
  run_tasks((launch){kernel, buffers, sizes, scratch_bytes}, tasks, threads, data_of(scratch));
  if (has_idle_threads) idle_threads = 0;
  trim_scratch(scratch);
  return true;
}

static void do_items(void *const *buffers, const int64_t *sizes, int64_t begin, int64_t end,
                     void *scratch) {
  shared_work *work = buffers[0];
  for (int64_t item = begin; item < end; item++)
    work->function(work->context, work->is_ordered ? work->begun++ : item, scratch);
}

void pool_share(shared_work *work, void *scratch) {
  void *const buffers[] = {work};
  const int threads = work->cycles < WORTH_SHARING ? 1 : 1 + idle_threads;
  run_tasks((launch){do_items, buffers, NULL, work->scratch_bytes}, work->items, threads, scratch);
}

void pool_await(const _Atomic int64_t *progress, int64_t least) {
  for (int spins = 1; atomic_load_explicit(progress, memory_order_acquire) < least; spins++)
    spins % 1024 ? relax() : (void)sched_yield();
}
