// Blocks of memory. Large ones are kept for reuse, since fresh pages cost more than most kernels.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "internal.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define LARGE INT64_MAX  // Reuse would hide stale pointers.
#define SMALL 0
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define LARGE (64 << 10)
#define SMALL LARGE
#endif
#define HUGE_PAGE (2 << 20)
#define WORTH_ASKING ((int64_t)256 << 20)
#define SHELVES 32
#define MOST_KEPT 64  // On one shelf.
#define MOST_KEPT_BYTES ((int64_t)512 << 20)

// Each thread keeps blocks on one shelf, and turns to the others only when that has none to fit.
typedef struct {
  _Alignas(ALIGNMENT) pthread_mutex_t lock;
  _Atomic int count;
  block *blocks[MOST_KEPT];  // Oldest first.
} shelf;

static shelf shelves[SHELVES];  // A mutex starts as zeros.
static _Atomic int64_t kept_bytes;

static void hold_all(void) {
  for (int i = 0; i < SHELVES; i++) pthread_mutex_lock(&shelves[i].lock);
}

static void let_all_go(void) {
  for (int i = 0; i < SHELVES; i++) pthread_mutex_unlock(&shelves[i].lock);
}

__attribute__((constructor)) static void start(void) {
  pthread_atfork(hold_all, let_all_go, let_all_go);
}

// The calling thread's own, or one so many after it.
static shelf *shelf_after(int distance) {
  static _Atomic unsigned threads;
  static _Thread_local unsigned own;
  if (!own) own = ++threads;
  return &shelves[(own + distance) % SHELVES];
}

// The number in the first line of a file that has this format.
static long long number_in(const char *path, const char *format, long long otherwise) {
  FILE *file = fopen(path, "re");
  char line[128];
  while (file && fgets(line, sizeof line, file) && sscanf(line, format, &otherwise) != 1) continue;
  if (file) fclose(file);
  return otherwise;
}

// The system may promise more than it has, and then end the process when it is touched.
static bool system_has(int64_t bytes) {
  if (bytes < WORTH_ASKING) return true;
  int64_t kilobytes = number_in("/proc/meminfo", "MemAvailable: %lld", INT64_MAX >> 12) +
                      number_in("/proc/meminfo", "SwapFree: %lld", 0);
  int64_t container_bytes = number_in("/sys/fs/cgroup/memory.max", "%lld", INT64_MAX);
  return bytes >> 10 < kilobytes && bytes < container_bytes;
}

static char *fresh(int64_t bytes) {
  return system_has(bytes) ? malloc(bytes + 3 * ALIGNMENT) : NULL;
}

static block *take(shelf *s, int index) {
  block *b = s->blocks[index];
  kept_bytes -= b->capacity;
  const int count = --s->count;
  for (; index < count; index++) s->blocks[index] = s->blocks[index + 1];
  return b;
}

// These give the place of a block for so many bytes, or -1.
typedef int chooser(const shelf *, int64_t bytes);

static int newest_fitting(const shelf *s, int64_t bytes) {
  int i = s->count - 1;
  while (i >= 0 && (s->blocks[i]->capacity < bytes || s->blocks[i]->capacity / 2 > bytes)) i--;
  return i;
}

static int largest_fitting(const shelf *s, int64_t bytes) {
  int largest = -1;
  for (int i = 0; i < s->count; i++)
    if (s->blocks[i]->capacity >= bytes) bytes = s->blocks[largest = i]->capacity;
  return largest;
}

static int oldest(const shelf *s, int64_t bytes) { return s->count ? 0 : -1; }

static block *take_kept(chooser *choose, int64_t bytes) {
  block *found = NULL;
  for (int distance = 0; distance < SHELVES && !found; distance++) {
    shelf *s = shelf_after(distance);
    if (!s->count) continue;
    pthread_mutex_lock(&s->lock);
    const int index = choose(s, bytes);
    if (index >= 0) found = take(s, index);
    pthread_mutex_unlock(&s->lock);
  }
  return found;
}

static bool drop_oldest(void) {
  block *b = take_kept(oldest, 0);
  if (b) free(b->allocation);
  return b;
}

static block *reuse(int64_t bytes) {
  block *found = take_kept(newest_fitting, bytes);
  // When sizes have moved on, the old blocks go rather than pile up.
  if (!found && shelf_after(0)->count > MOST_KEPT / 2) drop_oldest();
  return found;
}

block *block_allocate(int64_t bytes) {
  if (bytes < 0) return NULL;
  block *b = bytes >= LARGE ? reuse(bytes) : NULL;
  if (!b) {
    char *allocation = fresh(bytes);
    if (!allocation) {
      while (drop_oldest()) continue;
      if (!(allocation = fresh(bytes))) return NULL;
    }
    b = (block *)(allocation + -(uintptr_t)allocation % ALIGNMENT);
    b->allocation = allocation;
    b->capacity = bytes;
    ASAN_POISON_MEMORY_REGION(data_of(b) + bytes, ALIGNMENT);
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * HUGE_PAGE) {
      int64_t skipped = -(uintptr_t)allocation % HUGE_PAGE;
      madvise(allocation + skipped, (bytes - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    }
#endif
  }
  atomic_store_explicit(&b->references, 1, memory_order_relaxed);
  return b;
}

void block_free(block *b) {
  if (b->capacity < LARGE || b->capacity > MOST_KEPT_BYTES) {
    free(b->allocation);
    return;
  }
  while (kept_bytes + b->capacity > MOST_KEPT_BYTES && drop_oldest()) continue;
  shelf *s = shelf_after(0);
  pthread_mutex_lock(&s->lock);
  if (s->count == MOST_KEPT) free(take(s, 0)->allocation);
  kept_bytes += b->capacity;
  s->blocks[s->count++] = b;
  pthread_mutex_unlock(&s->lock);
}

static block *remove_spare(spare_blocks *spares, int64_t index) {
  block *b = spares->blocks[index];
  for (spares->count--; index < spares->count; index++)
    spares->blocks[index] = spares->blocks[index + 1];
  return b;
}

block *spare_take(spare_blocks *spares, int64_t bytes) {
  for (int64_t i = spares->count - 1; i >= 0; i--)
    if (spares->blocks[i]->capacity == bytes) {
      block *b = remove_spare(spares, i);
      atomic_store_explicit(&b->references, 1, memory_order_relaxed);
      return b;
    }
  return block_allocate(bytes);
}

block *spare_take_largest(spare_blocks *spares, int64_t bytes) {
  if (bytes < LARGE) return spare_take(spares, bytes);
  block *b = take_kept(largest_fitting, bytes);
  if (!b) return block_allocate(bytes);
  atomic_store_explicit(&b->references, 1, memory_order_relaxed);
  return b;
}

void spare_keep(spare_blocks *spares, block *b) {
  if (b->capacity >= SMALL) return block_free(b);
  if (spares->count == MOST_SPARE_BLOCKS) block_free(remove_spare(spares, 0));
  spares->blocks[spares->count++] = b;
}

void spare_free_all(spare_blocks *spares) {
  while (spares->count) block_free(spares->blocks[--spares->count]);
}

void tf2hlo_release(void *output) {
  block *b = (block *)((char *)output - ALIGNMENT);
  if (atomic_fetch_sub(&b->references, 1) == 1) block_free(b);
}
