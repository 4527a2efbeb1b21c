// Runs several kernels as one launch. Its tasks are equal parts of their work, one kernel's after
// another's, so a thread's share holds few kernels.
#include "internal.h"
#include "routines.h"

#define MOST_KERNELS 32
#define MOST_WORDS 1024
#define PARTS_PER_THREAD 16

typedef struct {
  tf2hlo_kernel *kernel;
  void *const *buffers;
  const int64_t *sizes;
  int64_t tasks, cycles, number, flops, bytes, first_part, parts;
  _Atomic int64_t nanoseconds;  // Of all threads.
} member;

typedef struct {
  int64_t count, words_used, cycles, scratch_bytes;
  stopwatch *stopwatch;
  member members[MOST_KERNELS];
  int64_t words[MOST_WORDS];
} wave;

static _Thread_local wave waiting;

// A task goes with the first of the parts that it spans.
static int64_t task_at(const member *m, int64_t part) {
  part = smaller(larger(part - m->first_part, 0), m->parts);
  return ((__int128)m->tasks * part + m->parts - 1) / m->parts;
}

// The scratch starts with the number of the member that has used the rest.
static void run_parts(void *const *buffers, const int64_t *sizes, int64_t begin, int64_t end,
                      void *scratch) {
  wave *w = buffers[0];
  int64_t *user = scratch, *rest = (int64_t *)((char *)scratch + ALIGNMENT);
  // Last to first, so that a kernel which did need an earlier one would be wrong on one thread too.
  for (int64_t number = w->count; number > 0; number--) {
    member *m = &w->members[number - 1];
    if (end <= m->first_part || begin >= m->first_part + m->parts) continue;
    const int64_t first = task_at(m, begin), last = task_at(m, end);
    if (first == last) continue;
    if (*user != number) *rest = 0;
    *user = number;
    const int64_t start = w->stopwatch ? nanoseconds_now() : 0;
    m->kernel(m->buffers, m->sizes, first, last, rest);
    if (w->stopwatch) m->nanoseconds += nanoseconds_now() - start;
  }
}

// The members share the launch's time as they shared its threads'.
static void record(const wave *w, int64_t start, int64_t end) {
  double total = 1;
  for (int i = 0; i < w->count; i++) total += w->members[i].nanoseconds;
  const double scale = (end - start) / total;
  for (const member *m = w->members; m < w->members + w->count; m++, start = end) {
    end = start + scale * m->nanoseconds;
    stopwatch_record(w->stopwatch, m->number, start, end, 0, m->flops, m->bytes);
  }
}

static bool run_waiting(wave *w, int most_threads) {
  const int64_t part_cycles = w->cycles / most_threads / PARTS_PER_THREAD + 1;
  int64_t parts = 0;
  for (member *m = w->members; m < w->members + w->count; parts += m++->parts) {
    m->first_part = parts;
    m->parts = m->cycles / part_cycles + 1;
  }
  void *const buffers[] = {w};
  const int64_t start = w->stopwatch ? nanoseconds_now() : 0;
  const bool has_run = pool_launch(run_parts, buffers, NULL, parts, w->cycles,
                                   w->scratch_bytes + 2 * ALIGNMENT, most_threads);
  if (w->stopwatch) record(w, start, nanoseconds_now());
  wave_begin(NULL);
  return has_run;
}

void wave_begin(stopwatch *s) {
  memset(&waiting, 0, offsetof(wave, members));
  waiting.stopwatch = s;
}

bool wave_add(tf2hlo_kernel *kernel, const int64_t *arguments, int64_t buffer_count, int64_t count,
              int64_t tasks, int64_t cycles, int64_t scratch_bytes, int most_threads,
              int64_t left, int64_t number, int64_t flops, int64_t bytes) {
  wave *w = &waiting;
  if (w->count < MOST_KERNELS && w->words_used + count <= MOST_WORDS) {
    const int64_t *own = memcpy(w->words + w->words_used, arguments, count * sizeof *arguments);
    w->members[w->count++] = (member){
        kernel, (void *const *)own, own + buffer_count, tasks, cycles, number, flops, bytes};
    w->words_used += count;
    w->cycles += cycles;
    w->scratch_bytes = larger(w->scratch_bytes, scratch_bytes);
  } else {
    const int64_t start = w->stopwatch ? nanoseconds_now() : 0;
    if (!pool_launch(kernel, (void *const *)arguments, arguments + buffer_count, tasks, cycles,
                     scratch_bytes, most_threads))
      return false;
    if (start) stopwatch_record(w->stopwatch, number, start, nanoseconds_now(), 0, flops, bytes);
  }
  return left || run_waiting(w, most_threads);
}
