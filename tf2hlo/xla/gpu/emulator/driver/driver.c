// The calls of the CUDA driver for contexts, launches and graphs.
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

// A CUgraph and its CUgraphExec are one object.
typedef struct {
  node *first, **end;
  _Atomic int references;
} graph;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream, *attributes;
  unsigned attribute_count;
} launch_config;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local char report[1024];
static _Thread_local int contexts;
static _Thread_local graph *captured;
static _Thread_local void *captured_stream;
static _Atomic int captures, spoiled_captures;
static _Thread_local int spoiled_before;

void lock(void) { pthread_mutex_lock(&mutex); }
void unlock(void) { pthread_mutex_unlock(&mutex); }
bool is_capturing(void) { return captured; }
int check_context(void) { return contexts ? 0 : refuse(INVALID_CONTEXT, "no context is current"); }

int refuse(int error, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(report, sizeof report, format, values);
  va_end(values);
  return error;
}

EXPORT int EMULATED(cuGetErrorString)(int error, const char **text) {
  *text = report;
  return 0;
}

EXPORT int EMULATED(cuCtxPushCurrent_v2)(void *context) {
  contexts++;
  return 0;
}

EXPORT int EMULATED(cuCtxPopCurrent_v2)(void **context) {
  return contexts ? (contexts--, 0) : check_context();
}

// It cannot wait for a stream that any thread is capturing.
EXPORT int EMULATED(cuCtxSynchronize)(void) {
  if (!contexts) return check_context();
  EMULATED(device_waits)++;
  if (!captures) return finish_all_streams();
  spoiled_captures++;
  return refuse(STREAM_CAPTURE_UNSUPPORTED, "a wait while making a graph");
}

int enqueue(void *stream, int (*run)(const void *), void *work) {
  int error;
  node *added;
  if (!contexts) {
    error = check_context();
  } else if (!captured || stream != captured_stream) {
    return add_to_stream(stream, run, work);
  } else if (!(added = malloc(sizeof *added))) {
    error = refuse(OUT_OF_MEMORY, "out of memory");
  } else {
    *added = (node){run, work, NULL};
    *captured->end = added;
    captured->end = &added->next;
    return 0;
  }
  free(work);
  return error;
}

// Launches

EXPORT void EMULATED(grant)(kernel *k, int shared_bytes) { k->granted_bytes = shared_bytes; }

static int check_limits(const launch_config *c, const kernel *k, size_t argument_bytes) {
  const char *name = k->name;
  if (c->grid[1] != 1 || c->grid[2] != 1 || c->block[1] != 1 || c->block[2] != 1)
    return refuse(INVALID_VALUE, "kernel %s has a grid of more than one dimension", name);
  if (c->grid[0] < 1 || c->grid[0] > INT32_MAX)
    return refuse(INVALID_VALUE, "kernel %s has %u blocks", name, c->grid[0]);
  if (c->block[0] < 1 || c->block[0] > MOST_THREADS)
    return refuse(INVALID_VALUE, "kernel %s has %u threads in a block, and CUDA takes 1 to %d",
                  name, c->block[0], MOST_THREADS);
  if (c->block[0] != k->threads)
    return refuse(INVALID_VALUE, "kernel %s has %u threads in a block, and was written for %ld",
                  name, c->block[0], k->threads);
  if (c->shared_bytes > MOST_SHARED_BYTES || c->shared_bytes > k->granted_bytes)
    return refuse(INVALID_VALUE, "kernel %s asks for %u bytes of shared memory, more than it may",
                  name, c->shared_bytes);
  if (k->argument_count > MOST_ARGUMENTS)
    return refuse(INVALID_VALUE, "kernel %s has %ld parameters, and CUDA takes %d", name,
                  k->argument_count, MOST_ARGUMENTS);
  int64_t spare_bytes = argument_bytes - 8 * k->argument_count;
  if (spare_bytes && spare_bytes != 8 * k->buffer_count)
    return refuse(INVALID_VALUE, "kernel %s takes %ld arguments, and got %zu bytes", name,
                  k->argument_count, argument_bytes);
  return 0;
}

EXPORT int EMULATED(cuLaunchKernelEx)(const launch_config *config, const kernel *k,
                                      void **parameters, void **extra) {
  if (parameters || !extra || extra[0] != (void *)1 || extra[2] != (void *)2 || extra[4])
    return refuse(INVALID_VALUE, "kernel %s must get its arguments in one buffer", k->name);
  size_t size = *(size_t *)extra[3];
  int error = check_limits(config, k, size);
  if (error) return error;
  launch *work = malloc(sizeof *work + size);
  if (!work) return refuse(OUT_OF_MEMORY, "out of memory");
  *work = (launch){k, config->grid[0], config->shared_bytes, size > 8 * k->argument_count};
  memcpy(work->arguments, extra[1], size);
  return enqueue(config->stream, run_launch, work);
}

// Graphs

EXPORT int EMULATED(cuStreamBeginCapture_v2)(void *stream, int mode) {
  if (!stream || captured)
    return refuse(STREAM_CAPTURE_UNSUPPORTED, "this stream cannot be captured");
  if (!(captured = malloc(sizeof *captured))) return refuse(OUT_OF_MEMORY, "out of memory");
  *captured = (graph){NULL, &captured->first, 1};
  captured_stream = stream, spoiled_before = spoiled_captures;
  captures++;
  return 0;
}

EXPORT int EMULATED(cuGraphDestroy)(graph *g) {
  if (--g->references) return 0;
  for (node *n = g->first, *next; n; n = next) {
    next = n->next;
    free(n->work);
    free(n);
  }
  free(g);
  return 0;
}

EXPORT int EMULATED(cuStreamEndCapture)(void *stream, graph **result) {
  if (!captured || stream != captured_stream)
    return refuse(ILLEGAL_STATE, "the stream is not being captured");
  *result = captured;
  captured = NULL;
  captures--;
  if (spoiled_before == spoiled_captures) return 0;
  EMULATED(cuGraphDestroy)(*result);
  *result = NULL;
  return refuse(STREAM_CAPTURE_INVALIDATED, "the device was awaited while making a graph");
}

EXPORT int EMULATED(cuGraphInstantiateWithFlags)(graph **instance, graph *g, uint64_t flags) {
  g->references++;
  *instance = g;
  return 0;
}

static int run_graph(const void *work) {
  graph *g = *(graph *const *)work;
  int error = 0;
  for (node *n = g->first; n && !error; n = n->next) error = n->run(n->work);
  EMULATED(cuGraphDestroy)(g);
  return error;
}

EXPORT int EMULATED(cuGraphLaunch)(graph *g, void *stream) {
  if (!contexts) return check_context();
  graph **work = malloc(sizeof *work);
  if (!work) return refuse(OUT_OF_MEMORY, "out of memory");
  (*work = g)->references++;
  return add_to_stream(stream, run_graph, work);
}

EXPORT int EMULATED(cuGraphExecDestroy)(graph *g) { return EMULATED(cuGraphDestroy)(g); }
