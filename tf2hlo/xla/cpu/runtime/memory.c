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
#define MOST_KEPT 64
#define MOST_KEPT_BYTES ((int64_t)512 << 20)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *kept[MOST_KEPT];  // Oldest first.
static int kept_count;
static int64_t kept_bytes;

static void hold(void) { pthread_mutex_lock(&lock); }
static void let_go(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void start(void) { pthread_atfork(hold, let_go, let_go); }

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

static block *take(int index) {
  block *b = kept[index];
  kept_bytes -= b->capacity;
  for (kept_count--; index < kept_count; index++) kept[index] = kept[index + 1];
  return b;
}

static block *reuse(int64_t bytes) {
  block *found = NULL;
  hold();
  for (int i = kept_count - 1; i >= 0 && !found; i--)
    if (kept[i]->capacity >= bytes && kept[i]->capacity / 2 <= bytes) found = take(i);
  // When sizes have moved on, the old blocks go rather than pile up.
  if (!found && kept_count > MOST_KEPT / 2) free(take(0)->allocation);
  let_go();
  return found;
}

static void drop_kept(void) {
  hold();
  while (kept_count) free(take(0)->allocation);
  let_go();
}

block *block_allocate(int64_t bytes) {
  if (bytes < 0) return NULL;
  block *b = bytes >= LARGE ? reuse(bytes) : NULL;
  if (!b) {
    char *allocation = fresh(bytes);
    if (!allocation) {
      drop_kept();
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
  hold();
  while (kept_count == MOST_KEPT || kept_bytes + b->capacity > MOST_KEPT_BYTES)
    free(take(0)->allocation);
  kept[kept_count++] = b;
  kept_bytes += b->capacity;
  let_go();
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
  int largest = 0;
  hold();
  for (int i = 1; i < kept_count; i++)
    if (kept[i]->capacity > kept[largest]->capacity) largest = i;
  block *b = kept_count && kept[largest]->capacity >= bytes ? take(largest) : NULL;
  let_go();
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
