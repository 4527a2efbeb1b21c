// What the runtime's files share. executor.py calls these functions too.
#ifndef TF2HLO_INTERNAL_H
#define TF2HLO_INTERNAL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime.h"

#define ALIGNMENT 64

int64_t nanoseconds_now(void);

// Counted memory. The data follows this header at a distance of ALIGNMENT.
typedef struct block {
  _Atomic int64_t references;
  int64_t capacity;
  void *allocation;
} block;

static inline char *data_of(block *b) { return (char *)b + ALIGNMENT; }

block *block_allocate(int64_t bytes);  // With one reference, or NULL.
void block_free(block *b);

// The last small blocks that one run has freed, so that a loop's trips allocate nothing.
#define MOST_SPARE_BLOCKS 8
typedef struct {
  int64_t count;
  block *blocks[MOST_SPARE_BLOCKS];  // Oldest first.
} spare_blocks;

block *spare_take(spare_blocks *, int64_t bytes);  // Or else it allocates.
// For an array that grows. The largest block that is kept may be where it ended in an earlier run.
block *spare_take_largest(spare_blocks *, int64_t bytes);
void spare_keep(spare_blocks *, block *b);
void spare_free_all(spare_blocks *);

// These surround a run, so that concurrent ones share the threads.
void pool_enter(void);
void pool_leave(void);

// Runs every task. False if there is no memory for the scratch.
bool pool_launch(tf2hlo_kernel *kernel, void *const *buffers, const int64_t *sizes, int64_t tasks,
                 int64_t cycles, int64_t scratch_bytes, int most_threads);
// How many threads that takes, where no other call runs.
TF2HLO_EXPORT int tf2hlo_launch_threads(int64_t tasks, int64_t cycles, int most_threads);

// Runs the parts of a fork side by side. Gives the status of one that has failed, or 0.
typedef int part_function(void *run, int64_t part, tf2hlo_call *, int64_t is_on_helper);
int pool_fork(part_function *, void *run, int64_t parts, int most_threads, tf2hlo_call *);

// How many parts run side by side, if this thread runs one of a fork's. Else 1.
int pool_parts_at_once(void);

// A kernel's totals. Parts that run side by side share their time, so all add up to the run's.
typedef struct {
  _Atomic int64_t launches, first_start, nanoseconds, flops, bytes;
} timing;

// One run's. It has 24 bytes.
typedef struct {
  timing *timings;  // May be NULL.
  const char *const *names;
  int64_t spans_left;
} stopwatch;

TF2HLO_EXPORT extern const tf2hlo_tracer *_Atomic tf2hlo_active_tracer;
bool stopwatch_start(stopwatch *, timing *timings, const char *const *names);  // Whether it runs.
// `nested` is the time of other kernels that it has called.
void stopwatch_record(stopwatch *, int64_t kernel, int64_t start, int64_t end, int64_t nested,
                      int64_t flops, int64_t bytes);

// Launches that need nothing of each other wait for the last, whose `left` is 0, and run as one.
// `arguments` has `count` words: the buffers, and then the sizes.
void wave_begin(stopwatch *);  // NULL unless it runs.
bool wave_add(tf2hlo_kernel *kernel, const int64_t *arguments, int64_t buffer_count, int64_t count,
              int64_t tasks, int64_t cycles, int64_t scratch_bytes, int most_threads, int64_t left,
              int64_t number, int64_t flops, int64_t bytes);

// What one run knows of Ctrl-C. It starts as zeros, in 16 bytes.
typedef struct {
  bool is_watching;
  int seen, awaited;  // Interrupts are numbered from 1.
} interrupts;

// Whether there has been one, since the run first asked, that should stop its loop.
bool interrupts_stop(interrupts *);

#endif
