// The op's own calls of CUDA's driver. Each gives 0 or a CUDA error.
#ifndef TF2HLO_DRIVER_H
#define TF2HLO_DRIVER_H

#include <pthread.h>

#include "table.h"
#include "tensorflow.h"

enum { CUDA_NO_MEMORY = 2 };

// tf2hlo/jit/runtime/gpu.py mirrors this, and fills it in from the device's queue.
struct gpu {
  pthread_mutex_t *queue_mutex;
  void *context;
  int (*push_context)(void *), (*pop_context)(void **), (*synchronize)(void);
  int (*await_stream)(void *), (*context_of)(void *stream, void **context);
  int (*copy)(void *to, const void *from, size_t bytes, void *stream);
  int (*error_text)(int error, const char **text);
  int (*allocate)(char **memory, size_t bytes), (*free)(char *memory);

  // These start as zeros.
  pthread_mutex_t staging_mutex;
  char *staging;  // The device's copy of the arguments of a node that is on the host.
  size_t staging_bytes;
};

// The driver that TensorFlow has loaded, in the context that TensorFlow has made current, or NULL.
// It serves only `copy_on_gpu` without a stream.
struct gpu *bare_driver(void);
TF2HLO_EXPORT extern struct gpu tf2hlo_op_bare_driver;

// Between these, the context is current and no run enqueues. The second gives `error`.
void enter_gpu(const struct gpu *);
int leave_gpu(const struct gpu *, int error);

bool is_stream_of(const struct gpu *, void *stream);
int await_device(const struct gpu *);
int await_device_inside(const struct gpu *);  // For one who has entered, as a run has.
// In the order of the stream. With none, it waits for the whole device before and after.
int copy_on_gpu(const struct gpu *, void *stream, void *to, const void *from, size_t bytes,
                bool must_finish);
// Sets the status and returns false.
bool fail_on_gpu(const struct gpu *, int error, TF_Status *);

#endif
