// What the routines share. The Python package `routines` gives each its sizes and scratch.
#ifndef TF2HLO_ROUTINES_H
#define TF2HLO_ROUTINES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "runtime.h"

#define TF2HLO_ROUTINE(name)                                                                       \
  TF2HLO_EXPORT void name(void *const *buffers, const int64_t *sizes, int64_t begin, int64_t end, \
                          void *scratch)

// The parts of one task. If that is a launch's only task, the launch's threads share them.
typedef struct {
  void (*function)(void *context, int64_t item, void *scratch);
  void *context;
  int64_t items, cycles;  // Roughly, for all of them.
  int64_t scratch_bytes;
  bool is_ordered;  // Then they begin in order, so one may wait for those before it.
  _Atomic int64_t begun;
} shared_work;

void pool_share(shared_work *, void *scratch);  // With scratch for the calling thread.
void pool_await(const _Atomic int64_t *progress, int64_t least);

// Compiles a function for AVX2 too. The loader picks the version that the processor can run.
#if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#elif defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

// Takes on the instruction set, and the constant arguments, of its caller.
#define INLINED static inline __attribute__((always_inline))

// A template is a header that is included once for each SUFFIX.
#define PASTE(name, suffix) name##_##suffix
#define WITH_SUFFIX(name, suffix) PASTE(name, suffix)
#define TYPED(name) WITH_SUFFIX(name, SUFFIX)

#define SWAP(a, b)             \
  do {                         \
    __typeof__(a) saved = (a); \
    (a) = (b);                 \
    (b) = saved;               \
  } while (0)

INLINED int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
INLINED int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

#endif
