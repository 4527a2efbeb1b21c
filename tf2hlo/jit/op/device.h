// Where a kernel's tensors are, and how bytes get there and back.
#ifndef TF2HLO_DEVICE_H
#define TF2HLO_DEVICE_H

#include "device_internals.h"
#include "driver.h"

typedef struct {
  TF_OpKernelContext *context;
  bool is_gpu;
  device_objects objects;
  // Only for a program that works on this GPU's tensors.
  struct gpu *gpu;
  void *stream;  // TensorFlow's. If it is not known, each hand-over waits for the whole device.
  TF_Status *failure;  // Of the first copy that failed. TensorFlow's callbacks cannot report one.
} device;

typedef enum { WITHIN, UPLOAD, DOWNLOAD } direction;

device open_device(TF_OpKernelContext *, bool is_gpu);
// Precedes the copies for a run. Or sets the status and returns false.
bool prepare_device(device *, const executable *, TF_Status *);
void close_device(device *);

// Whether the program needs host copies of the device's tensors.
static inline bool is_out_of_reach(const device *d) { return d->is_gpu && !d->gpu; }
// From the memory that the program works on to the device's.
static inline direction from_program(const device *d) { return d->gpu ? WITHIN : UPLOAD; }

// From TensorFlow's allocator. Or sets the status and gives NULL.
TF_Tensor *allocate_bytes(const device *, size_t bytes, bool on_host, TF_Status *);
// Later work on the device follows it. The host's memory is done with when it returns.
void copy_bytes(device *, direction, void *to, const void *from, size_t bytes);
// Or else sets the status.
bool copies_succeeded(const device *, TF_Status *);

#endif
