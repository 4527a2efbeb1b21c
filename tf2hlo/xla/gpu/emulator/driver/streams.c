// Streams and events.
//
// The default stream does its work at once, so that a fault is reported by the call that caused it.
// One from `new_stream` does nothing until it is awaited, so work on the wrong stream overtakes it.
#include <fenv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "emulator.h"

enum { CONTEXT = 1 };  // As in device.py.

typedef struct stream {
  intptr_t context;
  node *first, **end;
  struct stream *next;
} stream;

typedef struct {
  stream *stream;
  _Atomic int64_t nanoseconds;  // 0 until the stream has come to it.
} event;

_Atomic int EMULATED(device_waits), EMULATED(stream_waits);
static pthread_mutex_t order = PTHREAD_MUTEX_INITIALIZER;  // Guards each stream's list.
static stream *_Atomic streams;

// A GPU keeps denormals, which TensorFlow's threads flush.
static int execute(int (*run)(const void *), void *work) {
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  lock();
  int error = run(work);
  unlock();
  fesetenv(&callers);
  free(work);
  return error;
}

EXPORT stream *EMULATED(new_stream)(void) {
  stream *s = malloc(sizeof *s);
  if (!s) return NULL;
  pthread_mutex_lock(&order);
  *s = (stream){CONTEXT, NULL, &s->first, streams};
  streams = s;
  pthread_mutex_unlock(&order);
  return s;
}

int add_to_stream(void *handle, int (*run)(const void *), void *work) {
  stream *s = handle;
  if (!s) return execute(run, work);
  node *added = malloc(sizeof *added);
  if (!added) return free(work), refuse(OUT_OF_MEMORY, "out of memory");
  *added = (node){run, work, NULL};
  pthread_mutex_lock(&order);
  *s->end = added, s->end = &added->next;
  pthread_mutex_unlock(&order);
  return 0;
}

// For another user of the device. `work` is from malloc.
EXPORT int EMULATED(call_in_order)(stream *s, int (*run)(const void *), void *work) {
  return add_to_stream(s, run, work);
}

// Does the work that waits, and gives the first error.
EXPORT int EMULATED(finish)(stream *s) {
  if (!s) return 0;
  int first_error = 0;
  char report[1024];
  const char *text;
  pthread_mutex_lock(&order);
  for (node *next; s->first; s->first = next) {
    int error = execute(s->first->run, s->first->work);
    if (error && !first_error) {
      EMULATED(cuGetErrorString)(first_error = error, &text);
      snprintf(report, sizeof report, "%s", text);
    }
    next = s->first->next;
    free(s->first);
  }
  s->end = &s->first;
  pthread_mutex_unlock(&order);
  return first_error ? refuse(first_error, "%s", report) : 0;
}

int finish_all_streams(void) {
  int error = 0;
  for (stream *s = streams; s && !error; s = s->next) error = EMULATED(finish)(s);
  return error;
}

EXPORT int EMULATED(cuStreamSynchronize)(stream *s) {
  EMULATED(stream_waits)++;
  int error = check_context();
  return error ? error : EMULATED(finish)(s);
}

// Whoever asks will ask until the work is done.
EXPORT int EMULATED(cuStreamQuery)(stream *s) { return EMULATED(cuStreamSynchronize)(s); }

EXPORT int EMULATED(cuStreamGetCtx)(stream *s, intptr_t *context) {
  *context = s ? s->context : CONTEXT;
  return s ? 0 : check_context();
}

// Events

EXPORT int EMULATED(cuEventCreate)(event **e, int flags) {
  int error = check_context();
  if (error) return error;
  return (*e = calloc(1, sizeof **e)) ? 0 : refuse(OUT_OF_MEMORY, "out of memory");
}

static int run_event(const void *work) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  (*(event *const *)work)->nanoseconds = t.tv_sec * 1000000000LL + t.tv_nsec;
  return 0;
}

EXPORT int EMULATED(cuEventRecord)(event *e, stream *s) {
  event **work = malloc(sizeof *work);
  if (!work) return refuse(OUT_OF_MEMORY, "out of memory");
  *(*work = e) = (event){s, 0};
  return enqueue(s, run_event, work);
}

EXPORT int EMULATED(cuEventSynchronize)(event *e) {
  return EMULATED(cuStreamSynchronize)(e->stream);
}

EXPORT int EMULATED(cuEventElapsedTime)(float *milliseconds, event *start, event *end) {
  if (!start->nanoseconds || !end->nanoseconds)
    return refuse(NOT_READY, "an event has not happened yet");
  *milliseconds = (end->nanoseconds - start->nanoseconds) / 1e6;
  return 0;
}

EXPORT int EMULATED(cuEventDestroy_v2)(event *e) {
  if (!e->nanoseconds) EMULATED(finish)(e->stream);
  free(e);
  return 0;
}
