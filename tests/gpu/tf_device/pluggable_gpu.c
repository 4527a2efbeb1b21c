// A pluggable device that TensorFlow takes for two GPUs. Its memory is the emulator's.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/experimental/stream_executor/stream_executor.h"

int tf2hlo_emulated_allocate(void **memory, size_t size), tf2hlo_emulated_free(void *memory);
int tf2hlo_emulated_cuCtxSynchronize(void);
int tf2hlo_emulated_cuLaunchKernelEx(void *config, void *kernel, void *parameters, void *extra);

typedef const SP_Device *device;
typedef SP_DeviceMemoryBase memory;

// Uploads stand for the work on TensorFlow's stream. Their events say that they are done, as it is
// for a later kernel on that stream, but they happen only when it goes on or the device is awaited.
typedef struct delayed {
  void *to;
  size_t size;
  struct delayed *next;
  char data[];
} delayed;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static delayed *first, **end = &first;

static void catch_up(void) {
  pthread_mutex_lock(&mutex);
  for (delayed *next; first; first = next) {
    memcpy(first->to, first->data, first->size);
    next = first->next;
    free(first);
  }
  end = &first;
  pthread_mutex_unlock(&mutex);
}

// These replace the emulator's cuLaunchKernelEx and cuCtxSynchronize.
int launches, awaited_launches;

int counted_launch(void *config, void *kernel, void *parameters, void *extra) {
  launches++;
  return tf2hlo_emulated_cuLaunchKernelEx(config, kernel, parameters, extra);
}

int await_device(void) {
  catch_up();
  awaited_launches = launches;
  return tf2hlo_emulated_cuCtxSynchronize();
}

static void nothing(void) {}
#define NOTHING (void *)nothing

static void allocate(device d, uint64_t size, int64_t space, memory *m) {
  *m = (memory){SP_DEVICE_MEMORY_BASE_STRUCT_SIZE, .size = size};
  tf2hlo_emulated_allocate(&m->opaque, size);
}

static void deallocate(device d, memory *m) { catch_up(), tf2hlo_emulated_free(m->opaque); }
static void *allocate_on_host(device d, uint64_t size) { return aligned_alloc(64, (size | 63) + 1); }
static void deallocate_on_host(device d, void *m) { free(m); }
static TF_Bool no_statistics(device d, SP_AllocatorStats *s) { return 0; }
static TF_Bool usage(device d, int64_t *unused, int64_t *all) { return (*unused = *all = 1L << 32), 1; }
static void create(device d, void **handle, TF_Status *s) { *handle = (void *)d; }
static SE_EventStatus is_complete(device d, SP_Event e) { return SE_EVENT_COMPLETE; }

static void download(device d, SP_Stream q, void *to, const memory *from, uint64_t n, TF_Status *s) {
  catch_up();
  memcpy(to, from->opaque, n);
}

static void upload(device d, SP_Stream q, memory *to, const void *from, uint64_t n, TF_Status *s) {
  delayed *work = malloc(sizeof *work + n);
  *work = (delayed){to->opaque, n};
  memcpy(work->data, from, n);
  pthread_mutex_lock(&mutex);
  *end = work, end = &work->next;
  pthread_mutex_unlock(&mutex);
}

static void copy(device d, SP_Stream q, memory *to, const memory *from, uint64_t n, TF_Status *s) {
  catch_up();
  memcpy(to->opaque, from->opaque, n);
}

static TF_Bool call_back(device d, SP_Stream q, SE_StatusCallbackFn callback, void *argument) {
  TF_Status *status = TF_NewStatus();
  callback(argument, status);
  TF_DeleteStatus(status);
  return 1;
}

static void create_executor(const SP_Platform *p, SE_CreateStreamExecutorParams *out, TF_Status *s) {
  *out->stream_executor = (SP_StreamExecutor){
      SP_STREAMEXECUTOR_STRUCT_SIZE,
      .allocate = allocate, .deallocate = deallocate,
      .host_memory_allocate = allocate_on_host, .host_memory_deallocate = deallocate_on_host,
      .get_allocator_stats = no_statistics, .device_memory_usage = usage,
      .create_stream = (void *)create, .destroy_stream = NOTHING,
      .create_stream_dependency = NOTHING, .get_stream_status = NOTHING,
      .create_event = (void *)create, .destroy_event = NOTHING, .get_event_status = is_complete,
      .record_event = NOTHING, .wait_for_event = NOTHING,
      .create_timer = NOTHING, .destroy_timer = NOTHING,
      .start_timer = NOTHING, .stop_timer = NOTHING,
      .memcpy_dtoh = download, .memcpy_htod = upload, .memcpy_dtod = copy,
      .sync_memcpy_dtoh = (void *)abort, .sync_memcpy_htod = (void *)abort,
      .sync_memcpy_dtod = (void *)abort,
      .block_host_for_event = NOTHING, .block_host_until_done = NOTHING,
      .synchronize_all_activity = NOTHING,
      .mem_zero = (void *)abort, .memset = (void *)abort, .memset32 = (void *)abort,
      .host_callback = call_back};
}

static void count(const SP_Platform *p, int *devices, TF_Status *s) { *devices = 2; }

static void create_device(const SP_Platform *p, SE_CreateDeviceParams *out, TF_Status *s) {
  *out->device = (SP_Device){SP_DEVICE_STRUCT_SIZE, .ordinal = out->ordinal};
}

void SE_InitPlugin(SE_PlatformRegistrationParams *out, TF_Status *s) {
  *out->platform = (SP_Platform){SP_PLATFORM_STRUCT_SIZE, .name = "EMULATOR", .type = "GPU"};
  *out->platform_fns = (SP_PlatformFns){
      SP_PLATFORM_FNS_STRUCT_SIZE,
      .get_device_count = count, .create_device = create_device, .destroy_device = NOTHING,
      .create_device_fns = NOTHING, .destroy_device_fns = NOTHING,
      .create_stream_executor = create_executor, .destroy_stream_executor = NOTHING,
      .create_timer_fns = NOTHING, .destroy_timer_fns = NOTHING};
  out->destroy_platform = NOTHING, out->destroy_platform_fns = NOTHING;
}
