// Builds TensorFlow's own objects from its headers, and asks the op's C what it finds in them.
#include <cstdio>

#include "tensorflow/core/common_runtime/gpu_device_context.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "xla/stream_executor/stream.h"

extern "C" {
struct device_objects {
  void *device, *context;
};
extern bool tf2hlo_op_knows_devices;
const char *find_tensorflow();
void *tensorflow_symbol(const char *name);
void find_device_internals();
device_objects device_of(void *kernel_context);
void *compute_stream(void *kernel_context, device_objects);
}

using namespace tensorflow;

// It is returned in memory, and fits the room that the op gives it.
static_assert(!std::is_trivially_destructible_v<absl::Status> && sizeof(absl::Status) <= 32);

#define CHECK_THAT(condition) \
  if (!(condition)) return std::printf("line %d: %s\n", __LINE__, #condition), 1

// As GetGpuStream in gpu_kernel_helper.h, which only CUDA's compiler takes.
static void *tensorflows_answer(OpKernelContext *context) {
  return context->op_device_context()->stream()->platform_specific_handle().stream;
}

// Making a CudaStream needs a GPU. This has its class, and another number in each word.
struct cuda_stream {
  explicit cuda_stream(const char *class_name, uintptr_t first) {
    for (auto &word : words) word = first++;
    words[0] = reinterpret_cast<uintptr_t>(tensorflow_symbol(class_name)) + 2 * sizeof(void *);
  }
  GPUDeviceContext *new_context() {
    auto *stream = reinterpret_cast<stream_executor::Stream *>(words);
    return new GPUDeviceContext(0, stream, nullptr, nullptr, {}, nullptr);
  }
  uintptr_t words[128];
};

int main() {
  CHECK_THAT(!find_tensorflow());
  find_device_internals();
  const char *cuda = "_ZTVN15stream_executor3gpu10CudaStreamE";
  cuda_stream usual(cuda, 1000), own(cuda, 2000), other("_ZTVN15stream_executor7CStreamE", 3000);
  DeviceBase device(nullptr);
  DeviceBase::AcceleratorDeviceInfo info;
  OpKernelContext::Params parameters;
  parameters.device = &device;
  OpKernelContext context(&parameters, 0);
  const auto found_stream = [&] { return compute_stream(&context, device_of(&context)); };

  tf2hlo_op_knows_devices = true;
  CHECK_THAT(!device_of(&context).context && !found_stream());  // A CPU.

  info.default_context = usual.new_context();
  device.set_tensorflow_accelerator_device_info(&info);
  CHECK_THAT(device_of(&context).device == &device);
  CHECK_THAT(device_of(&context).context == info.default_context);
  void *first = found_stream();
  CHECK_THAT(first && first == tensorflows_answer(&context));

  parameters.op_device_context = own.new_context();
  CHECK_THAT(device_of(&context).context == parameters.op_device_context);
  CHECK_THAT(found_stream() != first && found_stream() == tensorflows_answer(&context));

  tf2hlo_op_knows_devices = false;
  CHECK_THAT(!found_stream());
  tf2hlo_op_knows_devices = true;

  parameters.op_device_context = other.new_context();
  CHECK_THAT(!found_stream());
  parameters.op_device_context = new DeviceContext;
  CHECK_THAT(!device_of(&context).context && !found_stream());
}
