// Shares out a launch's tasks. Each thread starts on its own share, which keeps data in its cache
// from one kernel to the next, and then takes from others, because cores are shared and stall.
#include <pthread.h>

#include "float_mode.h"
#include "helpers.h"
#include "routines.h"

#define CHUNKS_IN_SHARE 16
#define MOST_SCRATCH_HELD (32 << 20)
#define CYCLES_PER_THREAD 6000  // Less is done before a helper could start.
#define CYCLES_PER_PART_THREAD 4000
#define LONG_CYCLES 1000000  // Helpers may become free while so much is done.

typedef struct {
  _Alignas(ALIGNMENT) _Atomic int64_t next;
  int64_t end;
} share;

typedef struct {
  tf2hlo_kernel *kernel;
  void *const *buffers;
  const int64_t *sizes;
  int64_t scratch_bytes, tasks, cycles;
} job;

typedef struct {
  job job;
  int64_t chunk;
  uint64_t float_mode;  // Helpers flush denormals exactly when the caller does.
  share *shares;
  int share_count, useful_threads;
  _Atomic int threads;  // Helpers in later places stop.
  team team;
} launch;

static pthread_key_t scratch_key;

static void drop_scratch(void *scratch) { block_free(scratch); }

__attribute__((constructor)) static void start(void) {
  pthread_key_create(&scratch_key, drop_scratch);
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
static void trim_scratch(void) {
  block *scratch = pthread_getspecific(scratch_key);
  if (!scratch || scratch->capacity <= MOST_SCRATCH_HELD) return;
  pthread_setspecific(scratch_key, NULL);
  block_free(scratch);
}

// Other calls start and end during a long launch.
static void adjust_team(launch *l) {
  const int threads = smaller(l->useful_threads, fair_threads(l->team.most_threads));
  if (threads != l->threads) l->threads = threads;
  team_resize(&l->team, threads);
}

static void drain(launch *l, share *s, int place, void *scratch) {
  const job *j = &l->job;
  while (s->next < s->end && place < l->threads) {
    const int64_t begin = atomic_fetch_add(&s->next, l->chunk);
    if (begin >= s->end) return;
    j->kernel(j->buffers, j->sizes, begin, smaller(begin + l->chunk, s->end), scratch);
    if (!place && j->cycles >= LONG_CYCLES) adjust_team(l);
  }
}

// A helper looks at few shares, 1, 2, 4 and so on places ahead. The caller looks at all.
static void help(team *t, int place) {
  launch *l = (launch *)((char *)t - offsetof(launch, team));
  block *scratch = own_scratch(l->job.scratch_bytes);
  set_float_mode(l->float_mode);
  for (int ahead = 0; scratch && ahead < l->share_count; ahead = ahead ? 2 * ahead : 1)
    drain(l, &l->shares[(place + ahead) % l->share_count], place, data_of(scratch));
  trim_scratch();
}

static void run_shared(const job *j, int useful, int threads, int most_threads, void *scratch) {
  share shares[threads];
  for (int i = 0; i < threads; i++) {
    atomic_init(&shares[i].next, j->tasks * i / threads);
    shares[i].end = j->tasks * (i + 1) / threads;
  }
  const int64_t chunk = (j->tasks - 1) / (threads * CHUNKS_IN_SHARE) + 1;
  launch l = {*j, chunk, float_mode(), shares, threads, useful, threads, {help, most_threads, 1}};
  team_resize(&l.team, threads);
  for (int i = 0; i < threads; i++) drain(&l, &shares[i], 0, scratch);
  team_disband(&l.team);
}

static _Thread_local int threads_for_fork;  // That this thread's part may use, or 0 outside a fork.

static int useful_threads(int64_t tasks, int64_t shares_of_work, int most_threads) {
  if (threads_for_fork) most_threads = threads_for_fork;
  return larger(smaller(smaller(tasks, shares_of_work), smaller(most_threads, MOST_THREADS)), 1);
}

// `scratch` is the calling thread's.
static void run_job(const job *j, int useful, int most_threads, void *scratch) {
  most_threads = smaller(most_threads, MOST_THREADS);
  const int threads = useful > 1 ? smaller(useful, fair_threads(most_threads)) : 1;
  if (threads > 1 || (useful > 1 && j->cycles >= LONG_CYCLES))
    run_shared(j, useful, threads, most_threads, scratch);
  else
    j->kernel(j->buffers, j->sizes, 0, j->tasks, scratch);
}

int tf2hlo_launch_threads(int64_t tasks, int64_t cycles, int most_threads) {
  return useful_threads(tasks, cycles / CYCLES_PER_THREAD, most_threads);
}

static _Thread_local int threads_for_parts;  // That a launch of one task may use itself.

bool pool_launch(tf2hlo_kernel *kernel, void *const *buffers, const int64_t *sizes, int64_t tasks,
                 int64_t cycles, int64_t scratch_bytes, int most_threads) {
  block *scratch = own_scratch(scratch_bytes);
  if (!scratch) return false;
  const bool has_parts = tasks == 1 && cycles >= 2 * CYCLES_PER_THREAD;
  if (has_parts) threads_for_parts = most_threads;
  run_job(&(job){kernel, buffers, sizes, scratch_bytes, tasks, cycles},
          tf2hlo_launch_threads(tasks, cycles, most_threads), most_threads, data_of(scratch));
  if (has_parts) threads_for_parts = 0;
  trim_scratch();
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
  const int most = threads_for_parts;
  run_job(&(job){do_items, buffers, NULL, work->scratch_bytes, work->items, work->cycles},
          useful_threads(work->items, work->cycles / CYCLES_PER_PART_THREAD, most), most, scratch);
}

void pool_await(const _Atomic int64_t *progress, int64_t least) {
  for (int spins = 0; atomic_load_explicit(progress, memory_order_acquire) < least;) spin(&spins);
}

typedef struct {
  part_function *function;
  void *run;
  tf2hlo_call *call;
  pthread_t caller;
  int threads;  // For each part.
  int parts_at_once;
  _Atomic int32_t status;
} fork_state;

static _Thread_local int parts_at_once;

int pool_parts_at_once(void) { return larger(parts_at_once, 1); }

static void run_fork(void *const *buffers, const int64_t *sizes, int64_t begin, int64_t end,
                     void *scratch) {
  fork_state *f = buffers[0];
  const bool is_on_helper = !pthread_equal(pthread_self(), f->caller);
  tf2hlo_call own = {.threads = f->call->threads};
  own.cancelled = is_on_helper ? (volatile int32_t *)&f->status : f->call->cancelled;
  const int before = threads_for_fork, parts_before = parts_at_once;
  threads_for_fork = f->threads;
  parts_at_once = f->parts_at_once;
  for (int64_t part = begin; part < end && !f->status; part++) {
    int32_t none = 0;
    const int status = f->function(f->run, part, &own, is_on_helper);
    if (status && atomic_compare_exchange_strong(&f->status, &none, status))
      memcpy(f->call->message, own.message, sizeof own.message);
  }
  threads_for_fork = before;
  parts_at_once = parts_before;
}

int pool_fork(part_function *function, void *run, int64_t parts, int most_threads,
              tf2hlo_call *call) {
  const int fair = fair_threads(call->threads), useful = useful_threads(parts, parts, most_threads);
  fork_state f = {function, run, call, pthread_self(), larger(fair / parts, 1),
                  smaller(useful, fair) * pool_parts_at_once()};
  void *const buffers[] = {&f};
  run_job(&(job){run_fork, buffers, NULL, 0, parts, LONG_CYCLES}, useful, call->threads, NULL);
  return f.status;
}
