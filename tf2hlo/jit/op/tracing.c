#define _GNU_SOURCE
#include "tracing.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "tensorflow.h"

#define LEVEL "_ZN3tsl8profiler8internal13g_trace_levelE"
#define RECORD "_ZN3tsl8profiler15TraceMeRecorder6RecordEONS1_5EventE"
#define NOW "_ZN3tsl8profiler19GetCurrentTimeNanosEv"
#define OPERATOR_NEW "_Znwm"
// It is exported only where strings are libstdc++'s of C++11.
#define PROOF_OF_STRINGS "_ZN10tensorflow4data19DatasetBaseIterator16BuildTraceMeNameB5cxx11Ev"

enum { MOST_DRIFT_NANOSECONDS = 5000 };

// A TraceMeRecorder::Event. Recording it takes over the memory of its std::string.
typedef struct {
  char *name;
  size_t length, capacity, unused;
  int64_t start, end;
} event;

static void (*record_event)(event *);
static int64_t (*profilers_now)(void);
static void *(*operator_new)(size_t);
// From the runtime's clock to the profiler's. It seldom changes, so that spans stay nested.
static _Atomic int64_t offset;

static void record(const char *name, int64_t start, int64_t end) {
  const size_t length = strlen(name);
  char *copy = memcpy(operator_new(length + 1), name, length + 1);
  record_event(&(event){copy, length, length, 0, start + offset, end + offset});
}

static tf2hlo_tracer tracer = {NULL, record};

const tf2hlo_tracer *tf2hlo_op_find_tracer(void) {
  record_event = tensorflow_symbol(RECORD);
  profilers_now = tensorflow_symbol(NOW);
  // TensorFlow frees the name, and a preloaded allocator comes before its own libraries.
  if (!(operator_new = dlsym(RTLD_DEFAULT, OPERATOR_NEW)))
    operator_new = tensorflow_symbol(OPERATOR_NEW);
  if (record_event && profilers_now && operator_new && tensorflow_symbol(PROOF_OF_STRINGS))
    tracer.level = tensorflow_symbol(LEVEL);
  return tracer.level ? &tracer : NULL;
}

static int64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int64_t begin_span(void) {
  if (!tracer.level || *tracer.level <= 0) return 0;
  const int64_t before = now(), theirs = profilers_now(), start = now();
  const bool is_exact = !offset || start - before < MOST_DRIFT_NANOSECONDS;
  if (is_exact && llabs(theirs - start - offset) > MOST_DRIFT_NANOSECONDS) offset = theirs - start;
  return start;
}

void end_span(const char *name, int64_t start) {
  if (start) record(name, start, now());
}
