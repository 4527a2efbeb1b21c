// A thread's rounding, and what it does with denormals.
#ifndef TF2HLO_FLOAT_MODE_H
#define TF2HLO_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
enum { FLUSHES_DENORMALS = 0x8040, ROUNDING_BITS = 0x6000 };
static inline uint64_t float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(uint64_t mode) { _mm_setcsr(mode); }
#else
enum { FLUSHES_DENORMALS = 1 << 24, ROUNDING_BITS = 3 << 22 };
static inline uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void set_float_mode(uint64_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#endif

#endif
