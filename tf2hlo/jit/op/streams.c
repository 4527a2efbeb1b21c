#define _GNU_SOURCE
#include "streams.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "arguments.h"

typedef struct stream {
  struct stream *next;
  int64_t number, bytes;
  _Alignas(64) char state[];
} stream;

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

void *find_state(streams *s, const state_spec *spec, const char *unseeded, TF_Status *status) {
  for (stream *old = s->first; old; old = old->next)
    if (old->number == spec->number && old->bytes == spec->bytes) return old->state;
  stream *added = aligned_alloc(64, sizeof *added + ((spec->bytes + 63) & ~63));
  if (!added) return fail(status, TF_RESOURCE_EXHAUSTED, "out of memory"), NULL;
  if (!start(added->state, spec, unseeded, status)) return free(added), NULL;
  added->next = s->first, added->number = spec->number, added->bytes = spec->bytes;
  return (s->first = added)->state;
}
