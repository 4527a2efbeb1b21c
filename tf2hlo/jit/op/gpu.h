// Runs a GPU program on the op's tensors, whether they are on the host or on the device.
#ifndef TF2HLO_GPU_H
#define TF2HLO_GPU_H

#include <pthread.h>

#include "arguments.h"

// tf2hlo/jit/runtime/gpu.py mirrors this, and fills it in from the device's queue.
struct gpu {
  pthread_mutex_t *queue_mutex;
  void *context;
  int (*push_context)(void *), (*pop_context)(void **), (*synchronize)(void);
  int (*copy)(void *to, const void *from, size_t bytes);
  int (*error_text)(int error, const char **text);
  int (*allocate)(char **memory, size_t bytes), (*free)(char *memory);

  // These start as zeros.
  _Atomic(struct loan *) returned_loans;
  pthread_mutex_t staging_mutex;
  char *staging;  // The device's copy of arguments that are on the host.
  size_t staging_bytes;
};

// Has finished when it returns. Gives 0 or a CUDA error.
int copy_on_gpu(struct gpu *, void *to, const void *from, size_t bytes);
// Sets the status and returns false.
bool fail_on_gpu(frame *, int error);

// Sets the status, or else the call's outputs, and for each an entry of `owners`.
bool run_on_gpu(frame *, tf2hlo_call *, void **owners);
void release_gpu_output(void *data, size_t bytes, void *owner);

#endif
