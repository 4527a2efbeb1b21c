// How a compiled program is called. Neither Python nor TensorFlow is involved.
#ifndef TF2HLO_RUNTIME_H
#define TF2HLO_RUNTIME_H

#include <stdint.h>

#define TF2HLO_EXPORT __attribute__((visibility("default")))

// A kernel does the tasks in [begin, end). `buffers` holds its operands, then its results.
// `scratch` is aligned to 64 bytes and belongs to the calling thread.
typedef void tf2hlo_kernel(void *const *buffers, const int64_t *sizes, int64_t begin, int64_t end,
                           void *scratch);

// Whether element `i` of a sort's inputs goes before element `j`.
typedef int tf2hlo_comparator(void *const *buffers, int64_t i, int64_t j);

typedef struct tf2hlo_program tf2hlo_program;

// Arguments and results are arrays, counted depth first through tuples. Each list of sizes holds
// the sizes of all its arrays, one array after another.
typedef struct {
  void *const *inputs;
  const int64_t *input_sizes;  // The run checks them against the parameters' shapes.
  // Each is aligned to 64 bytes, never NULL, read-only, and must be passed to tf2hlo_release.
  // An aliased result is written into its argument's memory instead, and its entry is NULL.
  void **outputs;
  int64_t *output_sizes;
  int32_t threads;  // The most. Concurrent calls share them.
  const volatile int32_t *cancelled;  // May be NULL. Loops stop once it is not zero.
  char message[2048];                 // Why the run failed.
} tf2hlo_call;

// Returns 0, or a TensorFlow status code and no outputs. Any number of threads may call at once.
TF2HLO_EXPORT int tf2hlo_run(const tf2hlo_program *program, tf2hlo_call *call);
TF2HLO_EXPORT void tf2hlo_release(void *output);

// Gets a span for each kernel while `level` is above zero. Times are CLOCK_MONOTONIC's nanoseconds.
typedef struct {
  const volatile int *level;
  void (*record)(const char *name, int64_t start, int64_t end);
} tf2hlo_tracer;

// The CPUs that the process may run on, or fewer if its control group has a quota.
TF2HLO_EXPORT int tf2hlo_usable_cpus(void);

#endif
