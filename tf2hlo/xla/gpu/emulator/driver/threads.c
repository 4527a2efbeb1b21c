// Runs a launch, one block after another. A thread that may wait for others has its own stack.
#undef _FORTIFY_SOURCE  // It forbids a jump to another stack. swapcontext would be a system call.
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "emulator.h"

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16, CACHE_LINE = 64 };

typedef enum { FINISHED, BARRIER, SHUFFLE, BALLOT, TILES, ROWS, UNSTARTED } state;

typedef struct {
  state state;
  int site;  // Which of the kernel's calls it waits in.
  uint32_t offered, choice, received;
  fragments *fragments;
  const uint16_t *row;
  uint16_t (*words)[2];
  char *stack_top;
  jmp_buf resume, start;
} thread;

static const char *const PLACES[] = {"the end",  "a barrier", "a shuffle",
                                     "a ballot", "an mma",    "an ldmatrix"};
static thread threads[MOST_THREADS];
static jmp_buf scheduler, abandon;
static const launch *current;
static int running_block, failure;
int running_thread;
char *stack_top;

void fault(int error, const char *format, ...) {
  char cause[512];
  va_list values;
  va_start(values, format);
  vsnprintf(cause, sizeof cause, format, values);
  va_end(values);
  failure = refuse(error, "thread %d of block %d of kernel %s %s", running_thread, running_block,
                   current->kernel->name, cause);
  _longjmp(abandon, 1);
}

// What a thread calls

EXPORT int EMULATED(thread)(void) { return running_thread; }
EXPORT int EMULATED(block)(void) { return running_block; }

static uint32_t meet(state state, int site, uint32_t offered, uint32_t choice) {
  thread *self = &threads[running_thread];
  self->state = state, self->site = site, self->offered = offered, self->choice = choice;
  if (!_setjmp(self->resume)) _longjmp(scheduler, 1);
  return threads[running_thread].received;
}

EXPORT void EMULATED(barrier)(int site) { meet(BARRIER, site, 0, 0); }
EXPORT uint32_t EMULATED(vote)(int site, uint32_t holds) { return meet(BALLOT, site, holds, 0); }

EXPORT uint32_t EMULATED(block_vote)(int site, uint32_t holds) {
  return meet(BARRIER, site, holds, 0);
}

EXPORT uint32_t EMULATED(shuffle)(int site, uint32_t x, uint32_t lane) {
  return meet(SHUFFLE, site, x, lane % WARP);
}

EXPORT void EMULATED(tiles)(int site, fragments *own, factor_type type) {
  threads[running_thread].fragments = own;
  meet(TILES, site, 0, type);
}

EXPORT void EMULATED(rows)(int site, const uint16_t *row, uint16_t words[4][2], int transposed) {
  check_matrix_row((const char *)row);
  threads[running_thread].row = row, threads[running_thread].words = words;
  meet(ROWS, site, 0, transposed);
}

// The scheduler

// This frame stays for good, so each block's thread can start from it.
static void thread_main(void) {
  if (_setjmp(threads[running_thread].start)) current->kernel->entry(current->arguments);
  threads[running_thread].state = FINISHED, threads[running_thread].site = -1;
  _longjmp(scheduler, 1);
}

static void make_stack(thread *t) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (stack == MAP_FAILED) fault(OUT_OF_MEMORY, "has no memory for its stack");
  mprotect(stack, GUARD_BYTES, PROT_NONE);
  ucontext_t context;
  getcontext(&context);
  // Stacks that end at different offsets do not fight over the same lines of the cache.
  size_t size = STACK_BYTES - (t - threads) * 3 * CACHE_LINE;
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
  t->stack_top = stack + size;
  makecontext(&context, thread_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

static void resume(thread *t) {
  bool is_new = t->state == UNSTARTED;
  running_thread = t - threads;
  if (!t->stack_top) make_stack(t);
  stack_top = t->stack_top;
  if (!_setjmp(scheduler)) _longjmp(is_new ? t->start : t->resume, 1);
}

static void require_together(const thread *first, int count) {
  for (const thread *t = first; t < first + count; t++) {
    if (t->site == first->site) continue;
    const thread *waiting = t->state > first->state ? t : first, *other = waiting == t ? first : t;
    running_thread = waiting - threads;
    fault(LAUNCH_FAILED, "waits at %s that only some threads reach: thread %td is at %s%s",
          PLACES[waiting->state], other - threads, PLACES[other->state],
          other->state == waiting->state ? " elsewhere" : "");
  }
}

// Lanes 8m to 8m + 7 point at the rows of matrix m.
static void load_matrices(thread *lanes) {
  for (int i = 0; i < WARP; i++)
    for (int m = 0; m < 4; m++)
      for (int half = 0; half < 2; half++) {
        int row = i / 4, column = i % 4 * 2 + half;
        lanes[i].words[m][half] =
            lanes->choice ? lanes[8 * m + column].row[row] : lanes[8 * m + row].row[column];
      }
}

static void exchange(thread *lanes) {
  if (lanes->state == ROWS) return load_matrices(lanes);
  uint32_t votes = 0;
  fragments *all[WARP];
  for (int i = 0; i < WARP; i++) votes |= (lanes[i].offered & 1) << i, all[i] = lanes[i].fragments;
  if (lanes->state == TILES) return multiply_tiles(all, lanes->choice);
  for (int i = 0; i < WARP; i++)
    lanes[i].received = lanes->state == BALLOT ? votes : lanes[lanes[i].choice].offered;
}

// Until it is at a barrier, or has finished.
static void run_warp(thread *lanes, int count) {
  for (;;) {
    for (int i = count; i--;) resume(lanes + i);
    require_together(lanes, count);
    if (lanes->state <= BARRIER) return;
    if (count < WARP)
      fault(LAUNCH_FAILED, "waits at %s that only some threads reach: its warp has %d",
            PLACES[lanes->state], count);
    exchange(lanes);
  }
}

static void run_block(int count) {
  for (int i = 0; i < count; i++) threads[i].state = UNSTARTED;
  do {
    for (int first = (count - 1) / WARP * WARP; first >= 0; first -= WARP)
      run_warp(threads + first, count - first < WARP ? count - first : WARP);
    require_together(threads, count);
    uint32_t any = 0;
    for (int i = 0; i < count; i++) any |= threads[i].offered;
    for (int i = 0; i < count; i++) threads[i].received = any;
    pass_barrier();
  } while (threads->state == BARRIER);
}

EXPORT bool EMULATED(blocks_ascend);  // For tests that no result depends on their order.

int run_launch(const void *work) {
  if (_setjmp(abandon)) return failure;
  running_block = running_thread = 0;
  begin_launch(current = work);
  const kernel *k = current->kernel;
  stack_top = __builtin_frame_address(0);
  for (int64_t left = current->blocks; left--;) {
    running_block = EMULATED(blocks_ascend) ? current->blocks - 1 - left : left;
    begin_block();
    if (k->synchronises)
      run_block(k->threads);
    else
      for (running_thread = k->threads; running_thread--;) k->entry(current->arguments);
  }
  return 0;
}
