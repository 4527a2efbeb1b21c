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
    for (int64_t lane = 0; lane < LANES * PARTS; lane += 4) {
      const int64_t a = lane, b = lane + 1, c = lane + 2, d = lane + 3;
      __real__ sum += (straight[a] + straight[c]) + (straight[b] + straight[d]);
#if PARTS == 2
      __imag__ sum += (crossed[a] + crossed[c]) + (crossed[b] + crossed[d]);
#endif
    }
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

// Writes a dense copy of a matrix, or of its conjugate.
static void TYPED(copy)(int64_t rows, int64_t columns, View from, bool conjugate, SCALAR *to) {
  const int64_t tile = from.column_stride == 1 ? columns : 8;
  for (int64_t start = 0; start < columns; start += tile)
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = start; j < smaller(start + tile, columns); j++)
        to[i * columns + j] = conjugate ? CONJUGATE(AT(from, i, j)) : AT(from, i, j);
}

INLINED View TYPED(view)(const SCALAR *data, int64_t columns, bool transposed) {
  return transposed ? (View){data, 1, columns} : (View){data, columns, 1};
}

INLINED View TYPED(corner)(View a, int64_t row, int64_t column) {
  return (View){&AT(a, row, column), a.row_stride, a.column_stride};
}

// Subtracts, from a tile of `c`, the product of packed operands.
INLINED void TYPED(subtract_tile)(int64_t rows, int64_t columns, int64_t depth,
                                  SCALAR (*a)[TILE_DEPTH], SCALAR (*b)[2 * LANES], SCALAR *c,
                                  int64_t c_stride) {
  Vector sums[TILE_ROWS][2] = {0};
  for (int64_t k = 0; k < depth * PARTS; k++)
    for (int i = 0; i < TILE_ROWS; i++)
      for (int half = 0; half < 2; half++)
        sums[i][half] += ((const REAL *)a[i])[k] * ((const Vector *)b[k])[half];
  for (int i = 0; i < TILE_ROWS; i++) {
    if (i >= rows) break;
    if (columns == 2 * LANES) {
      for (int half = 0; half < 2; half++) ((Vector *)(c + i * c_stride))[half] -= sums[i][half];
    } else {
      SCALAR row[2 * LANES];
      for (int half = 0; half < 2; half++) ((Vector *)row)[half] = sums[i][half];
      for (int64_t j = 0; j < columns; j++) c[i * c_stride + j] -= row[j];
    }
  }
}

// c -= a b, or conjugate(a) b, where the rows of `b` and of `c` are `stride` apart. A complex row
// of `b` is packed twice, the second time multiplied by i, which makes the product a real one.
VECTORISED static void TYPED(subtract_product)(int64_t m, int64_t n, int64_t inner, View a,
                                               bool conjugate, const SCALAR *b, SCALAR *c,
                                               int64_t stride) {
  SCALAR packed_a[PACKED_ROWS][TILE_DEPTH], packed_b[TILE_DEPTH * PARTS][2 * LANES];
  for (int64_t k0 = 0; k0 < inner; k0 += TILE_DEPTH) {
    const int64_t depth = smaller(TILE_DEPTH, inner - k0);
    for (int64_t i0 = 0; i0 < m; i0 += PACKED_ROWS) {
      const int64_t rows = smaller(PACKED_ROWS, m - i0);
      for (int64_t i = 0; i < rows; i++)
        TYPED(copy)(1, depth, TYPED(corner)(a, i0 + i, k0), conjugate, packed_a[i]);
      for (int64_t i = rows; i % TILE_ROWS; i++) TYPED(fill)(depth, 0, packed_a[i]);
      for (int64_t j0 = 0; j0 < n; j0 += 2 * LANES) {
        const int64_t columns = smaller(2 * LANES, n - j0);
        for (int64_t k = 0; k < depth; k++) {
          Vector *row = (Vector *)packed_b[k * PARTS];
          const SCALAR *from = b + (k0 + k) * stride + j0;
          if (columns == 2 * LANES) {
            for (int half = 0; half < 2; half++) row[half] = ((const Vector *)from)[half];
          } else {
            row[0] = row[1] = (Vector){0};
            memcpy(row, from, columns * sizeof(SCALAR));
          }
          for (int half = 0; PARTS == 2 && half < 2; half++)
            row[2 + half] = ALTERNATING * CROSSED(row[half]);
        }
        for (int64_t i = 0; i < rows; i += TILE_ROWS)
          TYPED(subtract_tile)(rows - i, columns, depth, packed_a + i, packed_b,
                               c + (i0 + i) * stride + j0, stride);
      }
    }
  }
}
