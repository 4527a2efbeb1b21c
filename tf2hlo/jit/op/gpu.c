#include "gpu.h"

#include <stdlib.h>

enum { DEVICE_ALIGNMENT = 256, HOST_ALIGNMENT = 64 };

// The starts of a `Block` and an `Allocator`, and a `Call`, in xla/gpu/runtime/structures.py.
typedef struct {
  void *memory;
  TF_Tensor *owner;
  int (*free)(void *memory, TF_Tensor *owner);
  _Atomic int64_t references;
} block;

typedef struct allocator {
  int (*allocate)(block *, size_t bytes, const struct allocator *);
  int64_t follows_stream;
  const device *device;
} allocator;

typedef struct {
  tf2hlo_call common;
  void **blocks, *stream;
  const allocator *allocator;
} gpu_call;

static bool run(const frame *f, gpu_call *call) {
  int code = f->executable->run(f->executable->program, &call->common);
  if (code) tf.SetStatus(f->status, code, call->common.message);
  return !code;
}

// A node on the GPU works as TensorFlow's own kernels do. Its memory is TensorFlow's, whose
// allocator takes a block back at once, since whoever gets it next comes later on the same stream.

static int free_tensor(void *memory, TF_Tensor *owner) {
  tf.DeleteTensor(owner);
  return 0;
}

static int allocate_tensor(block *b, size_t bytes, const allocator *a) {
  TF_Status *status = tf.NewStatus();
  TF_Tensor *tensor = allocate_bytes(a->device, bytes, false, status);
  tf.DeleteStatus(status);
  if (!tensor) return CUDA_NO_MEMORY;
  *b = (block){tf.TensorData(tensor), tensor, free_tensor};
  // Its last user may still be running. An error here stays, and ends the run later.
  if (!a->follows_stream) await_device_inside(a->device->gpu);
  return 0;
}

void release_gpu_output(void *data, size_t bytes, void *owner) {
  block *b = owner;
  if (!b) return free(data);
  if (--b->references) return;
  tf.DeleteTensor(b->owner);
  free(b);
}

static bool run_placed(const frame *f, const tf2hlo_call *common, void **owners) {
  const device *d = f->device;
  const allocator tensorflows = {allocate_tensor, d->stream != NULL, d};
  gpu_call call = {*common, owners, d->stream, &tensorflows};
  // Without the stream, the run too ends with such a wait, before it gives its memory back.
  int error = d->stream ? 0 : await_device(d->gpu);
  return error ? fail_on_gpu(d->gpu, error, f->status) : run(f, &call);
}

// A node on the host has no allocator for the GPU. It uses the driver's, and the default stream.

static size_t staged_bytes(const frame *f, int i) {
  return (f->arguments[i].bytes / DEVICE_ALIGNMENT + 1) * DEVICE_ALIGNMENT;
}

static int reserve_staging(struct gpu *g, size_t bytes) {
  if (bytes <= g->staging_bytes) return 0;
  if (g->staging_bytes) g->free(g->staging);
  int error = g->allocate(&g->staging, bytes);
  g->staging_bytes = error ? 0 : bytes;
  return error;
}

static int send_arguments(const frame *f, void *const *on_host, void **inputs, int count) {
  struct gpu *g = f->executable->gpu;
  size_t total = 0, at = 0;
  for (int i = 0; i < count; i++) total += staged_bytes(f, i);
  enter_gpu(g);
  int error = reserve_staging(g, total);
  for (int i = 0; i < count && !error; at += staged_bytes(f, i++)) {
    inputs[i] = g->staging + at;
    if (f->arguments[i].bytes) error = g->copy(inputs[i], on_host[i], f->arguments[i].bytes, NULL);
  }
  if (error) g->await_stream(NULL);
  return leave_gpu(g, error);
}

// Turns a block into an output that `release_gpu_output` takes, or else into NULL.
static int fetch_output(const executable *e, void **output, void **owner, size_t bytes) {
  void *data = *output;
  *output = aligned_alloc(HOST_ALIGNMENT, (bytes | (HOST_ALIGNMENT - 1)) + 1);
  int error = !*output ? CUDA_NO_MEMORY : bytes ? e->gpu->copy(*output, data, bytes, NULL) : 0;
  e->release(*owner);
  *owner = NULL;
  return error;
}

static int fetch_results(const frame *f, void *const *on_host, const gpu_call *call, int count) {
  const executable *e = f->executable;
  const int64_t *sizes = call->common.output_sizes;
  void **outputs = call->common.outputs;
  int error = 0;
  enter_gpu(e->gpu);
  for (int i = 0; i < e->result_count; sizes += e->results[i++].rank)
    if (!e->results[i].aliased) {
      int own = fetch_output(e, &outputs[i], &call->blocks[i], bytes_of(&e->results[i], sizes));
      error = error ? error : own;
    }
  for (int i = 0; i < count && !error; i++)
    if (e->parameters[i].aliased && f->arguments[i].bytes)
      error = e->gpu->copy(on_host[i], call->common.inputs[i], f->arguments[i].bytes, NULL);
  const int late = e->gpu->await_stream(NULL);
  error = error ? error : late;
  for (int i = 0; i < e->result_count && error; i++) free(outputs[i]);
  return leave_gpu(e->gpu, error);
}

static bool run_from_host(const frame *f, const tf2hlo_call *common, void **owners) {
  struct gpu *g = f->executable->gpu;
  int count = f->executable->input_count + f->executable->state_count;
  void **inputs = calloc(count + 1, sizeof *inputs);
  if (!inputs) return fail(f->status, TF_RESOURCE_EXHAUSTED, "out of memory");
  gpu_call call = {*common, owners};
  call.common.inputs = inputs;
  pthread_mutex_lock(&g->staging_mutex);
  int error = send_arguments(f, common->inputs, inputs, count);
  const bool has_run = !error && run(f, &call);
  if (has_run) error = fetch_results(f, common->inputs, &call, count);
  pthread_mutex_unlock(&g->staging_mutex);
  free(inputs);
  return error ? fail_on_gpu(g, error, f->status) : has_run;
}

bool run_on_gpu(frame *f, tf2hlo_call *call, void **owners) {
  return f->device->gpu ? run_placed(f, call, owners) : run_from_host(f, call, owners);
}
