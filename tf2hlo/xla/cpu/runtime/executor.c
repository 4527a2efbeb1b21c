// Runs a program's steps: size arithmetic, allocation, launches, checks and jumps.
// steps.py writes them, and says what each one's operands are.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

enum { CANCELLED = 1, RESOURCE_EXHAUSTED = 8 };
enum { WORTH_THREADS = 12000 };  // In cycles. Less is done before a helper could start.

typedef enum {
  STOP, ADD, MULTIPLY, FLOORDIV, MIN, MAX, BROADCAST, READ, REQUIRE, JUMP, JUMP_UNLESS, ALLOCATE,
  RELEASE, SHARE, MOVE, OWN, COPY, LAUNCH, OUTPUT, OUTPUT_SIZE
} step;

typedef struct {
  int64_t launches, first_start, nanoseconds, flops, bytes;
} timing;

struct tf2hlo_program {
  const int64_t *steps;
  const int64_t *registers;  // Their first values. The arguments' sizes replace the first few.
  void *const *constants;    // They fill the first slots, and the arguments the next.
  tf2hlo_kernel *const *kernels;
  const char *const *texts;
  timing *volatile timings;  // If not NULL, each launch adds to its kernel's entry.
  int64_t register_count, slot_count, constant_count, input_count, input_size_count, output_count;
  int64_t widest_launch;
};

// Memory without an owner is someone else's: it is never freed or reused.
typedef struct {
  char *data;
  block *owner;
} slot;

// No other thread sees a block before the run ends.
static int64_t count(block *b, int change) {
  int64_t references = atomic_load_explicit(&b->references, memory_order_relaxed) + change;
  atomic_store_explicit(&b->references, references, memory_order_relaxed);
  return references;
}

static void release(slot *s) {
  if (s->owner && !count(s->owner, -1)) block_free(s->owner);
  s->owner = NULL;
}

// Moves a slot to a new block, with the first bytes that it held.
static bool reallocate(slot *s, int64_t kept, int64_t capacity) {
  block *b = block_allocate(capacity);
  if (!b) return false;
  if (kept > 0) memcpy(data_of(b), s->data, kept);
  release(s);
  *s = (slot){data_of(b), b};
  return true;
}

// A block that outgrows its room doubles, so that appending takes constant time on average.
static bool own(slot *s, int64_t kept, int64_t bytes) {
  if (!s->owner || count(s->owner, 0) > 1) return reallocate(s, kept, bytes);
  if (s->owner->capacity >= bytes) return true;
  return (2 * kept > bytes && reallocate(s, kept, 2 * kept)) || reallocate(s, kept, bytes);
}

// Sizes saturate, so that one too large to hold is also too large to allocate.
static int64_t add(int64_t a, int64_t b) {
  int64_t sum;
  return __builtin_add_overflow(a, b, &sum) ? (a < 0 ? -INT64_MAX : INT64_MAX) : sum;
}

static int64_t multiply(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, b, &product) ? ((a ^ b) < 0 ? -INT64_MAX : INT64_MAX) : product;
}

static int64_t floordiv(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return multiply(a, b);
  return a / b - (a % b != 0 && (a ^ b) < 0);
}

static void describe(const tf2hlo_program *p, const int64_t *pieces, int64_t count,
                     const int64_t *r, tf2hlo_call *call) {
  size_t used = 0, room = sizeof call->message;
  for (; count-- && used < room; pieces += 2) {
    char *end = call->message + used;
    if (pieces[0] == 's') {
      used += snprintf(end, room - used, "%s", p->texts[pieces[1]]);
    } else if (pieces[0] == 'd') {
      used += snprintf(end, room - used, "%" PRId64, r[pieces[1]]);
    } else {
      double value;
      memcpy(&value, &r[pieces[1]], sizeof value);
      used += snprintf(end, room - used, "%g", value);
    }
  }
}

static int out_of_memory(const tf2hlo_program *p, int64_t text, int64_t bytes, tf2hlo_call *call) {
  snprintf(call->message, sizeof call->message, "%scannot allocate %" PRId64 " bytes%s",
           p->texts[text], bytes, p->texts[text + 1]);
  return RESOURCE_EXHAUSTED;
}

static void record(timing *t, int64_t start, int64_t flops, int64_t bytes) {
  t->nanoseconds += nanoseconds_now() - start;
  if (!t->launches++) t->first_start = start;
  t->flops = add(t->flops, flops);
  t->bytes = add(t->bytes, bytes);
}

static int execute(const tf2hlo_program *p, tf2hlo_call *call, int64_t *r, slot *s, void **buffers,
                   int64_t *sizes) {
  interrupts watch = {0};  // Only a run that loops watches for them.
  for (const int64_t *at = p->steps, *next;; at = next) {
    const int64_t *o = at + 2;  // A step is its kind, its count of operands, and the operands.
    next = o + at[1];
    switch ((step)at[0]) {
      case STOP: return 0;
      case ADD: r[o[0]] = add(r[o[1]], r[o[2]]); break;
      case MULTIPLY: r[o[0]] = multiply(r[o[1]], r[o[2]]); break;
      case FLOORDIV: r[o[0]] = floordiv(r[o[1]], r[o[2]]); break;
      case MIN: r[o[0]] = r[o[1]] < r[o[2]] ? r[o[1]] : r[o[2]]; break;
      case MAX: r[o[0]] = r[o[1]] > r[o[2]] ? r[o[1]] : r[o[2]]; break;
      case BROADCAST: r[o[0]] = r[o[1]] == 1 ? r[o[2]] : r[o[1]]; break;
      case READ: {
        const void *data = s[o[1]].data + o[2];
        if (o[3] == 8) memcpy(&r[o[0]], data, 8);
        else r[o[0]] = o[3] == 4 ? *(const int32_t *)data : *(const uint8_t *)data != 0;
        break;
      }
      case REQUIRE:
        if (r[o[0]] >= r[o[1]]) break;
        describe(p, o + 3, (at[1] - 3) / 2, r, call);
        return o[2];
      case JUMP:
        next = p->steps + o[0];
        if (next > at) break;
        if (!interrupts_stop(&watch) && !(call->cancelled && *call->cancelled)) break;
        strcpy(call->message, "the run was cancelled");
        return CANCELLED;
      case JUMP_UNLESS:
        if (r[o[1]] != o[2]) next = p->steps + o[0];
        break;
      case ALLOCATE:
        if (!reallocate(&s[o[0]], 0, r[o[1]])) return out_of_memory(p, o[2], r[o[1]], call);
        break;
      case RELEASE: release(&s[o[0]]); break;
      case SHARE:
        s[o[0]] = (slot){s[o[1]].data + o[2], s[o[1]].owner};
        if (s[o[0]].owner) count(s[o[0]].owner, 1);
        break;
      case MOVE:
        s[o[0]] = s[o[1]];
        s[o[1]].owner = NULL;
        break;
      case OWN:
        if (!own(&s[o[0]], r[o[1]], r[o[2]])) return out_of_memory(p, o[3], r[o[2]], call);
        break;
      case COPY: memmove(s[o[0]].data, s[o[1]].data + o[2], r[o[3]]); break;
      case LAUNCH: {
        launch work = {p->kernels[o[0]], buffers, sizes, r[o[1]], r[o[3]]};
        if (work.tasks <= 0) break;
        const int64_t *given = o + 8;
        for (int64_t i = 0; i < o[7]; i++, given += 2) buffers[i] = s[given[0]].data + given[1];
        for (int64_t i = 0; given + i < next; i++) sizes[i] = r[given[i]];
        timing *timings = p->timings;
        int64_t start = timings ? nanoseconds_now() : 0;
        if (!pool_launch(&work, r[o[2]] < WORTH_THREADS ? 1 : call->threads))
          return out_of_memory(p, o[6], work.scratch_bytes, call);
        if (timings) record(&timings[o[0]], start, r[o[4]], r[o[5]]);
        break;
      }
      case OUTPUT:
        if (!s[o[1]].owner && !reallocate(&s[o[1]], r[o[2]], r[o[2]]))
          return out_of_memory(p, o[3], r[o[2]], call);
        call->outputs[o[0]] = s[o[1]].data;
        s[o[1]].owner = NULL;
        break;
      case OUTPUT_SIZE: call->output_sizes[o[0]] = r[o[1]]; break;
    }
  }
}

int tf2hlo_run(const tf2hlo_program *p, tf2hlo_call *call) {
  static char nothing[ALIGNMENT];  // An empty argument may have no memory at all.
  for (int64_t i = 0; i < p->output_count; i++) call->outputs[i] = NULL;
  slot *slots = calloc(2 * p->slot_count + p->register_count + 2 * p->widest_launch, 8);
  if (!slots) {
    strcpy(call->message, "cannot allocate memory for the run");
    return RESOURCE_EXHAUSTED;
  }
  int64_t *registers = (int64_t *)(slots + p->slot_count), *sizes = registers + p->register_count;
  memcpy(registers, p->registers, 8 * p->register_count);
  for (int64_t i = 0; i < p->input_size_count; i++) registers[i] = call->input_sizes[i];
  for (int64_t i = 0; i < p->constant_count; i++) slots[i].data = p->constants[i];
  for (int64_t i = 0; i < p->input_count; i++)
    slots[p->constant_count + i].data = call->inputs[i] ? call->inputs[i] : nothing;
  int status = execute(p, call, registers, slots, (void **)(sizes + p->widest_launch), sizes);
  for (int64_t i = 0; i < p->slot_count; i++) release(&slots[i]);
  for (int64_t i = 0; status && i < p->output_count; i++) {
    if (call->outputs[i]) tf2hlo_release(call->outputs[i]);
    call->outputs[i] = NULL;
  }
  free(slots);
  return status;
}
