#include "table.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "internals.h"
#include "tensorflow.h"

#define INTERRUPTED "compiling was interrupted"

enum { BUCKETS = 1024 };

compile_hook *_Atomic tf2hlo_op_compile_hook;
_Atomic int tf2hlo_op_hook_users;
const char *tf2hlo_op_missing;
char tf2hlo_op_unknown_layout[512];
static executable *buckets[BUCKETS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

int call_hook(const char *key, const char *stored, size_t length, executable **acquired,
              char *message, size_t capacity) {
  tf2hlo_op_hook_users++;
  compile_hook *hook = tf2hlo_op_compile_hook;
  snprintf(message, capacity, "%s",
           hook     ? INTERRUPTED
           : length ? "no compiler is registered: call "
                      "tf.load_op_library(tf2hlo.op_library_path()) first"
                    : "the compiled function no longer exists");
  const int code =
      hook ? hook(key, stored, length, acquired, message, capacity) : TF_FAILED_PRECONDITION;
  tf2hlo_op_hook_users--;
  // What a hook returns is undefined if Ctrl-C strikes it outside its handler.
  return strcmp(message, INTERRUPTED) || (acquired && *acquired) ? code : TF_INTERNAL;
}

static executable **bucket_of(const char *key) {
  unsigned hash = 0;
  while (*key) hash = hash * 31 + (unsigned char)*key++;
  return &buckets[hash % BUCKETS];
}

void tf2hlo_op_add(executable *added) {
  pthread_mutex_lock(&mutex);
  executable **head = bucket_of(added->key);
  added->next = *head;
  *head = added;
  pthread_mutex_unlock(&mutex);
}

static void unlink_entry(executable *e) {
  executable **link = bucket_of(e->key);
  while (*link && *link != e) link = &(*link)->next;
  if (*link) *link = e->next;
}

bool tf2hlo_op_remove(executable *removed) {
  pthread_mutex_lock(&mutex);
  bool unused = removed->users == 0;
  removed->is_retired = true;
  if (unused) unlink_entry(removed);
  pthread_mutex_unlock(&mutex);
  return unused;
}

int tf2hlo_op_settings(void) { return 1 | tf32_is_allowed() << 1 | determinism_is_required() << 2; }

static bool serves(const executable *e, const char *key) {
  return !strcmp(e->key, key) && (!e->settings || e->settings == tf2hlo_op_settings());
}

executable *tf2hlo_op_acquire(const char *key) {
  pthread_mutex_lock(&mutex);
  executable *found = *bucket_of(key);
  while (found && !serves(found, key)) found = found->next;
  if (found) found->users++;
  pthread_mutex_unlock(&mutex);
  return found;
}

void let_go(executable *acquired) {
  pthread_mutex_lock(&mutex);
  // Python may not look at it again for long, and TensorFlow may need the memory before then.
  if (acquired->is_placed && acquired->is_retired && acquired->users == 1) {
    unlink_entry(acquired);
    pthread_mutex_unlock(&mutex);
    acquired->unload(acquired->program);
    pthread_mutex_lock(&mutex);
  }
  acquired->users--;
  pthread_mutex_unlock(&mutex);
}
