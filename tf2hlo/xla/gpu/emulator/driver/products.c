// Tensor cores and cuBLAS.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

// From library_types.h and cublas_api.h.
enum { R_32F = 0, R_64F = 1, R_16F = 2, R_16BF = 14 };
enum { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32F_FAST_TF32 = 77 };
enum { DISALLOW_REDUCED_PRECISION_REDUCTION = 16 };

static const uint32_t TF32_BITS = 0xffffe000;

typedef union {
  uint32_t bits;
  float number;
} word;

static float from_bits(uint32_t bits) { return (word){.bits = bits}.number; }
static uint32_t to_bits(float x) { return (word){.number = x}.bits; }

static float from_half(uint16_t h) {
  uint32_t moved = (h & 0x7fff) << 13;
  float size = (h & 0x7c00) == 0x7c00 ? from_bits(moved | 0x7f800000) : from_bits(moved) * 0x1p112f;
  return h & 0x8000 ? -size : size;
}

static uint16_t to_half(float x) {
  uint16_t sign = to_bits(x) >> 16 & 0x8000;
  if (!(fabsf(x) < 65520)) return isnan(x) ? 0x7fff : sign | 0x7c00;
  int exponent = fabsf(x) < 0x1p-14f ? -14 : ilogbf(x);
  return sign | (((exponent + 14) << 10) + lrintf(ldexpf(fabsf(x), 10 - exponent)));
}

static uint16_t to_bfloat(float x) {
  return isnan(x) ? 0x7fff : (to_bits(x) + 0x7fff + (to_bits(x) >> 16 & 1)) >> 16;
}

// `cvt.rna.tf32.f32`: ties go away from zero.
EXPORT uint32_t EMULATED(tf32)(float x) {
  return (isnan(x) ? 0x7fffffff : to_bits(x) + 0x1000) & TF32_BITS;
}

EXPORT uint32_t EMULATED(bfloat)(float x) { return to_bfloat(x); }

// `ex2.approx.ftz.f32`, which may be wrong in the last two bits.
EXPORT float EMULATED(exp2)(float x) {
  float power = exp2f(x);
  return power < 0x1p-126f ? 0 : from_bits(to_bits(power) & ~3u);
}

// `div.full.f32`, which multiplies by a reciprocal of 24 bits, at any exponent.
EXPORT float EMULATED(divide)(float x, float y) {
  int exponent;
  float reciprocal = 1 / frexpf(y, &exponent);
  return isfinite(y) ? ldexp((double)x * reciprocal, -exponent) : x / y;
}

static float factor_in(uint32_t word, int place, factor_type type) {
  uint16_t half = word >> 16 * place;
  if (type == TF32) return from_bits(word & TF32_BITS);
  return type == F16 ? from_half(half) : from_bits((uint32_t)half << 16);
}

// The layouts are those of "Matrix Fragments for mma.m16n8k8" and "mma.m16n8k16" in the PTX ISA.
void multiply_tiles(fragments *const lanes[WARP], factor_type type) {
  float a[16][16], b[16][8], sums[16][8] = {0};
  int in_word = type == TF32 ? 1 : 2, depth = 8 * in_word;
  for (int lane = 0; lane < WARP; lane++)
    for (int place = 0; place < in_word; place++) {
      int group = lane / 4, k = lane % 4 * in_word + place;
      for (int i = 0; i < 4; i++)
        a[group + i % 2 * 8][k + i / 2 * depth / 2] = factor_in(lanes[lane]->a[i], place, type);
      for (int i = 0; i < 2; i++)
        b[k + i * depth / 2][group] = factor_in(lanes[lane]->b[i], place, type);
    }
  for (int row = 0; row < 16; row++)
    for (int k = 0; k < depth; k++)
      for (int column = 0; column < 8; column++) sums[row][column] += a[row][k] * b[k][column];
  for (int lane = 0; lane < WARP; lane++)
    for (int i = 0; i < 4; i++)
      lanes[lane]->sums[i] += sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
}

// cuBLAS

enum { DEPTH_OF_PART = 64 };  // It cuts a deep product along its depth.

static int bytes_of(int type) { return type == R_64F ? 8 : type == R_32F ? 4 : 2; }

static double load(const char *matrix, int type, int64_t at) {
  if (type == R_64F) return ((double *)matrix)[at];
  if (type == R_32F) return ((float *)matrix)[at];
  uint32_t half = ((uint16_t *)matrix)[at];
  return type == R_16F ? from_half(half) : from_bits(half << 16);
}

static void store(char *matrix, int type, int64_t at, double x) {
  if (type == R_64F)
    ((double *)matrix)[at] = x;
  else if (type == R_32F)
    ((float *)matrix)[at] = x;
  else
    ((uint16_t *)matrix)[at] = type == R_16F ? to_half(x) : to_bfloat(x);
}

static double rounded(int type, double x) {
  double element;
  store((char *)&element, type, 0, x);
  return load((char *)&element, type, 0);
}

static double factor(const gemm *g, const char *matrix, int64_t at) {
  double x = load(matrix, g->operand_type, at);
  return g->compute_type == COMPUTE_32F_FAST_TF32 ? from_bits(EMULATED(tf32)(x)) : x;
}

static bool is_inside(const char *start, int64_t bytes) {
  const extent *memory = allocation_at(start);
  return memory && bytes <= memory->start + memory->size - start;
}

// `rows` by `columns` as it is stored, column by column.
static bool is_in_bounds(const gemm *g, const char *matrix, int type, int64_t rows, int64_t columns,
                         int64_t leading, int64_t stride) {
  if (!rows || !columns) return true;
  int64_t count = (g->batch - 1) * stride + (columns - 1) * leading + rows;
  return (uintptr_t)matrix % bytes_of(type) == 0 && stride >= 0 &&
         is_inside(matrix, count * bytes_of(type));
}

static int run_gemm(const void *work) {
  const gemm *g = work;
  int64_t m = g->m, n = g->n, k = g->k, ta = g->transpose_a, tb = g->transpose_b;
  if (!is_in_bounds(g, g->a, g->operand_type, ta ? k : m, ta ? m : k, g->lda, g->stride_a) ||
      !is_in_bounds(g, g->b, g->operand_type, tb ? n : k, tb ? k : n, g->ldb, g->stride_b) ||
      !is_in_bounds(g, g->c, g->result_type, m, n, g->ldc, g->stride_c) ||
      (g->addend && !is_in_bounds(g, g->addend, g->result_type, m, n, g->ldc, g->stride_c)) ||
      (g->bias && !is_in_bounds(g, g->bias, g->result_type, m, 1, m, 0)))
    return refuse(ILLEGAL_ADDRESS, "a matrix for cuBLAS is out of bounds");
  if (g->workspace.start) {
    if (!is_inside(g->workspace.start, g->workspace.size))
      return refuse(ILLEGAL_ADDRESS, "the workspace for cuBLAS is out of bounds");
    fill_with_garbage(g->workspace.start, g->workspace.size < 4096 ? g->workspace.size : 4096);
  }
  double *sums = malloc((k + 1) * m * sizeof(double)), *a = sums + m;
  if (!sums) return refuse(OUT_OF_MEMORY, "out of memory");
  for (int64_t batch = 0; batch < g->batch; batch++) {
    for (int64_t l = 0; l < k; l++)
      for (int64_t i = 0; i < m; i++)
        a[l * m + i] =
            factor(g, g->a, batch * g->stride_a + (ta ? i * g->lda + l : l * g->lda + i));
    for (int64_t j = 0; j < n; j++) {
      memset(sums, 0, m * sizeof(double));
      for (int64_t l = 0; l < k; l++) {
        double b = factor(g, g->b, batch * g->stride_b + (tb ? l * g->ldb + j : j * g->ldb + l));
        for (int64_t i = 0; i < m; i++) sums[i] += a[l * m + i] * b;
        if (g->may_sum_narrowly && (l + 1) % DEPTH_OF_PART == 0)
          for (int64_t i = 0; i < m; i++) sums[i] = rounded(g->result_type, sums[i]);
      }
      for (int64_t i = 0, at = batch * g->stride_c + j * g->ldc; i < m; i++, at++) {
        double kept = g->beta ? g->beta * load(g->addend, g->result_type, at) : 0;
        if (g->bias) kept += load(g->bias, g->result_type, i);
        store(g->c, g->result_type, at, g->alpha * sums[i] + kept);
      }
    }
  }
  free(sums);
  return 0;
}

static _Thread_local void *blas_stream;
static _Thread_local extent blas_workspace;
static _Thread_local int math_mode;

EXPORT int EMULATED(cublasSetStream_v2)(void *handle, void *stream) {
  blas_stream = stream, blas_workspace = (extent){0};
  return 0;
}

EXPORT int EMULATED(cublasSetMathMode)(void *handle, int mode) {
  math_mode = mode;
  return mode & ~DISALLOW_REDUCED_PRECISION_REDUCTION ? BLAS_NOT_SUPPORTED : 0;
}

EXPORT int EMULATED(cublasSetWorkspace_v2)(void *handle, void *workspace, size_t size) {
  blas_workspace = (extent){workspace, size};
  return (uintptr_t)workspace % 256 ? BLAS_INVALID_VALUE : 0;
}

// The real types in the table that cuBLAS documents for cublasGemmEx.
static bool is_supported(int operands, int result, int compute) {
  if (compute == COMPUTE_64F) return operands == R_64F && result == R_64F;
  if (operands == R_16F || operands == R_16BF)
    return compute == COMPUTE_32F && (result == operands || result == R_32F);
  return operands == R_32F && result == R_32F &&
         (compute == COMPUTE_32F || compute == COMPUTE_32F_FAST_TF32);
}

static bool spans(int leading, int rows) { return leading >= 1 && leading >= rows; }

int enqueue_gemm(void *stream, const gemm *given) {
  gemm g = *given, *kept;
  if (g.m < 0 || g.n < 0 || g.k < 0 || g.batch < 0 || g.transpose_a & ~1 || g.transpose_b & ~1 ||
      !spans(g.lda, g.transpose_a ? g.k : g.m) || !spans(g.ldb, g.transpose_b ? g.n : g.k) ||
      !spans(g.ldc, g.m))
    return BLAS_INVALID_VALUE;
  if (!is_supported(g.operand_type, g.result_type, g.compute_type)) return BLAS_NOT_SUPPORTED;
  if (is_capturing() && !g.workspace.start) return BLAS_ALLOC_FAILED;
  if (!g.m || !g.n || !g.batch) return 0;
  if (!(kept = malloc(sizeof g))) return BLAS_ALLOC_FAILED;
  *kept = g;
  return enqueue(stream, run_gemm, kept) ? BLAS_FAILED : 0;
}

EXPORT int EMULATED(cublasGemmStridedBatchedEx)(
    void *handle, int ta, int tb, int m, int n, int k, const void *alpha, const void *a, int a_type,
    int lda, long long stride_a, const void *b, int b_type, int ldb, long long stride_b,
    const void *beta, void *c, int c_type, int ldc, long long stride_c, int batch, int compute_type,
    int algorithm) {
  if (a_type != b_type) return BLAS_NOT_SUPPORTED;
  int scalar = compute_type == COMPUTE_64F ? R_64F : R_32F;
  gemm g = {a, b, c, ta, tb, m, n, k, lda, ldb, ldc, stride_a, stride_b, stride_c, batch,
            a_type, c_type, compute_type, load(alpha, scalar, 0), load(beta, scalar, 0),
            bytes_of(c_type) == 2 && !math_mode, blas_workspace, NULL, c};
  return enqueue_gemm(blas_stream, &g);
}
