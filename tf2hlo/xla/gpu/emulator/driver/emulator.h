// What the parts of the emulator share. One lock lets one launch run at a time.
#ifndef TF2HLO_EMULATOR_H
#define TF2HLO_EMULATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))
#define EMULATED(name) tf2hlo_emulated_##name

enum { WARP = 32, MOST_THREADS = 1024, MOST_SHARED_BYTES = 227 * 1024, MOST_ARGUMENTS = 4095 };

// From cuda.h.
enum {
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  INVALID_CONTEXT = 201,
  ILLEGAL_STATE = 401,
  NOT_READY = 600,
  ILLEGAL_ADDRESS = 700,
  MISALIGNED_ADDRESS = 716,
  LAUNCH_FAILED = 719,
  STREAM_CAPTURE_UNSUPPORTED = 900,
  STREAM_CAPTURE_INVALIDATED = 901,
};

typedef enum { READ, WRITE, ATOMIC } access_kind;

typedef struct {
  char *start;
  size_t size;
} extent;

// A CUfunction. instrument.py writes one for each kernel.
typedef struct {
  void (*entry)(const int64_t *arguments);
  const char *name;
  const extent *tables;  // The module's constants, up to one that starts at NULL.
  int64_t argument_count, buffer_count, threads, synchronises, granted_bytes;
} kernel;

typedef struct {
  const kernel *kernel;
  uint32_t blocks, shared_bytes;
  bool has_lengths;  // Of the buffers, in bytes, after the kernel's own arguments.
  int64_t arguments[];
} launch;

// A call of cuBLAS.
typedef struct {
  const char *a, *b;
  char *c;
  int64_t transpose_a, transpose_b, m, n, k, lda, ldb, ldc, stride_a, stride_b, stride_c, batch;
  int operand_type, result_type, compute_type;
  double alpha, beta;
  bool may_sum_narrowly;
  extent workspace;
  const char *bias, *addend;  // Either may be NULL. `beta` scales the addend.
} gemm;

// From cublas_api.h.
enum { BLAS_ALLOC_FAILED = 3, BLAS_INVALID_VALUE = 7, BLAS_FAILED = 13, BLAS_NOT_SUPPORTED = 15 };

typedef enum { TF32, F16, BF16 } factor_type;

// One lane's part of an `mma.sync`.
typedef struct {
  uint32_t a[4], b[2];
  float sums[4];
} fragments;

// Work in a graph or a stream. `run` holds the lock.
typedef struct node {
  int (*run)(const void *);
  void *work;
  struct node *next;
} node;

// driver.c
void lock(void), unlock(void);
bool is_capturing(void);
int check_context(void);
// Gives `error`, and keeps the text for cuGetErrorString.
int refuse(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Adds it to the graph being captured, or else to the stream. It takes the memory of `work`.
int enqueue(void *stream, int (*run)(const void *), void *work);
EXPORT int EMULATED(cuGetErrorString)(int error, const char **text);

// streams.c
EXPORT extern _Atomic int EMULATED(device_waits), EMULATED(stream_waits);
int add_to_stream(void *stream, int (*run)(const void *), void *work);
int finish_all_streams(void);

// memory.c
void fill_with_garbage(void *memory, size_t size);
const extent *allocation_at(const void *address);  // NULL if there is none.

// threads.c
extern int running_thread;
extern char *stack_top;
int run_launch(const void *launch);
// Ends the launch.
_Noreturn void fault(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

// accesses.c
void begin_launch(const launch *), begin_block(void);
void check_matrix_row(const char *row);

// races.c
extern const char *const VERBS[];  // For each `access_kind`.
void pass_launch(void), pass_block(void), pass_barrier(void);
void check_shared_races(ptrdiff_t offset, int size, access_kind kind);
void check_global_races(const char *place, int size, access_kind kind);

// products.c
void multiply_tiles(fragments *const lanes[WARP], factor_type type);
int enqueue_gemm(void *stream, const gemm *);  // Gives a status of cuBLAS.

#endif
