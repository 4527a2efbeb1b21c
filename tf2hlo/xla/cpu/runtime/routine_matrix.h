// Template: the matrix routines for the element type that REAL_BITS and PARTS describe.

#if REAL_BITS == 32
#define REAL float
#define BITS uint32_t
#define EPSILON FLT_EPSILON
#define TINY FLT_MIN
#else
#define REAL double
#define BITS uint64_t
#define EPSILON DBL_EPSILON
#define TINY DBL_MIN
#endif

#if PARTS == 1
#define SCALAR REAL
#else
#define SCALAR REAL _Complex
#endif

#include "routine_matrix_basics.h"
#include "routine_matrix_panels.h"
#include "routine_matrix_reflections.h"
// These build on those.
#include "routine_matrix_lu.h"
#include "routine_matrix_qr.h"
#include "routine_matrix_spectra.h"
#include "routine_matrix_triangular.h"
#include "routine_matrix_tridiagonal.h"

#undef ALTERNATING
#undef BITS
#undef CONJUGATE
#undef CROSSED
#undef EPSILON
#undef MAGNITUDE
#undef PARTS
#undef REAL
#undef REAL_BITS
#undef SCALAR
#undef SUFFIX
#undef TINY
