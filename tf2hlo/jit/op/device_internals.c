// tests/gpu/test_tf_layout.py holds this to TensorFlow's headers.
#include "device_internals.h"

#include "internals.h"

typedef struct cpp_object {
  void **methods;
} cpp_object;

typedef struct {
  cpp_object *stream, *default_context;
} cpp_accelerator_info;

typedef struct cpp_device {
  void *methods, *environment, *cpu_threads;
  cpp_accelerator_info *accelerator_info;
} cpp_device;

typedef struct {
  void *before_device[5];
  cpp_device *device;
  void *before_context[21];
  cpp_object *device_context;  // NULL stands for the device's default.
} cpp_parameters;

typedef struct {
  void *before_parameters[3];
  cpp_parameters *parameters;
} cpp_kernel_context;

// An absl::Status is one word, and is returned in memory. So is a structure of this size.
typedef struct {
  uintptr_t word, unused[3];
} cpp_status;

typedef struct {
  size_t length;
  const char *text;
} cpp_string_view;

#define GPU_CONTEXT "10tensorflow16GPUDeviceContext"
#define CUDA_STREAM "15stream_executor3gpu10CudaStream"
#define STATUS "4absl12lts_202605266Status"

bool tf2hlo_op_knows_devices;
static bool has_functions;
static _Atomic bool has_found;  // The layout is then the expected one.

static struct {
  void **gpu_context_class, **pluggable_context_class, **cuda_stream_class;
  cpp_object *(*stream_of)(const cpp_object *gpu_context);
  void *(*handle_of)(const cpp_object *cuda_stream);
  void *(*pluggable_stream)(TF_OpKernelContext *, TF_Status *);
  cpp_status (*upload)(const cpp_object *, const cpp_tensor *, cpp_device *, cpp_tensor *);
  cpp_status (*download)(cpp_object *, const cpp_tensor *, cpp_string_view, cpp_device *,
                         cpp_tensor *);
  void (*set_status)(TF_Status *, const cpp_status *), (*destroy_status)(cpp_status *);
} cpp;

void find_device_internals(void) {
  // A build for CPUs lacks these.
  cpp.gpu_context_class = tensorflow_symbol("_ZTVN" GPU_CONTEXT "E");
  cpp.cuda_stream_class = tensorflow_symbol("_ZTVN" CUDA_STREAM "E");
  cpp.stream_of = tensorflow_symbol("_ZNK" GPU_CONTEXT "6streamEv");
  cpp.handle_of = tensorflow_symbol("_ZNK" CUDA_STREAM "24platform_specific_handleEv");
  has_functions =
      (cpp.pluggable_context_class =
           tensorflow_symbol("_ZTVN10tensorflow22PluggableDeviceContextE")) &&
      (cpp.pluggable_stream = tensorflow_symbol("TF_GetStream")) &&
      (cpp.upload = tensorflow_symbol("_ZNK10tensorflow13DeviceContext25CopyCPUTensorToDeviceSync"
                                      "EPKNS_6TensorEPNS_6DeviceEPS1_")) &&
      (cpp.download = tensorflow_symbol(
           "_ZN10tensorflow13DeviceContext25CopyDeviceTensorToCPUSyncEPKNS_6TensorE"
           "St17basic_string_viewIcSt11char_traitsIcEEPNS_6DeviceEPS1_")) &&
      (cpp.set_status =
           tensorflow_symbol("_ZN3tsl25Set_TF_Status_from_StatusEP10TSL_StatusRKN" STATUS "E")) &&
      (cpp.destroy_status = tensorflow_symbol("_ZN" STATUS "D2Ev"));
}

static bool may_follow(const void *pointer) { return pointer && (has_found || is_mapped(pointer)); }

// An object points past the first two words of its class's table.
static bool is_a(const cpp_object *object, void **class) {
  return class && may_follow(object) && object->methods == class + 2;
}

device_objects device_of(TF_OpKernelContext *kernel_context) {
  const device_objects unknown = {0};
  if (!tf2hlo_op_knows_devices || !has_functions) return unknown;
  const cpp_parameters *p = ((cpp_kernel_context *)kernel_context)->parameters;
  if (!may_follow(p) || !may_follow(p->device)) return unknown;
  cpp_object *context = p->device_context;
  if (!context && may_follow(p->device->accelerator_info))
    context = p->device->accelerator_info->default_context;
  if (!is_a(context, cpp.gpu_context_class) && !is_a(context, cpp.pluggable_context_class))
    return unknown;
  has_found = true;
  return (device_objects){p->device, context};
}

void *compute_stream(TF_OpKernelContext *kernel_context, device_objects d) {
  if (is_a(d.context, cpp.pluggable_context_class)) {
    TF_Status *status = tf.NewStatus();
    void *stream = cpp.pluggable_stream(kernel_context, status);
    tf.DeleteStatus(status);
    return stream;
  }
  if (!d.context || !cpp.stream_of || !cpp.handle_of) return NULL;
  const cpp_object *stream = cpp.stream_of(d.context);
  return is_a(stream, cpp.cuda_stream_class) ? cpp.handle_of(stream) : NULL;
}

void copy_as_tensorflow(device_objects d, void *to, const void *from, size_t bytes, bool is_upload,
                        TF_Status *status) {
  cpp_tensor *source, *target;
  TF_Tensor *owners[] = {view_of_bytes(from, bytes, &source), view_of_bytes(to, bytes, &target)};
  if (source && target) {
    const cpp_string_view name = {0, ""};
    cpp_status result = is_upload ? cpp.upload(d.context, source, d.device, target)
                                  : cpp.download(d.context, source, name, d.device, target);
    cpp.set_status(status, &result);
    cpp.destroy_status(&result);
  } else {
    tf.SetStatus(status, TF_UNIMPLEMENTED, tf2hlo_op_unknown_layout);
  }
  tf.DeleteTensor(owners[0]);
  tf.DeleteTensor(owners[1]);
}
