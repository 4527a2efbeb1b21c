#include "table.h"

#include <pthread.h>
#include <string.h>

enum { BUCKETS = 1024 };

compile_hook *_Atomic tf2hlo_op_compile_hook;
_Atomic int tf2hlo_op_hook_users;
const char *tf2hlo_op_missing;
char tf2hlo_op_unknown_layout[512];
static executable *buckets[BUCKETS];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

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

bool tf2hlo_op_remove(executable *removed) {
  pthread_mutex_lock(&mutex);
  bool unused = removed->users == 0;
  if (unused) {
    executable **link = bucket_of(removed->key);
    while (*link && *link != removed) link = &(*link)->next;
    if (*link) *link = removed->next;
  }
  pthread_mutex_unlock(&mutex);
  return unused;
}

executable *tf2hlo_op_acquire(const char *key) {
  pthread_mutex_lock(&mutex);
  executable *found = *bucket_of(key);
  while (found && strcmp(found->key, key)) found = found->next;
  if (found) found->users++;
  pthread_mutex_unlock(&mutex);
  return found;
}

void let_go(executable *acquired) {
  pthread_mutex_lock(&mutex);
  acquired->users--;
  pthread_mutex_unlock(&mutex);
}
