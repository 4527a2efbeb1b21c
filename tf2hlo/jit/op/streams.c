#define _GNU_SOURCE
#include "streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "internals.h"

struct stream {
  struct stream *next;
  int64_t number, bytes;
  struct {  // While there is a tensor, `state` is stale.
    TF_Tensor *tensor;
    int number;
    const struct gpu *gpu;
    void *stream;
  } on_gpu;
  _Alignas(64) char state[];
};

static pthread_mutex_t families_mutex = PTHREAD_MUTEX_INITIALIZER;  // Also guards `users`.
static streams *families;

streams *join_streams(int64_t family) {
  pthread_mutex_lock(&families_mutex);
  streams *s = family ? families : NULL;
  while (s && s->family != family) s = s->next;
  if (!s && (s = calloc(1, sizeof *s))) {
    pthread_mutex_init(&s->mutex, NULL);
    if (family) s->family = family, s->next = families, families = s;
  }
  if (s) s->users++;
  pthread_mutex_unlock(&families_mutex);
  return s;
}

streams *share_streams(streams *shared) {
  pthread_mutex_lock(&families_mutex);
  shared->users++;
  pthread_mutex_unlock(&families_mutex);
  return shared;
}

void leave_streams(streams *left) {
  if (!left) return;
  pthread_mutex_lock(&families_mutex);
  const bool is_last = !--left->users;
  streams **link = &families;
  while (is_last && left->family && *link != left) link = &(*link)->next;
  if (is_last && left->family) *link = left->next;
  pthread_mutex_unlock(&families_mutex);
  if (!is_last) return;
  for (stream *next; left->first; left->first = next) {
    next = left->first->next;
    if (left->first->on_gpu.tensor) tf.DeleteTensor(left->first->on_gpu.tensor);
    free(left->first);
  }
  pthread_mutex_destroy(&left->mutex);
  free(left);
}

static bool start(char *state, const state_spec *spec, const char *unseeded, TF_Status *status) {
  if (spec->initial) return memcpy(state, spec->initial, spec->bytes), true;
  if (determinism_is_required())  // TensorFlow too asks only when it makes a kernel.
    return fail(status, TF_INVALID_ARGUMENT,
                "When determinism is enabled, random ops must have a seed specified, and the "
                "node '%s' has none; call tf.random.set_seed", unseeded);
  for (int64_t done = 0; done < spec->bytes; done += 256)
    if (getentropy(state + done, spec->bytes - done < 256 ? spec->bytes - done : 256))
      return fail(status, TF_INTERNAL, "the system gives no random bits");
  return true;
}

stream *find_stream(streams *s, const state_spec *spec, const char *unseeded, TF_Status *status) {
  for (stream *old = s->first; old; old = old->next)
    if (old->number == spec->number && old->bytes == spec->bytes) return old;
  stream *added = aligned_alloc(64, sizeof *added + ((spec->bytes + 63) & ~63));
  if (!added) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory"), NULL;
  if (!start(added->state, spec, unseeded, status)) return free(added), NULL;
  added->next = s->first, added->number = spec->number, added->bytes = spec->bytes;
  added->on_gpu.tensor = NULL;
  return s->first = added;
}

static bool bring_home(stream *s, TF_Status *status) {
  const void *state = tf.TensorData(s->on_gpu.tensor);
  int error = copy_on_gpu(s->on_gpu.gpu, s->on_gpu.stream, s->state, state, s->bytes, true);
  if (error) return fail_on_gpu(s->on_gpu.gpu, error, status);
  tf.DeleteTensor(s->on_gpu.tensor);
  s->on_gpu.tensor = NULL;
  return true;
}

void *state_for(stream *s, device *d, TF_Status *status) {
  const int number = d->gpu ? tf.GetDeviceId(d->context) : -1;
  if (s->on_gpu.tensor && s->on_gpu.number != number && !bring_home(s, status)) return NULL;
  if (!d->gpu || !s->bytes) return s->state;
  if (!s->on_gpu.tensor) {
    TF_Tensor *tensor = allocate_bytes(d, s->bytes, false, status);
    if (!tensor) return NULL;
    copy_bytes(d, UPLOAD, tf.TensorData(tensor), s->state, s->bytes);
    if (!copies_succeeded(d, status)) return tf.DeleteTensor(tensor), NULL;
    s->on_gpu.tensor = tensor;
  }
  s->on_gpu.number = number, s->on_gpu.gpu = d->gpu, s->on_gpu.stream = d->stream;
  return tf.TensorData(s->on_gpu.tensor);
}
