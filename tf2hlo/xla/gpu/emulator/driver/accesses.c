// Checks each access that a kernel makes: its bounds, its alignment, and races.
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

static _Alignas(128) char shared[MOST_SHARED_BYTES];
static uint64_t blocks_begun;
static const launch *current;
static extent reachable[MOST_ARGUMENTS];  // The arrays that the kernel is given.
static int reachable_count;

static bool holds(const extent *e, const char *address) {
  return (uintptr_t)address - (uintptr_t)e->start <= e->size;
}

static const extent *find_reachable(const char *address) {
  for (int i = 0; i < reachable_count; i++)
    if (holds(&reachable[i], address)) return &reachable[i];
  return NULL;
}

static int later_end_first(const void *first, const void *second) {
  const extent *a = first, *b = second;
  return (a->start + a->size < b->start + b->size) - (a->start + a->size > b->start + b->size);
}

void begin_launch(const launch *l) {
  current = l;
  reachable_count = 0;
  for (int i = 0; i < l->kernel->buffer_count; i++) {
    char *start = (char *)l->arguments[i];
    const extent *memory = allocation_at(start);
    if (!memory) continue;
    size_t room = memory->start + memory->size - start;
    size_t length = l->has_lengths ? l->arguments[l->kernel->argument_count + i] : room;
    if (length > room)
      fault(ILLEGAL_ADDRESS, "gets an array of %zu bytes with room for %zu", length, room);
    reachable[reachable_count++] = (extent){start, length};
  }
  // An address where two arrays meet belongs to the second.
  qsort(reachable, reachable_count, sizeof *reachable, later_end_first);
  pass_launch();
}

void begin_block(void) {
  fill_with_garbage(shared, current->shared_bytes);
  pass_block();
  blocks_begun++;
}

EXPORT void *EMULATED(shared)(void) { return shared; }

static void check_bounds(const char *place, const char *start, ptrdiff_t length, int size,
                         access_kind kind, const char *what) {
  ptrdiff_t offset = (uintptr_t)place - (uintptr_t)start;
  if (offset < 0 || offset > length - size)
    fault(ILLEGAL_ADDRESS, "%s %d bytes out of bounds, at offset %td of %td bytes of %s",
          VERBS[kind], size, offset, length, what);
}

EXPORT void EMULATED(check_array)(char *place, char *start, int size, access_kind kind,
                                  int length) {
  check_bounds(place, start, length, size, kind, "an array of its own");
}

static bool is_private(const char *place, access_kind kind) {
  for (const extent *table = current->kernel->tables; table->start; table++)
    if (kind == READ && holds(table, place)) return true;
  return place >= (char *)__builtin_frame_address(0) && place < stack_top;
}

// `place` was computed from `origin`.
EXPORT void EMULATED(check)(char *place, char *origin, int size, access_kind kind, int alignment) {
  const extent *memory;
  bool is_shared = holds(&(extent){shared, sizeof shared}, origin);
  if (is_shared) {
    check_bounds(place, shared, current->shared_bytes, size, kind, "shared memory");
    check_shared_races(place - shared, size, kind);
  } else if ((memory = find_reachable(origin))) {
    check_bounds(place, origin, memory->start + memory->size - origin, size, kind, "global memory");
    check_global_races(place, size, kind);
  } else if (!is_private(place, kind)) {
    fault(ILLEGAL_ADDRESS, "%s %d bytes out of bounds, at %p, where it has no memory", VERBS[kind],
          size, (void *)place);
  }
  if ((uintptr_t)place & (alignment - 1))
    fault(MISALIGNED_ADDRESS, "%s %d bytes of %s memory at a misaligned address, %p", VERBS[kind],
          size, is_shared ? "shared" : "global", (void *)place);
}

void check_matrix_row(const char *row) { EMULATED(check)((char *)row, shared, 16, READ, 16); }

// Asynchronous copies arrive as late as they may.

enum { MOST_COPIES = 256 };

typedef struct {
  char *to, bytes[16];
  int size;
  uint64_t group;
} copy;

typedef struct {
  uint64_t block;  // The `blocks_begun` that the rest belongs to.
  uint64_t groups;
  int count;
  copy copies[MOST_COPIES];
} unfinished_copies;

static unfinished_copies pending[MOST_THREADS];

static unfinished_copies *own_copies(void) {
  unfinished_copies *own = &pending[running_thread];
  if (own->block != blocks_begun) own->block = blocks_begun, own->count = 0;
  return own;
}

EXPORT void EMULATED(copy)(char *to, char *from, int size, int is_wanted) {
  unfinished_copies *own = own_copies();
  if (!holds(&(extent){shared, sizeof shared}, to) || (is_wanted && !find_reachable(from)))
    fault(ILLEGAL_ADDRESS, "copies out of bounds, or not from global to shared memory");
  EMULATED(check)(to, shared, size, WRITE, size);
  if (is_wanted) EMULATED(check)(from, from, size, READ, size);
  if (own->count == MOST_COPIES) fault(LAUNCH_FAILED, "never waits for %d copies", MOST_COPIES);
  copy *started = &own->copies[own->count++];
  *started = (copy){.to = to, .size = size, .group = own->groups};
  if (is_wanted) memcpy(started->bytes, from, size);
  fill_with_garbage(to, size);
}

EXPORT void EMULATED(commit)(void) { own_copies()->groups++; }

EXPORT void EMULATED(await)(int unfinished) {
  unfinished_copies *own = own_copies();
  int arrived = 0;
  for (copy *c = own->copies; arrived < own->count && c->group + unfinished < own->groups; c++) {
    check_shared_races(c->to - shared, c->size, WRITE);
    memcpy(c->to, c->bytes, c->size);
    arrived++;
  }
  memmove(own->copies, own->copies + arrived, (own->count -= arrived) * sizeof(copy));
}
