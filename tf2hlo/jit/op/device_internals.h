// A kernel's device and its stream, which TensorFlow's C API does not give out.
#ifndef TF2HLO_DEVICE_INTERNALS_H
#define TF2HLO_DEVICE_INTERNALS_H

#include "table.h"
#include "tensorflow.h"

// Python sets it for a release whose layout is known.
TF2HLO_EXPORT extern bool tf2hlo_op_knows_devices;

// Follows `find_tensorflow`.
void find_device_internals(void);

// A tensorflow::Device and its DeviceContext.
typedef struct {
  struct cpp_device *device;
  struct cpp_object *context;  // NULL if the layout is not the expected one.
} device_objects;

device_objects device_of(TF_OpKernelContext *);
// The stream on which the device's kernels run, or NULL. Only the driver can tell if it is CUDA's.
void *compute_stream(TF_OpKernelContext *, device_objects);
// Between the host and the device, after all that is on that stream. Has finished when it returns.
void copy_as_tensorflow(device_objects, void *to, const void *from, size_t bytes, bool is_upload,
                        TF_Status *);

#endif
