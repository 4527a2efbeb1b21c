#include "device.h"

#include <string.h>

device open_device(TF_OpKernelContext *context, bool is_gpu) {
  return (device){context, is_gpu, is_gpu ? device_of(context) : (device_objects){0}};
}

static bool fail_for_means(TF_Status *status) {
  return fail(status, TF_UNIMPLEMENTED,
              "tensors on this GPU cannot be copied to the CPU: it is not NVIDIA's, and %s",
              tf2hlo_op_unknown_layout);
}

bool prepare_device(device *d, const executable *e, TF_Status *status) {
  if (!d->is_gpu) return true;
  if (!e->is_placed) return d->objects.context || bare_driver() || fail_for_means(status);
  void *stream = compute_stream(d->context, d->objects);
  d->gpu = e->gpu;
  d->stream = is_stream_of(d->gpu, stream) ? stream : NULL;
  return true;
}

void close_device(device *d) {
  if (d->failure) tf.DeleteStatus(d->failure);
}

TF_Tensor *allocate_bytes(const device *d, size_t bytes, bool on_host, TF_Status *status) {
  TF_AllocatorAttributes where = {offsetof(TF_AllocatorAttributes, on_host) + 1, on_host};
  return tf.AllocateTemp(d->context, TF_UINT8, &(int64_t){bytes}, 1, &where, status);
}

// TensorFlow's copy within a device takes a C++ callback, so this one goes through the host.
static void copy_through_host(device *d, void *to, const void *from, size_t bytes,
                              TF_Status *status) {
  TF_Tensor *between = allocate_bytes(d, bytes, true, status);
  if (!between) return;
  copy_as_tensorflow(d->objects, tf.TensorData(between), from, bytes, false, status);
  if (tf.GetCode(status) == TF_OK)
    copy_as_tensorflow(d->objects, to, tf.TensorData(between), bytes, true, status);
  tf.DeleteTensor(between);
}

static void copy_with_driver(const struct gpu *g, void *stream, direction way, void *to,
                             const void *from, size_t bytes, TF_Status *status) {
  int error = g ? copy_on_gpu(g, stream, to, from, bytes, way != WITHIN) : 0;
  if (!g) fail_for_means(status);
  if (error) fail_on_gpu(g, error, status);
}

void copy_bytes(device *d, direction way, void *to, const void *from, size_t bytes) {
  if (!bytes || d->failure) return;
  if (!d->is_gpu) return (void)memcpy(to, from, bytes);
  TF_Status *status = tf.NewStatus();
  if (d->gpu || !d->objects.context)
    copy_with_driver(d->gpu ? d->gpu : bare_driver(), d->stream, way, to, from, bytes, status);
  else if (way == WITHIN)
    copy_through_host(d, to, from, bytes, status);
  else
    copy_as_tensorflow(d->objects, to, from, bytes, way == UPLOAD, status);
  if (tf.GetCode(status) == TF_OK)
    tf.DeleteStatus(status);
  else
    d->failure = status;
}

bool copies_succeeded(const device *d, TF_Status *status) {
  if (d->failure) tf.SetStatus(status, tf.GetCode(d->failure), tf.Message(d->failure));
  return !d->failure;
}
