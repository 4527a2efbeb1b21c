// The device's memory: allocations whose exact extents are known.
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

enum { ALIGNMENT = 256 };

// It lies before the memory.
typedef struct {
  extent extent;
  bool is_reserved;
} header;

static void *allocations;  // A tree of extents.
// These leave out reserved memory.
EXPORT size_t EMULATED(used_bytes), EMULATED(capacity) = (size_t)8 << 30;

// As a float of any width it is a NaN, and as an index it is far out of bounds.
void fill_with_garbage(void *memory, size_t size) {
  uint16_t *halves = memory;
  for (size_t i = 0; i < (size + 1) / 2; i++) halves[i] = 0x7ff7;
}

// An extent includes its end, where an empty array may be.
static int compare(const void *first, const void *second) {
  const extent *a = first, *b = second;
  return a->start + a->size < b->start ? -1 : b->start + b->size < a->start;
}

const extent *allocation_at(const void *address) {
  extent **found = tfind(&(extent){(char *)address, 0}, &allocations, compare);
  return found ? *found : NULL;
}

static int allocate(void **memory, size_t size, bool is_reserved) {
  if (is_capturing())
    return refuse(STREAM_CAPTURE_UNSUPPORTED, "an allocation while making a graph");
  header *h;
  bool fits = size <= EMULATED(capacity) && EMULATED(used_bytes) + size <= EMULATED(capacity);
  if (!(fits || is_reserved) || posix_memalign((void **)&h, ALIGNMENT, ALIGNMENT + size + 1))
    return refuse(OUT_OF_MEMORY, "out of memory");
  *h = (header){{(char *)h + ALIGNMENT, size}, is_reserved};
  if (!tsearch(h, &allocations, compare)) {
    free(h);
    return refuse(OUT_OF_MEMORY, "out of memory");
  }
  fill_with_garbage(*memory = h->extent.start, size);
  if (!is_reserved) EMULATED(used_bytes) += size;
  return 0;
}

EXPORT int EMULATED(allocate)(void **memory, size_t size) {
  lock();
  int error = allocate(memory, size, false);
  unlock();
  return error;
}

// For a framework that has taken its share of the device beforehand.
EXPORT int EMULATED(allocate_reserved)(void **memory, size_t size) {
  lock();
  int error = allocate(memory, size, true);
  unlock();
  return error;
}

static int deallocate(const void *memory) {
  header *h = (header *)allocation_at(memory);
  if (!h || h->extent.start != memory) return refuse(INVALID_VALUE, "%p was not allocated", memory);
  if (!h->is_reserved) EMULATED(used_bytes) -= h->extent.size;
  tdelete(h, &allocations, compare);
  free(h);
  return 0;
}

static int run_free(const void *work) { return deallocate(*(void *const *)work); }

EXPORT int EMULATED(free)(void *memory) {
  lock();
  int error = deallocate(memory);
  unlock();
  return error;
}

// Once the stream has come so far.
EXPORT int EMULATED(free_in_order)(void *memory, void *stream) {
  void **work = malloc(sizeof *work);
  if (!work) return refuse(OUT_OF_MEMORY, "out of memory");
  *work = memory;
  return add_to_stream(stream, run_free, work);
}

// Copies

typedef struct {
  char *to;
  const char *from;
  size_t size;
} copy;

// The host's memory fits anything.
static bool fits(const char *start, const extent *memory, size_t size) {
  return !memory || size <= (size_t)(memory->start + memory->size - start);
}

static int run_copy(const void *work) {
  const copy *c = work;
  const extent *target = allocation_at(c->to), *source = allocation_at(c->from);
  if (!(target || source) || !fits(c->to, target, c->size) || !fits(c->from, source, c->size))
    return refuse(INVALID_VALUE, "a copy of %zu bytes is out of bounds", c->size);
  memcpy(c->to, c->from, c->size);
  return 0;
}

// The host's memory is taken for pinned, so it is read and written as late as the device's.
EXPORT int EMULATED(cuMemcpyAsync)(char *to, const char *from, size_t size, void *stream) {
  copy *work = malloc(sizeof *work);
  if (!work) return refuse(OUT_OF_MEMORY, "out of memory");
  *work = (copy){to, from, size};
  return enqueue(stream, run_copy, work);
}
