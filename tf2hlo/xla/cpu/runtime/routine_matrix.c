// The matrix routines, for each element type.
#include <float.h>
#include <math.h>

#include "routine_band.h"
#include "routines.h"

enum {
  STRIP_ROWS = 6,  // These two are as in routines/matrices.py.
  PANEL_REALS = 32,
  MOST_SWEEP_PARTS = 16,  // This too.
  DEPTH_BLOCK = 256,
  BLOCK_ROWS = 12,
  RUN_TERMS = 128,
};

// Keeps a function from fused multiply-adds, which plain AVX2 lacks.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define UNFUSED __attribute__((noinline, target_clones("avx2", "default")))
#elif defined(__x86_64__) || defined(__clang__)
#define UNFUSED __attribute__((noinline))
#else
#define UNFUSED __attribute__((noinline, optimize("fp-contract=off")))
#endif

// The micro-kernel of the GEMMs, generated for the target. It adds `a b` to the first `columns` or
// more of a strip of `c`. The rows of `b` and `c` are PANEL_REALS long, and `a` points at its rows.
typedef void strip_kernel(const void *const *a, int64_t depth, const void *b, void *c,
                          int64_t columns);

// Takes the next part of a scratch, which stays aligned.
static void *take(void **unused, int64_t bytes) {
  void *taken = *unused;
  *unused = (char *)taken + (bytes + 63) / 64 * 64;
  return taken;
}

// The sizes of a triangular solve. The matrix is n by n, and there are `columns` right-hand sides.
typedef struct {
  int64_t n, columns, left_side, lower, unit_diagonal, transposed, conjugated;
} Triangular;

static char *vector(Basis basis, int64_t i) { return basis.vectors + i * basis.bytes; }

#define TURN(type)                                         \
  for (uint64_t k = 0; k < bytes / sizeof(type); k++) {    \
    const type c = cosine, s = sine, old = ((type *)x)[k]; \
    ((type *)x)[k] = c * old + s * ((type *)y)[k];         \
    ((type *)y)[k] = c * ((type *)y)[k] - s * old;         \
  }

VECTORISED static void turn(double cosine, double sine, void *restrict x, void *restrict y,
                            uint64_t bytes, bool holds_doubles) {
  if (holds_doubles) TURN(double) else TURN(float)
}

void turn_vectors(const Basis *b, double cosine, double sine, int64_t i, int64_t j) {
  turn(cosine, sine, vector(*b, i), vector(*b, j), b->bytes, b->holds_doubles);
}

VECTORISED static void swap_bytes(void *restrict a, void *restrict b, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i++) SWAP(((char *)a)[i], ((char *)b)[i]);
}

// Sorts by `sign * value`. Selection makes the fewest exchanges of vectors.
static void sort_values(Band band, double sign, Basis left, Basis right) {
  double *d = band.diagonal;
  for (int64_t i = 0; i < band.n; i++) {
    int64_t least = i;
    for (int64_t j = i + 1; j < band.n; j++) least = sign * d[j] < sign * d[least] ? j : least;
    if (least == i) continue;
    SWAP(d[i], d[least]);
    if (left.bytes) swap_bytes(vector(left, i), vector(left, least), left.bytes);
    if (right.bytes) swap_bytes(vector(right, i), vector(right, least), right.bytes);
  }
}

#define SUFFIX f32
#define REAL_BITS 32
#define PARTS 1
#include "routine_matrix.h"

#define SUFFIX f64
#define REAL_BITS 64
#define PARTS 1
#include "routine_matrix.h"

#define SUFFIX c64
#define REAL_BITS 32
#define PARTS 2
#include "routine_matrix.h"

#define SUFFIX c128
#define REAL_BITS 64
#define PARTS 2
#include "routine_matrix.h"

// A 16-bit float's sign is followed by its exponent, then by `mantissa` bits.
static float widen(uint16_t bits, int mantissa) {
  const int top = 0x7fff >> mantissa, exponent = bits >> mantissa & top, one = 1 << mantissa;
  const int fraction = bits & (one - 1), digits = exponent ? one + fraction : fraction;
  float value = ldexpf(digits, larger(exponent, 1) - top / 2 - mantissa);
  if (exponent == top) value = fraction ? NAN : INFINITY;
  return bits >> 15 ? -value : value;
}

static uint16_t narrow(float value, int mantissa) {
  const int top = 0x7fff >> mantissa, infinity = top << mantissa;
  const int sign = signbit(value) ? 0x8000 : 0;
  if (!isfinite(value)) return isnan(value) ? 0x7fff : sign | infinity;
  const int exponent = larger(ilogbf(value), 1 - top / 2);
  const int digits = (int)rintf(ldexpf(fabsf(value), mantissa - exponent));
  return sign | smaller(((exponent + top / 2 - 1) << mantissa) + digits, infinity);
}

// Solves in float32. The width of the mantissa follows the usual sizes.
TF2HLO_ROUTINE(tf2hlo_triangular_solve_narrow) {
  const Triangular system = *(const Triangular *)sizes;
  const int mantissa = sizes[sizeof system / sizeof *sizes];
  const int64_t a_size = system.n * system.n, b_size = system.n * system.columns;
  const uint16_t *matrices = buffers[0], *sides = buffers[1];
  uint16_t *results = buffers[2];
  float *a = take(&scratch, (a_size + 2 * b_size) * sizeof *a), *b = a + a_size, *x = b + b_size;
  for (int64_t task = begin; task < end; task++) {
    for (int64_t i = 0; i < a_size; i++) a[i] = widen(matrices[task * a_size + i], mantissa);
    for (int64_t i = 0; i < b_size; i++) b[i] = widen(sides[task * b_size + i], mantissa);
    triangular_solve_f32(system, a, b, x, buffers[3], scratch);
    for (int64_t i = 0; i < b_size; i++) results[task * b_size + i] = narrow(x[i], mantissa);
  }
}
