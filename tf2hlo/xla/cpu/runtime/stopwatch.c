// Times a run's kernels: for `profile`, and for a tracer such as TensorFlow's profiler.
#include "internal.h"

#define MOST_SPANS 10000  // Of one run, whose loop may have any number of trips.

const tf2hlo_tracer *_Atomic tf2hlo_active_tracer;

bool stopwatch_start(stopwatch *s, timing *timings, const char *const *names) {
  const tf2hlo_tracer *tracer = tf2hlo_active_tracer;
  const bool is_traced = tracer && names && *tracer->level > 0;
  *s = (stopwatch){timings, names, is_traced ? MOST_SPANS : 0};
  return timings || is_traced;
}

static void add_saturating(_Atomic int64_t *total, int64_t term) {
  for (int64_t old = *total, sum;;)
    if (atomic_compare_exchange_weak(
            total, &old, __builtin_add_overflow(old, term, &sum) ? INT64_MAX : sum))
      return;
}

void stopwatch_record(stopwatch *s, int64_t kernel, int64_t start, int64_t end, int64_t nested,
                      int64_t flops, int64_t bytes) {
  if (s->spans_left > 0) {
    s->spans_left--;
    tf2hlo_active_tracer->record(s->names[kernel], start, end);
  }
  if (!s->timings) return;
  timing *t = &s->timings[kernel];
  if (!t->launches++) t->first_start = start;
  t->nanoseconds += (end - start - nested) / pool_parts_at_once();
  add_saturating(&t->flops, flops);
  add_saturating(&t->bytes, bytes);
}
