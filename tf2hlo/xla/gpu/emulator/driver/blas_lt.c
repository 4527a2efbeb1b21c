// cuBLASLt, for one product in float32 with a bias. The numbers are those of cublasLt.h.
#include <stdlib.h>
#include <string.h>

#include "emulator.h"

enum { TRANSA = 3, TRANSB = 4, EPILOGUE = 7, BIAS_POINTER = 8, ATTRIBUTES };
enum { MAX_WORKSPACE_BYTES = 1, REDUCTION_SCHEME_MASK = 3, MIN_ALIGNMENT_A_BYTES = 5 };
enum { EPILOGUE_BIAS = 4, SCHEME_COMPUTE_TYPE = 2, SCHEME_MASK = 7, HEURISTIC_BYTES = 96 };

typedef struct {
  int64_t type, rows, columns, leading;
} layout;

// A product's description, which has its compute type first, a preference, or an algorithm.
typedef struct {
  int64_t values[ATTRIBUTES];
} settings;

static int create(void **made, const void *content, size_t size) {
  if (!(*made = malloc(size))) return BLAS_ALLOC_FAILED;
  memcpy(*made, content, size);
  return 0;
}

static int destroy(void *made) { return free(made), 0; }

static int set(settings *s, int attribute, const void *value, size_t size, int wide_attribute) {
  if (attribute < 1 || attribute >= ATTRIBUTES || size != (attribute == wide_attribute ? 8 : 4))
    return BLAS_INVALID_VALUE;
  memcpy(&s->values[attribute], value, size);
  return 0;
}

EXPORT int EMULATED(cublasLtMatmulDescCreate)(void **made, int compute_type, int scale_type) {
  if (scale_type) return BLAS_NOT_SUPPORTED;
  return create(made, &(settings){{compute_type}}, sizeof(settings));
}

EXPORT int EMULATED(cublasLtMatrixLayoutCreate)(void **made, int type, uint64_t rows,
                                                uint64_t columns, int64_t leading) {
  return create(made, &(layout){type, rows, columns, leading}, sizeof(layout));
}

EXPORT int EMULATED(cublasLtMatmulPreferenceCreate)(void **made) {
  settings usual = {{[MIN_ALIGNMENT_A_BYTES] = 256, 256, 256, 256}};
  usual.values[REDUCTION_SCHEME_MASK] = SCHEME_MASK;
  return create(made, &usual, sizeof usual);
}

EXPORT int EMULATED(cublasLtMatmulDescDestroy)(void *made) { return destroy(made); }
EXPORT int EMULATED(cublasLtMatrixLayoutDestroy)(void *made) { return destroy(made); }
EXPORT int EMULATED(cublasLtMatmulPreferenceDestroy)(void *made) { return destroy(made); }

EXPORT int EMULATED(cublasLtMatmulDescSetAttribute)(settings *product, int attribute,
                                                    const void *value, size_t size) {
  return set(product, attribute, value, size, BIAS_POINTER);
}

EXPORT int EMULATED(cublasLtMatmulPreferenceSetAttribute)(settings *preference, int attribute,
                                                          const void *value, size_t size) {
  return set(preference, attribute, value, size, MAX_WORKSPACE_BYTES);
}

// The algorithm takes every liberty that the preference gives.
EXPORT int EMULATED(cublasLtMatmulAlgoGetHeuristic)(void *handle, settings *product, layout *a,
                                                    layout *b, layout *c, layout *d,
                                                    settings *preference, int wanted, void *best,
                                                    int *count) {
  memset(best, 0, HEURISTIC_BYTES);
  *(settings *)best = *preference;
  *count = wanted > 0 && product->values[EPILOGUE] == EPILOGUE_BIAS;
  return 0;
}

EXPORT int EMULATED(cublasLtMatmul)(void *handle, settings *product, const float *alpha,
                                    const char *a, layout *of_a, const char *b, layout *of_b,
                                    const float *beta, const char *c, layout *of_c, char *d,
                                    layout *of_d, const settings *algorithm, char *workspace,
                                    size_t workspace_bytes, void *stream) {
  const int64_t *p = product->values, *chosen = algorithm->values;
  const char *matrices[] = {a, b, c, d};
  for (int i = 0; i < 4; i++)
    if ((uintptr_t)matrices[i] % chosen[MIN_ALIGNMENT_A_BYTES + i]) return BLAS_INVALID_VALUE;
  int64_t m = of_d->rows, n = of_d->columns, k = p[TRANSA] ? of_a->rows : of_a->columns;
  if (m != (p[TRANSA] ? of_a->columns : of_a->rows) || of_a->type != of_b->type ||
      k != (p[TRANSB] ? of_b->columns : of_b->rows) || memcmp(of_c, of_d, sizeof *of_c) ||
      n != (p[TRANSB] ? of_b->rows : of_b->columns) || (uintptr_t)workspace % 256 ||
      (int64_t)workspace_bytes < chosen[MAX_WORKSPACE_BYTES])
    return BLAS_INVALID_VALUE;
  gemm g = {a, b, d, p[TRANSA], p[TRANSB], m, n, k, of_a->leading, of_b->leading, of_d->leading,
            0, 0, 0, 1, of_a->type, of_d->type, p[0], *alpha, *beta,
            chosen[REDUCTION_SCHEME_MASK] & ~SCHEME_COMPUTE_TYPE,
            {workspace, workspace_bytes}, (const char *)p[BIAS_POINTER], c};
  return enqueue_gemm(stream, &g);
}
