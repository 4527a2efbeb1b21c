// A pluggable device that TensorFlow takes for two GPUs. Its memory and streams are the emulator's.
//
// Each GPU has one stream, which does nothing until it is awaited. Events say that they are done,
// as they are for later work on that stream. So work on another stream comes too early, and fails.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/experimental/stream_executor/stream_executor.h"

int tf2hlo_emulated_allocate_reserved(void **memory, size_t size);
int tf2hlo_emulated_free_in_order(void *memory, void *stream);
void *tf2hlo_emulated_new_stream(void);
int tf2hlo_emulated_call_in_order(void *stream, int (*run)(const void *), void *work);
int tf2hlo_emulated_finish(void *stream);
int tf2hlo_emulated_cuGetErrorString(int error, const char **text);

enum { GPUS = 2, ALIGNMENT = 256, SPOILED_BYTES = 4096 };

typedef const SP_Device *device;
typedef SP_DeviceMemoryBase memory;

void *streams[GPUS];
_Atomic int64_t bytes_in_use[GPUS];
int64_t largest_block = 1L << 32;

typedef struct {
  void *to;
  size_t size;
  char data[];
} write;

static int run_write(const void *work) {
  const write *w = work;
  memcpy(w->to, w->data, w->size);
  return 0;
}

static void write_later(device d, void *to, const void *from, size_t size) {
  write *work = malloc(sizeof *work + size);
  *work = (write){to, size};
  from ? memcpy(work->data, from, size) : memset(work->data, 0x7f, size);
  tf2hlo_emulated_call_in_order(streams[d->ordinal], run_write, work);
}

static void catch_up(int ordinal, TF_Status *s) {
  const char *text;
  int error = tf2hlo_emulated_finish(streams[ordinal]);
  if (error) tf2hlo_emulated_cuGetErrorString(error, &text), TF_SetStatus(s, TF_INTERNAL, text);
}

static void nothing(void) {}
#define NOTHING (void *)nothing

// Its last user has still to write to it.
static void allocate(device d, uint64_t size, int64_t space, memory *m) {
  *m = (memory){SP_DEVICE_MEMORY_BASE_STRUCT_SIZE};
  char *start;
  if (size > largest_block || tf2hlo_emulated_allocate_reserved((void **)&start, ALIGNMENT + size))
    return;
  *(uint64_t *)start = m->size = size;  // TensorFlow does not pass it back.
  bytes_in_use[d->ordinal] += size;
  write_later(d, m->opaque = start + ALIGNMENT, NULL, size < SPOILED_BYTES ? size : SPOILED_BYTES);
}

static void deallocate(device d, memory *m) {
  char *start = (char *)m->opaque - ALIGNMENT;
  bytes_in_use[d->ordinal] -= *(uint64_t *)start;
  tf2hlo_emulated_free_in_order(start, streams[d->ordinal]);
}

static void *allocate_on_host(device d, uint64_t size) {
  return aligned_alloc(ALIGNMENT, (size | (ALIGNMENT - 1)) + 1);
}

static void deallocate_on_host(device d, void *m) { free(m); }
static TF_Bool no_statistics(device d, SP_AllocatorStats *s) { return 0; }
static TF_Bool usage(device d, int64_t *unused, int64_t *all) { return (*unused = *all = 1L << 32), 1; }
static void create(device d, void **handle, TF_Status *s) { *handle = streams[d->ordinal]; }
static SE_EventStatus is_complete(device d, SP_Event e) { return SE_EVENT_COMPLETE; }

static void download(device d, SP_Stream q, void *to, const memory *from, uint64_t n, TF_Status *s) {
  catch_up(d->ordinal, s);
  memcpy(to, from->opaque, n);
}

static void upload(device d, SP_Stream q, memory *to, const void *from, uint64_t n, TF_Status *s) {
  write_later(d, to->opaque, from, n);
}

static void copy(device d, SP_Stream q, memory *to, const memory *from, uint64_t n, TF_Status *s) {
  for (int i = 0; i < GPUS; i++) catch_up(i, s);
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

static void count(const SP_Platform *p, int *devices, TF_Status *s) { *devices = GPUS; }

static void create_device(const SP_Platform *p, SE_CreateDeviceParams *out, TF_Status *s) {
  *out->device = (SP_Device){SP_DEVICE_STRUCT_SIZE, .ordinal = out->ordinal};
}

void SE_InitPlugin(SE_PlatformRegistrationParams *out, TF_Status *s) {
  for (int i = 0; i < GPUS; i++) streams[i] = tf2hlo_emulated_new_stream();
  // Without TensorFlow's pool each tensor is an allocation, whose ends and life are checked.
  const TF_Bool has_pool = getenv("TF2HLO_TEST_POOL") != NULL;
  *out->platform = (SP_Platform){SP_PLATFORM_STRUCT_SIZE, .name = "EMULATOR", .type = "GPU",
                                 .use_bfc_allocator = has_pool, .force_memory_growth = has_pool};
  *out->platform_fns = (SP_PlatformFns){
      SP_PLATFORM_FNS_STRUCT_SIZE,
      .get_device_count = count, .create_device = create_device, .destroy_device = NOTHING,
      .create_device_fns = NOTHING, .destroy_device_fns = NOTHING,
      .create_stream_executor = create_executor, .destroy_stream_executor = NOTHING,
      .create_timer_fns = NOTHING, .destroy_timer_fns = NOTHING};
  out->destroy_platform = NOTHING, out->destroy_platform_fns = NOTHING;
}
