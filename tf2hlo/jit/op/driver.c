#include "driver.h"

#include <dlfcn.h>
#include <sched.h>

enum { CUDA_IS_CAPTURING = 900 };

struct gpu tf2hlo_op_bare_driver;

static void find_bare_driver(void) {
  struct gpu *g = &tf2hlo_op_bare_driver;
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (!library) return;
  g->synchronize = dlsym(library, "cuCtxSynchronize");
  g->error_text = dlsym(library, "cuGetErrorString");
  g->copy = dlsym(library, "cuMemcpyAsync");
}

struct gpu *bare_driver(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, find_bare_driver);
  return tf2hlo_op_bare_driver.copy ? &tf2hlo_op_bare_driver : NULL;
}

void enter_gpu(const struct gpu *g) {
  if (!g->context) return;
  pthread_mutex_lock(g->queue_mutex);
  g->push_context(g->context);
}

int leave_gpu(const struct gpu *g, int error) {
  if (!g->context) return error;
  g->pop_context(&(void *){NULL});
  pthread_mutex_unlock(g->queue_mutex);
  return error;
}

bool is_stream_of(const struct gpu *g, void *stream) {
  void *context = NULL;
  return stream && !g->context_of(stream, &context) && context == g->context;
}

// It is refused while another thread captures a graph, which takes only a moment.
int await_device_inside(const struct gpu *g) {
  int error;
  while ((error = g->synchronize()) == CUDA_IS_CAPTURING) sched_yield();
  return error;
}

int await_device(const struct gpu *g) {
  enter_gpu(g);
  return leave_gpu(g, await_device_inside(g));
}

int copy_on_gpu(const struct gpu *g, void *stream, void *to, const void *from, size_t bytes,
                bool must_finish) {
  enter_gpu(g);
  int error = stream ? 0 : await_device_inside(g);
  if (!error) error = g->copy(to, from, bytes, stream);
  if (!error && !stream) error = await_device_inside(g);
  if (!error && stream && must_finish) error = g->await_stream(stream);
  return leave_gpu(g, error);
}

bool fail_on_gpu(const struct gpu *g, int error, TF_Status *status) {
  const char *text = NULL;
  g->error_text(error, &text);
  return fail(status, error == CUDA_NO_MEMORY ? TF_RESOURCE_EXHAUSTED : TF_INTERNAL,
              "CUDA error %d around a compiled function: %s", error, text ? text : "unknown");
}
