// Template: triangular solves and the Cholesky factorisation. A task is one matrix.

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

typedef struct {
  Triangular system;  // As it is solved: from the left, with `a` as it lies.
  const SCALAR *a;
  View sides;
  SCALAR *result;
  strip_kernel *kernel;
} TYPED(Solve);

static void TYPED(solve_panel)(void *context, int64_t number, void *scratch) {
  const TYPED(Solve) *s = context;
  const Triangular t = s->system;
  const int64_t n = t.n, j = number * WIDTH;
  const Panel p = TYPED(take_panel)(&scratch, s->kernel, n, t.columns - j);
  TYPED(load_rows)(n, p.columns, TYPED(corner)(s->sides, 0, j), t.conjugated, p.values);
  TYPED(substitute)(p, (Rows){s->a, n}, 0, n, t.lower, t.unit_diagonal, NULL);
  const View solved = TYPED(view)(*p.values, WIDTH, !t.left_side);
  if (t.left_side) TYPED(copy_to)(n, p.columns, solved, t.conjugated, s->result + j, t.columns);
  else TYPED(copy)(p.columns, n, solved, t.conjugated, s->result + j * n);
}

// `x a = b` is solved transposed, and `conjugate(a) x = b` conjugated.
static void TYPED(triangular_solve)(Triangular t, const SCALAR *a, const SCALAR *b, SCALAR *result,
                                    strip_kernel *kernel, void *scratch) {
  const int64_t n = t.n;
  const bool transposed = t.transposed == t.left_side;
  const View sides = TYPED(view)(b, t.left_side ? t.columns : n, !t.left_side);
  t.lower = t.lower != transposed;
  if (t.columns == 1) {
    for (int64_t i = 0; i < n; i++) result[i] = t.conjugated ? CONJUGATE(b[i]) : b[i];
    TYPED(solve_vector)(n, TYPED(view)(a, n, transposed), t.lower, t.unit_diagonal, result);
    for (int64_t i = 0; t.conjugated && i < n; i++) result[i] = CONJUGATE(result[i]);
    return;
  }
  if (transposed) {
    SCALAR *turned = take(&scratch, n * n * sizeof *a);
    TYPED(transpose_square)(n, a, turned);
    a = turned;
  }
  TYPED(Solve) solve = {t, a, sides, result, kernel};
  const int64_t panels = TYPED(panel_count)(t.columns), cycles = panels * n * (n + 64);
  pool_share(&(shared_work){TYPED(solve_panel), &solve, panels, cycles, TYPED(panel_bytes)(n)},
             scratch);
}

TF2HLO_ROUTINE(TYPED(tf2hlo_triangular_solve)) {
  const Triangular system = *(const Triangular *)sizes;
  const int64_t a_size = system.n * system.n, b_size = system.n * system.columns;
  for (int64_t task = begin; task < end; task++)
    TYPED(triangular_solve)(system, (const SCALAR *)buffers[0] + task * a_size,
                            (const SCALAR *)buffers[1] + task * b_size,
                            (SCALAR *)buffers[2] + task * b_size, buffers[3], scratch);
}

// Turns the upper triangle of a square into its factor. False if a pivot is not positive.
VECTORISED static bool TYPED(factor_upper)(int64_t n, Row *u) {
  bool is_definite = true;
  for (int64_t i = 0; i < n; i++) {
    TYPED(subtract_rows)(i, u, u[0] + i, WIDTH, true, u[i]);
    if (__real__ u[i][i] <= 0) is_definite = false;
    const REAL root = sqrt(__real__ u[i][i]);
    for (int64_t v = i / LANES; v * LANES < n; v++) ((Vector *)u[i])[v] /= root;
    u[i][i] = root;
  }
  return is_definite;
}

typedef struct {
  int64_t n;
  View a;  // Its lower triangle.
  SCALAR *factor;
  strip_kernel *kernel;
  _Atomic int64_t ready;
  bool has_failed;
} TYPED(Cholesky);

// A panel is the adjoint of some rows of the lower factor, and a solve with those above gives it.
static void TYPED(cholesky_panel)(void *context, int64_t number, void *scratch) {
  TYPED(Cholesky) *c = context;
  const int64_t n = c->n, j = number * WIDTH;
  const Panel p = TYPED(take_panel)(&scratch, c->kernel, n, n - j);
  const int64_t stop = j + p.columns;
  const Rows factor = {c->factor, n};
  const View found = TYPED(view)(*p.values, WIDTH, true);
  SCALAR *own = c->factor + j * n;
  TYPED(load_rows)(stop, p.columns, TYPED(transposed)(TYPED(corner)(c->a, j, 0)), true, p.values);
  for (int64_t i = 0; i < p.columns; i++) TYPED(fill)(n - j - i - 1, 0, own + i * n + j + i + 1);
  TYPED(substitute)(p, factor, 0, j, true, false, &c->ready);
  TYPED(copy_to)(p.columns, j, found, true, own, n);
  TYPED(add_product)(p, j, stop, 0, j, factor, p.packed, p.values);
  if (!TYPED(factor_upper)(p.columns, p.values + j)) c->has_failed = true;
  for (int64_t i = 0; i < p.columns; i++)
    for (int64_t k = j; k <= j + i; k++) own[i * n + k] = CONJUGATE(p.values[k][i]);
  c->ready = stop;
}

// The upper factor is the transposed lower factor of the transposed matrix.
TF2HLO_ROUTINE(TYPED(tf2hlo_cholesky)) {
  const int64_t n = sizes[0], lower = sizes[1];
  SCALAR *spare = take(&scratch, lower ? 0 : n * n * sizeof *spare);
  for (int64_t task = begin; task < end; task++) {
    const SCALAR *a = (const SCALAR *)buffers[0] + task * n * n;
    SCALAR *result = (SCALAR *)buffers[1] + task * n * n;
    TYPED(Cholesky) c = {n, TYPED(view)(a, n, !lower), lower ? result : spare, buffers[2]};
    pool_share(&(shared_work){TYPED(cholesky_panel), &c, TYPED(panel_count)(n), n * n * n / 96,
                              TYPED(panel_bytes)(n), .is_ordered = true},
               scratch);
    for (int64_t i = 0; c.has_failed && i < n; i++) TYPED(fill)(i + 1, NAN, c.factor + i * n);
    if (!lower) TYPED(transpose_square)(n, spare, result);
  }
}
