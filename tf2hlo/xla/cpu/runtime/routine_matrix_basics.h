// Template: arithmetic on rows and matrices of SCALAR, which is one or two PARTS of type REAL.

#define Vector TYPED(Vector)
#define View TYPED(View)

typedef REAL Vector __attribute__((vector_size(32), aligned(sizeof(REAL)), may_alias));

// A matrix with any strides.
typedef struct {
  const SCALAR *data;
  int64_t row_stride, column_stride;
} View;

#define AT(view, i, j) ((view).data[(i) * (view).row_stride + (j) * (view).column_stride])
#define LANES ((int64_t)(sizeof(Vector) / sizeof(SCALAR)))

#if PARTS == 1
#define CONJUGATE(x) (x)
#define MAGNITUDE(x) fabs(x)
INLINED SCALAR TYPED(times)(SCALAR a, SCALAR b) { return a * b; }
#else
#define CONJUGATE(x) __builtin_complex(__real__(x), -__imag__(x))
#define MAGNITUDE(x) hypot(__real__(x), __imag__(x))
// C's own product calls a library, to recover infinities.
INLINED SCALAR TYPED(times)(SCALAR a, SCALAR b) {
  return __builtin_complex(__real__ a * __real__ b - __imag__ a * __imag__ b,
                           __real__ a * __imag__ b + __imag__ a * __real__ b);
}
#endif

// Exchanges the real and imaginary parts.
#if REAL_BITS == 32
#define CROSSED(v) ((Vector){v[1], v[0], v[3], v[2], v[5], v[4], v[7], v[6]})
#define ALTERNATING ((Vector){-1, 1, -1, 1, -1, 1, -1, 1})
#else
#define CROSSED(v) ((Vector){v[1], v[0], v[3], v[2]})
#define ALTERNATING ((Vector){-1, 1, -1, 1})
#endif

// y += factor * x
INLINED void TYPED(add_multiple)(int64_t n, SCALAR factor, const SCALAR *x, SCALAR *y) {
  int64_t i = 0;
  for (; i + LANES <= n; i += LANES) {
    Vector v = *(const Vector *)(x + i), sum = *(Vector *)(y + i) + __real__ factor * v;
    if (PARTS == 2) sum += __imag__ factor * ALTERNATING * CROSSED(v);
    *(Vector *)(y + i) = sum;
  }
  for (int64_t left = n % LANES; left > 0; left--, i++) y[i] += TYPED(times)(factor, x[i]);
}

INLINED SCALAR TYPED(sum_of_lanes)(Vector real, Vector imaginary) {
  SCALAR sum = 0;
  for (int64_t lane = 0; lane < LANES * PARTS; lane += 4) {
    const int64_t a = lane, b = lane + 1, c = lane + 2, d = lane + 3;
    __real__ sum += (real[a] + real[c]) + (real[b] + real[d]);
#if PARTS == 2
    __imag__ sum += (imaginary[a] + imaginary[c]) + (imaginary[b] + imaginary[d]);
#endif
  }
  return sum;
}

INLINED SCALAR TYPED(short_dot)(int64_t n, const SCALAR *x, const SCALAR *y, bool conjugate) {
  SCALAR sum = 0;
  int64_t i = 0;
  if (n >= LANES) {
    Vector straight = {0}, crossed = {0}, next_straight = {0}, next_crossed = {0};
    for (; i + LANES <= n; i += LANES) {
      Vector a = *(const Vector *)(x + i), b = *(const Vector *)(y + i);
      straight += a * b;
      crossed += a * CROSSED(b);
      if (i + 2 * LANES > n) continue;
      i += LANES;  // A second pair of sums hides the latency of the first.
      a = *(const Vector *)(x + i), b = *(const Vector *)(y + i);
      next_straight += a * b;
      next_crossed += a * CROSSED(b);
    }
    straight += next_straight;
    crossed += next_crossed;
    if (PARTS == 2 && conjugate) crossed *= -ALTERNATING;
    if (PARTS == 2 && !conjugate) straight *= -ALTERNATING;
    sum = TYPED(sum_of_lanes)(straight, crossed);
  }
  for (int64_t left = n % LANES; left > 0; left--, i++)
    sum += TYPED(times)(conjugate ? CONJUGATE(x[i]) : x[i], y[i]);
  return sum;
}

// The sum of x * y, or of conjugate(x) * y. Runs are carried as in accumulation.py.
INLINED SCALAR TYPED(dot)(int64_t n, const SCALAR *x, const SCALAR *y, bool conjugate) {
  const int64_t most = 2 * LANES * RUN_TERMS;
  SCALAR total = 0, run = 0;
  for (;; n -= most, x += most, y += most) {
    run += TYPED(short_dot)(smaller(n, most), x, y, conjugate);
    if (n <= most) return total + run;
    const SCALAR before = total;
    total += run;
    run = isfinite(__real__ total + __imag__ total) ? run - (total - before) : 0;
  }
}

static void TYPED(fill)(int64_t n, SCALAR value, SCALAR *x) {
  for (int64_t i = 0; i < n; i++) x[i] = value;
}

// Writes a matrix, or its conjugate, in rows that are `stride` apart.
VECTORISED static void TYPED(copy_to)(int64_t rows, int64_t columns, View from, bool conjugate,
                                      SCALAR *restrict to, int64_t stride) {
  const bool is_plain = from.column_stride == 1 && !(PARTS == 2 && conjugate);
  for (int64_t i = 0; is_plain && i < rows; i++)
    for (int64_t j = 0; j < columns; j++) to[i * stride + j] = from.data[i * from.row_stride + j];
  for (int64_t start = 0; !is_plain && start < columns; start += 8)
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = start; j < smaller(start + 8, columns); j++)
        to[i * stride + j] = conjugate ? CONJUGATE(AT(from, i, j)) : AT(from, i, j);
}

INLINED void TYPED(copy)(int64_t rows, int64_t columns, View from, bool conjugate, SCALAR *to) {
  TYPED(copy_to)(rows, columns, from, conjugate, to, columns);
}

INLINED View TYPED(view)(const SCALAR *data, int64_t columns, bool transposed) {
  return transposed ? (View){data, 1, columns} : (View){data, columns, 1};
}

INLINED View TYPED(corner)(View a, int64_t row, int64_t column) {
  return (View){&AT(a, row, column), a.row_stride, a.column_stride};
}

INLINED View TYPED(transposed)(View a) { return (View){a.data, a.column_stride, a.row_stride}; }
