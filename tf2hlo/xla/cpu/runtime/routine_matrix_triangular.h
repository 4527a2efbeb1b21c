// Template: triangular solves, and the Cholesky and LU factorisations. A task is one matrix.
// Each works on a few rows at a time, and leaves the bulk of the work to `subtract_product`.

VECTORISED static void TYPED(solve_lower)(int64_t n, int64_t columns, View a, bool unit_diagonal,
                                          SCALAR *x, int64_t stride) {
  for (int64_t start = 0; start < n; start += BLOCK_ROWS) {
    const int64_t stop = smaller(start + BLOCK_ROWS, n);
    TYPED(subtract_product)(stop - start, columns, start, TYPED(corner)(a, start, 0), false, x,
                            x + start * stride, stride);
    for (int64_t i = start; i < stop; i++) {
      SCALAR *row = x + i * stride, pivot = AT(a, i, i);
      for (int64_t k = start; k < i; k++)
        TYPED(add_multiple)(columns, -AT(a, i, k), x + k * stride, row);
      for (int64_t j = 0; !unit_diagonal && j < columns; j++) row[j] /= pivot;
    }
  }
}

// Walks `a` along whichever of its rows and columns are contiguous.
VECTORISED static void TYPED(solve_vector)(int64_t n, View a, bool lower, bool unit_diagonal,
                                           SCALAR *x) {
  const bool by_rows = a.column_stride == 1;
  for (int64_t step = 0; step < n; step++) {
    const int64_t i = lower ? step : n - 1 - step;
    const int64_t solved = lower ? 0 : i + 1, unsolved = lower ? i + 1 : 0;
    if (by_rows) x[i] -= TYPED(dot)(step, &AT(a, i, solved), x + solved, false);
    if (!unit_diagonal) x[i] /= AT(a, i, i);
    if (!by_rows && step < n - 1)
      TYPED(add_multiple)(n - 1 - step, -x[i], &AT(a, unsolved, i), x + unsolved);
  }
}

// The scratch takes one right-hand side.
static void TYPED(triangular_solve)(Triangular system, const SCALAR *matrix, const SCALAR *b,
                                    SCALAR *result, SCALAR *scratch) {
  // `x a = b` is solved transposed, and `conjugate(a) x = b` conjugated.
  const int64_t n = system.n, columns = system.columns;
  const bool right_side = !system.left_side, transposed = system.transposed != right_side;
  const bool lower = system.lower != transposed;
  const bool is_direct = system.left_side && !system.conjugated;
  View a = TYPED(view)(matrix, n, transposed);
  SCALAR *x = is_direct ? result : scratch;
  View sides = TYPED(view)(b, right_side ? n : columns, right_side);
  TYPED(copy)(n, columns, sides, system.conjugated, x);
  if (columns == 1) {
    TYPED(solve_vector)(n, a, lower, system.unit_diagonal, x);
  } else if (lower) {
    TYPED(solve_lower)(n, columns, a, system.unit_diagonal, x, columns);
  } else {
    View backwards = {&AT(a, n - 1, n - 1), -a.row_stride, -a.column_stride};
    SCALAR *last_row = x + (n - 1) * columns;
    TYPED(solve_lower)(n, columns, backwards, system.unit_diagonal, last_row, -columns);
  }
  if (!is_direct)
    TYPED(copy)(right_side ? columns : n, right_side ? n : columns,
                TYPED(view)(x, columns, right_side), system.conjugated, result);
}

TF2HLO_ROUTINE(TYPED(tf2hlo_triangular_solve)) {
  const Triangular system = *(const Triangular *)sizes;
  const int64_t a_size = system.n * system.n, b_size = system.n * system.columns;
  for (int64_t task = begin; task < end; task++)
    TYPED(triangular_solve)(system, (const SCALAR *)buffers[0] + task * a_size,
                            (const SCALAR *)buffers[1] + task * b_size,
                            (SCALAR *)buffers[2] + task * b_size, scratch);
}

// Turns the upper triangle of `u` into its factor. Returns false at a pivot that is not positive.
VECTORISED static bool TYPED(factor_upper)(int64_t n, SCALAR *u) {
  for (int64_t start = 0; start < n; start += BLOCK_ROWS) {
    const int64_t stop = smaller(start + BLOCK_ROWS, n);
    TYPED(subtract_product)(stop - start, n - start, start, TYPED(view)(u + start, n, true), true,
                            u + start, u + start * n + start, n);
    for (int64_t i = start; i < stop; i++) {
      SCALAR *row = u + i * n + i;
      for (int64_t k = start; k < i; k++)
        TYPED(add_multiple)(n - i, -CONJUGATE(u[k * n + i]), u + k * n + i, row);
      if (__real__ row[0] <= 0) return false;
      const REAL root = sqrt(__real__ row[0]);
      row[0] = root;
      for (int64_t j = 1; j < n - i; j++) row[j] /= root;
    }
  }
  return true;
}

// The lower factor is the transposed upper factor of the transposed matrix.
TF2HLO_ROUTINE(TYPED(tf2hlo_cholesky)) {
  const int64_t n = sizes[0], lower = sizes[1];
  for (int64_t task = begin; task < end; task++) {
    const SCALAR *a = (const SCALAR *)buffers[0] + task * n * n;
    SCALAR *result = (SCALAR *)buffers[1] + task * n * n, *u = lower ? scratch : result;
    TYPED(copy)(n, n, TYPED(view)(a, n, lower), false, u);
    if (!TYPED(factor_upper)(n, u)) TYPED(fill)(n * n, NAN, u);
    for (int64_t i = 1; i < n; i++) TYPED(fill)(i, 0, u + i * n);
    if (lower) TYPED(copy)(n, n, TYPED(view)(u, n, true), false, result);
  }
}

// Eliminates within the columns [start, stop). This is kept from fused multiply-adds: rounded
// products are what cancel exactly in a singular matrix such as [[1, 3], [3, 9]].
UNFUSED static void TYPED(eliminate_panel)(int64_t n, int64_t start, int64_t stop, SCALAR *a,
                                           int32_t *pivots) {
  for (int64_t k = start; k < stop; k++) {
    int64_t best = k;
    REAL largest = MAGNITUDE(a[k * n + k]);
    for (int64_t i = k + 1; i < n; i++) {
      const REAL magnitude = MAGNITUDE(a[i * n + k]);
      if (magnitude > largest) largest = magnitude, best = i;
    }
    pivots[k] = (int32_t)best;
    if (best != k) swap_bytes(a + k * n, a + best * n, n * sizeof(SCALAR));
    const SCALAR *restrict pivot_row = a + k * n;
    for (int64_t i = k + 1; i < n; i++) {
      SCALAR *restrict row = a + i * n;
      const SCALAR factor = row[k] = largest != 0 ? row[k] / pivot_row[k] : row[k];
      for (int64_t j = k + 1; j < stop; j++) row[j] -= TYPED(times)(factor, pivot_row[j]);
    }
  }
}

TF2HLO_ROUTINE(TYPED(tf2hlo_lu)) {
  const int64_t n = sizes[0];
  for (int64_t task = begin; task < end; task++) {
    SCALAR *a = (SCALAR *)buffers[1] + task * n * n;
    int32_t *pivots = (int32_t *)buffers[2] + task * n, *origins = (int32_t *)buffers[3] + task * n;
    memcpy(a, (const SCALAR *)buffers[0] + task * n * n, n * n * sizeof(SCALAR));
    for (int64_t start = 0; start < n; start += PANEL_COLUMNS) {
      const int64_t stop = smaller(start + PANEL_COLUMNS, n), rest = n - stop;
      TYPED(eliminate_panel)(n, start, stop, a, pivots);
      if (!rest) break;
      View panel = TYPED(view)(a + start * n + start, n, false);
      SCALAR *beside = a + start * n + stop;
      TYPED(solve_lower)(stop - start, rest, panel, true, beside, n);
      TYPED(subtract_product)(rest, rest, stop - start, TYPED(corner)(panel, stop - start, 0),
                              false, beside, a + stop * n + stop, n);
    }
    for (int64_t i = 0; i < n; i++) origins[i] = (int32_t)i;
    for (int64_t i = 0; i < n; i++) SWAP(origins[i], origins[pivots[i]]);
  }
}
