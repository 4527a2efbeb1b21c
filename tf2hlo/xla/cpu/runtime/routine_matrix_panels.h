// Template: what the blocked algorithms share. Each takes a panel of WIDTH columns at a time, which
// stays in one core's cache while the GEMMs' micro-kernel applies all earlier panels to it.
// Threads take the panels in order, and wait only for the rows that they are about to read.

#define WIDTH (PANEL_REALS / PARTS)
#define ROW_VECTORS ((int)(WIDTH / LANES))
#define Row TYPED(Row)
#define Panel TYPED(Panel)
#define Rows TYPED(Rows)

typedef SCALAR Row[WIDTH];

// `packed` has the right operand of a product. A complex row is there twice, the second time
// multiplied by i, which makes the product a real one.
typedef struct {
  strip_kernel *kernel;
  int64_t columns, run;  // So many terms are summed from zero at a time.
  Row *values, *packed;
} Panel;

// A left operand. Row i is at `data + i * stride`, or with an `order` at the place that this gives.
typedef struct {
  const SCALAR *data;
  int64_t stride;
  const int32_t *order;
} Rows;

INLINED const SCALAR *TYPED(row_of)(Rows a, int64_t i) {
  return a.data + (a.order ? a.order[i] : i) * a.stride;
}

INLINED int64_t TYPED(panel_count)(int64_t columns) { return (columns + WIDTH - 1) / WIDTH; }
INLINED int64_t TYPED(panel_bytes)(int64_t rows) { return (1 + PARTS) * rows * sizeof(Row); }

INLINED Panel TYPED(take_panel)(void **scratch, strip_kernel *kernel, int64_t rows, int64_t left) {
  Row *values = take(scratch, TYPED(panel_bytes)(rows));
  return (Panel){kernel, smaller(left, WIDTH), DEPTH_BLOCK, values, values + rows};
}

// The columns beyond the panel's own are zeros.
static void TYPED(load_rows)(int64_t rows, int64_t columns, View from, bool conjugate, Row *to) {
  if (columns < WIDTH) memset(to, 0, rows * sizeof *to);
  TYPED(copy_to)(rows, columns, from, conjugate, *to, WIDTH);
}

INLINED void TYPED(pack_rows)(int64_t count, Row *from, REAL sign, bool conjugate, Row *packed) {
  for (int64_t i = 0; i < count; i++)
    for (int v = 0; v < ROW_VECTORS; v++) {
      Vector x = sign * ((const Vector *)from[i])[v];
      if (PARTS == 2 && conjugate) x *= -ALTERNATING;
      ((Vector *)packed[i * PARTS])[v] = x;
      if (PARTS == 2) ((Vector *)packed[i * PARTS + 1])[v] = ALTERNATING * CROSSED(x);
    }
}

// Adds, to the rows [start, stop) of `c`, those of `a` times `b`, for the depth [first, last).
static void TYPED(add_product)(Panel p, int64_t start, int64_t stop, int64_t first, int64_t last,
                               Rows a, Row *b, Row *c) {
  _Alignas(64) Row spare[STRIP_ROWS];
  for (int64_t i = start; i < stop && first < last; i += STRIP_ROWS) {
    const int64_t count = smaller(STRIP_ROWS, stop - i);
    Row *sums = count == STRIP_ROWS ? c + i : memset(spare, 0, sizeof spare);
    if (sums == spare) memcpy(spare, c + i, count * sizeof(Row));
    for (int64_t k = first; k < last; k += p.run) {
      const void *rows[STRIP_ROWS];
      for (int r = 0; r < STRIP_ROWS; r++) rows[r] = TYPED(row_of)(a, smaller(i + r, stop - 1)) + k;
      p.kernel(rows, smaller(p.run, last - k) * PARTS, b + k * PARTS, sums, p.columns * PARTS);
    }
    if (sums == spare) memcpy(c + i, spare, count * sizeof(Row));
  }
}

// Subtracts `count` rows from another, each times a factor or its conjugate.
INLINED void TYPED(subtract_rows)(int64_t count, Row *rows, const SCALAR *factors, int64_t stride,
                                  bool conjugate, SCALAR *row) {
  Vector rest[ROW_VECTORS];
  for (int v = 0; v < ROW_VECTORS; v++) rest[v] = ((Vector *)row)[v];
  for (int64_t k = 0; k < count; k++) {
    const SCALAR factor = conjugate ? CONJUGATE(factors[k * stride]) : factors[k * stride];
    for (int v = 0; v < ROW_VECTORS; v++) {
      const Vector x = ((const Vector *)rows[k])[v];
      rest[v] -= __real__ factor * x;
      if (PARTS == 2) rest[v] -= __imag__ factor * ALTERNATING * CROSSED(x);
    }
  }
  for (int v = 0; v < ROW_VECTORS; v++) ((Vector *)row)[v] = rest[v];
}

// Solves for the panel's rows [start, stop), with that square of `a`, and packs them negated.
// Unless `ready` is NULL, it counts the rows of a lower `a` that exist.
VECTORISED static void TYPED(substitute)(Panel p, Rows a, int64_t start, int64_t stop, bool lower,
                                         bool unit_diagonal, const _Atomic int64_t *ready) {
  for (int64_t done = 0; done < stop - start; done += STRIP_ROWS) {
    const int64_t count = smaller(STRIP_ROWS, stop - start - done);
    const int64_t top = lower ? start + done : stop - done - count, bottom = top + count;
    if (ready) pool_await(ready, bottom);
    TYPED(add_product)(p, top, bottom, lower ? start : bottom, lower ? top : stop, a, p.packed,
                       p.values);
    for (int64_t step = 0; step < count; step++) {
      const int64_t i = lower ? top + step : bottom - 1 - step, solved = lower ? top : i + 1;
      const SCALAR *factors = TYPED(row_of)(a, i);
      TYPED(subtract_rows)(step, p.values + solved, factors + solved, 1, false, p.values[i]);
      if (unit_diagonal) continue;
      const SCALAR pivot = factors[i];
      for (int64_t j = 0; j < p.columns; j++) p.values[i][j] /= pivot;
    }
    TYPED(pack_rows)(count, p.values + top, -1, false, p.packed + top * PARTS);
  }
}

typedef struct {
  int64_t n;
  View from;
  SCALAR *to;
} TYPED(Square);

static void TYPED(copy_band)(void *context, int64_t band, void *scratch) {
  const TYPED(Square) *s = context;
  const int64_t top = band * WIDTH;
  TYPED(copy)(smaller(WIDTH, s->n - top), s->n, TYPED(corner)(s->from, top, 0), false,
              s->to + top * s->n);
}

static void TYPED(transpose_square)(int64_t n, const SCALAR *from, SCALAR *to) {
  TYPED(Square) square = {n, TYPED(view)(from, n, true), to};
  pool_share(&(shared_work){TYPED(copy_band), &square, TYPED(panel_count)(n), n * n}, NULL);
}
