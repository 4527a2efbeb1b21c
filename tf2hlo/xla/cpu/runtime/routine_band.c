// Implicitly shifted QR iterations, as in chapter 8 of Golub and Van Loan's Matrix Computations.
#include "routine_band.h"

#include <float.h>
#include <math.h>

enum { SWEEPS_PER_VALUE = 60 };  // About two are usual.

// It takes (x, y) to (c x + s y, c y - s x).
typedef struct {
  double c, s, length;
} Rotation;

// The rotation that takes (x, y) to (length, 0).
static Rotation aligning(double x, double y) {
  const double square = x * x + y * y, length = square > 1e-290 ? sqrt(square) : hypot(x, y);
  return length > DBL_MIN ? (Rotation){x / length, y / length, length} : (Rotation){1, 0, 0};
}

#define TURN(type, rotation, x, y)                                     \
  do {                                                                 \
    const type c = (rotation).c, s = (rotation).s, old = (x);          \
    (x) = c * old + s * (y);                                           \
    (y) = c * (y) - s * old;                                           \
  } while (0)

VECTORISED static void turn_bytes(Rotation rotation, void *restrict x, void *restrict y,
                                  int64_t bytes, bool holds_doubles) {
  if (holds_doubles)
    for (int64_t i = 0; i < bytes / 8; i++)
      TURN(double, rotation, ((double *)x)[i], ((double *)y)[i]);
  else
    for (int64_t i = 0; i < bytes / 4; i++)
      TURN(float, rotation, ((float *)x)[i], ((float *)y)[i]);
}

VECTORISED void swap_bytes(void *restrict a, void *restrict b, int64_t bytes) {
  for (int64_t i = 0; i < bytes; i++) SWAP(((char *)a)[i], ((char *)b)[i]);
}

static char *vector(Basis basis, int64_t i) { return basis.vectors + i * basis.bytes; }

static void turn_vectors(Basis basis, Rotation rotation, int64_t i, int64_t j) {
  if (basis.bytes)
    turn_bytes(rotation, vector(basis, i), vector(basis, j), basis.bytes, basis.holds_doubles);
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

// The eigenvalue of [[a, b], [b, c]] that is nearer to c. `b` is not zero.
static double wilkinson_shift(double a, double b, double c) {
  const double gap = (a - c) / 2;
  return c - b * (b / (gap + copysign(sqrt(gap * gap + b * b), gap)));
}

// Narrows [*first, *last] to the last block in which all places are joined. False if none is.
static bool find_block(const double *beside, int64_t *first, int64_t *last) {
  while (*last > 0 && beside[*last - 1] == 0) --*last;
  for (*first = *last; *first > 0 && beside[*first - 1] != 0;) --*first;
  return *last > 0;
}

static void sweep_symmetric(double *d, double *e, int64_t first, int64_t last, Basis basis) {
  double x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]), bulge = e[first];
  for (int64_t k = first; k < last && bulge != 0; k++) {
    const Rotation rotation = aligning(x, bulge);
    if (k > first) e[k - 1] = rotation.length;
    double below = e[k];
    TURN(double, rotation, d[k], below);
    TURN(double, rotation, e[k], d[k + 1]);
    TURN(double, rotation, d[k], e[k]);
    TURN(double, rotation, below, d[k + 1]);
    x = e[k];
    bulge = 0;
    if (k + 1 < last) TURN(double, rotation, bulge, e[k + 1]);
    turn_vectors(basis, rotation, k, k + 1);
  }
}

// The signs of the vectors follow from the number of sweeps, so the test for a negligible entry
// is the one that TensorFlow uses.
bool diagonalise_symmetric(Band band, double largest_entry, Basis basis) {
  double *d = band.diagonal, *e = band.beside;
  const double tolerance = band.epsilon * band.epsilon * largest_entry;
  int64_t first = 0, last = band.n - 1;
  for (int64_t sweeps = 0; sweeps <= SWEEPS_PER_VALUE * band.n; sweeps++) {
    for (int64_t i = first; i < last; i++)
      if (e[i] * e[i] <= tolerance * (fabs(d[i]) + fabs(d[i + 1]) + DBL_EPSILON)) e[i] = 0;
    if (!find_block(e, &first, &last)) {
      sort_values(band, 1, basis, (Basis){0});
      return true;
    }
    sweep_symmetric(d, e, first, last, basis);
  }
  return false;
}

static void sweep_bidiagonal(double *d, double *e, int64_t first, int64_t last, Basis left,
                             Basis right) {
  const double above = last - 1 > first ? e[last - 2] : 0, p = d[last - 1], q = e[last - 1];
  const double shift = wilkinson_shift(p * p + above * above, p * q, d[last] * d[last] + q * q);
  double x = d[first] * d[first] - shift, bulge = d[first] * e[first];
  for (int64_t k = first; k < last; k++) {
    const Rotation of_columns = aligning(x, bulge);
    if (k > first) e[k - 1] = of_columns.length;
    bulge = 0;
    TURN(double, of_columns, d[k], e[k]);
    TURN(double, of_columns, bulge, d[k + 1]);
    turn_vectors(right, of_columns, k, k + 1);

    const Rotation of_rows = aligning(d[k], bulge);
    d[k] = of_rows.length;
    bulge = 0;
    TURN(double, of_rows, e[k], d[k + 1]);
    if (k + 1 < last) TURN(double, of_rows, bulge, e[k + 1]);
    turn_vectors(left, of_rows, k, k + 1);
    x = e[k];
  }
}

// Where d[zero] is 0, rotates away the other entry of its row (step 1) or its column (step -1).
static void isolate_zero(double *d, double *e, int64_t zero, int64_t end, int step, Basis basis) {
  double *joining = step > 0 ? e : e - 1, entry = joining[zero];
  joining[zero] = d[zero] = 0;
  for (int64_t i = zero + step; i != end + step; i += step) {
    const Rotation rotation = aligning(d[i], entry);
    d[i] = rotation.length;
    entry = 0;
    if (i != end) TURN(double, rotation, joining[i], entry);
    turn_vectors(basis, rotation, i, zero);
  }
}

static void make_positive(Band band, Basis basis) {
  for (int64_t i = 0; i < band.n; i++) {
    char *x = vector(basis, i);
    if (band.diagonal[i] < 0 && basis.holds_doubles)
      for (int64_t j = 0; j < basis.bytes / 8; j++) ((double *)x)[j] *= -1;
    else if (band.diagonal[i] < 0)
      for (int64_t j = 0; j < basis.bytes / 4; j++) ((float *)x)[j] *= -1;
    band.diagonal[i] = fabs(band.diagonal[i]);
  }
}

bool diagonalise_bidiagonal(Band band, Basis left, Basis right) {
  double *d = band.diagonal, *e = band.beside, norm = 0;
  int64_t first = 0, last = band.n - 1;
  for (int64_t i = 0; i <= last; i++) norm = fmax(norm, fabs(d[i]) + (i < last ? fabs(e[i]) : 0));
  const double negligible = DBL_EPSILON / 2 * norm;
  for (int64_t sweeps = 0; sweeps <= SWEEPS_PER_VALUE * band.n; sweeps++) {
    for (int64_t i = first; i < last; i++)
      if (fabs(e[i]) <= band.epsilon / 4 * (fabs(d[i]) + fabs(d[i + 1])) + negligible) e[i] = 0;
    if (!find_block(e, &first, &last)) {
      make_positive(band, left);
      sort_values(band, -1, left, right);
      return true;
    }
    int64_t zero = first;
    while (zero <= last && fabs(d[zero]) > negligible) zero++;
    if (zero < last) isolate_zero(d, e, zero, last, 1, left);
    else if (zero == last) isolate_zero(d, e, zero, first, -1, right);
    else sweep_bidiagonal(d, e, first, last, left, right);
  }
  return false;
}
