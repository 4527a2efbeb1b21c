// Template: Hermitian eigenvalues and singular values. A task is one matrix.

// One pass over a Hermitian matrix, given by each column from the diagonal down. It subtracts
// `v adjoint(w) + w adjoint(v)` from place `start` on, and multiplies what is left by `next`.
// Each part takes some of the columns, and has n sums of its own.
typedef struct {
  int64_t n, start, parts;
  SCALAR *a;
  const SCALAR *v, *w, *next;
  SCALAR *sums;
} TYPED(Sweep);

INLINED Vector TYPED(scaled)(SCALAR factor, Vector x) {
  if (PARTS == 1) return __real__ factor * x;
  return __real__ factor * x + __imag__ factor * ALTERNATING * CROSSED(x);
}

INLINED void TYPED(sweep_column)(TYPED(Sweep) s, int64_t j, SCALAR *sums) {
  const SCALAR of_v = CONJUGATE(s.w[j]), of_w = CONJUGATE(s.v[j]), own = s.next[j];
  SCALAR *column = s.a + j * s.n;
  column[j] -= TYPED(times)(of_v, s.v[j]) + TYPED(times)(of_w, s.w[j]);
  SCALAR total = __real__ column[j] * own;
  Vector straight = {0}, crossed = {0}, other_straight = {0}, other_crossed = {0};
  int64_t i = j + 1;
  for (; (s.n - i) % LANES; i++) {
    column[i] -= TYPED(times)(of_v, s.v[i]) + TYPED(times)(of_w, s.w[i]);
    sums[i] += TYPED(times)(own, column[i]);
    total += TYPED(times)(CONJUGATE(column[i]), s.next[i]);
  }
  for (; i < s.n; i += LANES) {
    const Vector x = *(Vector *)(column + i) - TYPED(scaled)(of_v, *(const Vector *)(s.v + i)) -
                     TYPED(scaled)(of_w, *(const Vector *)(s.w + i));
    const Vector next = *(const Vector *)(s.next + i);
    *(Vector *)(column + i) = x;
    *(Vector *)(sums + i) += TYPED(scaled)(own, x);
    straight += x * next, crossed += x * CROSSED(next);
    SWAP(straight, other_straight);  // Two pairs of sums hide each other's latency.
    SWAP(crossed, other_crossed);
  }
  straight += other_straight;
  sums[j] += total + TYPED(sum_of_lanes)(straight, (crossed + other_crossed) * -ALTERNATING);
}

VECTORISED static void TYPED(sweep_part)(void *context, int64_t part, void *scratch) {
  const TYPED(Sweep) s = *(const TYPED(Sweep) *)context;
  SCALAR *sums = s.sums + part * s.n;
  TYPED(fill)(s.n - s.start, 0, sums + s.start);
  // Counted from the end, a column stays with its thread from one pass to the next.
  for (int64_t j = s.n - 1 - part; j >= s.start; j -= s.parts) TYPED(sweep_column)(s, j, sums);
}

// Reduces such a matrix to a real tridiagonal one. The reflections take its place.
// `w` has room for 1 + MOST_SWEEP_PARTS vectors.
VECTORISED static void TYPED(tridiagonalise)(int64_t n, SCALAR *a, SCALAR *taus, SCALAR *w,
                                             Band band) {
  // adjoint(H) A H is A - v adjoint(w) - w adjoint(v), which waits for the next pass.
  const SCALAR *v = w;
  SCALAR *sums = w + n;
  TYPED(fill)(n, 0, w);
  for (int64_t k = 0; k < n; k++) {
    SCALAR *column = a + k * n;
    TYPED(add_multiple)(n - k, -CONJUGATE(w[k]), v + k, column + k);
    TYPED(add_multiple)(n - k, -CONJUGATE(v[k]), w + k, column + k);
    band.diagonal[k] = __real__ column[k];
    const int64_t start = k + 1, rest = n - start;
    if (!rest) break;
    band.beside[k] = TYPED(make_reflection)(rest, column + start, taus + k);
    int64_t parts = rest < 16 ? 1 : 4;  // Several also round less than one.
    while (parts < MOST_SWEEP_PARTS && parts * 160 <= rest) parts *= 2;
    TYPED(Sweep) sweep = {n, start, parts, a, v, w, column, sums};
    pool_share(&(shared_work){TYPED(sweep_part), &sweep, parts, rest * rest / 2}, NULL);
    const SCALAR tau = taus[k];
    v = column;
    TYPED(fill)(rest, 0, w + start);
    for (int64_t part = 0; part < parts; part++)
      TYPED(add_multiple)(rest, tau, sums + part * n + start, w + start);
    const SCALAR product = TYPED(dot)(rest, w + start, v + start, true);
    TYPED(add_multiple)(rest, -TYPED(times)(tau, product) / 2, v + start, w + start);
  }
}

// Reduces a tall m by n matrix to a real upper bidiagonal one. The reflections from the left take
// its place, and those from the right go to `right`. `taus` takes n of each.
VECTORISED static void TYPED(bidiagonalise)(int64_t m, int64_t n, SCALAR *a, SCALAR *right,
                                            SCALAR *taus, SCALAR *w, Band band) {
  for (int64_t k = 0; k < n; k++) {
    SCALAR *u = a + k * m + k, *v = right + k * n + k + 1;
    const int64_t rest = n - k - 1, below = m - k - 1;
    band.diagonal[k] = TYPED(make_reflection)(m - k, u, taus + k);
    if (!rest) break;
    SCALAR *row = u + m, *corner = row + 1;
    TYPED(reflect)(m - k, u, CONJUGATE(taus[k]), rest, row, m);
    for (int64_t j = 0; j < rest; j++) v[j] = CONJUGATE(row[j * m]);
    band.beside[k] = TYPED(make_reflection)(rest, v, taus + n + k);
    TYPED(fill)(below, 0, w);
    for (int64_t j = 0; j < rest; j++) TYPED(add_multiple)(below, v[j], corner + j * m, w);
    for (int64_t j = 0; j < rest; j++)
      TYPED(add_multiple)(below, -TYPED(times)(taus[n + k], CONJUGATE(v[j])), w, corner + j * m);
  }
}

INLINED Basis TYPED(basis)(SCALAR *columns, int64_t length, bool is_wanted) {
  return (Basis){(char *)columns, is_wanted ? length * sizeof(SCALAR) : 0, REAL_BITS == 64};
}

static void TYPED(make_positive)(Band band, Basis basis) {
  for (int64_t i = 0; i < band.n; i++) {
    REAL *x = (REAL *)vector(basis, i);
    if (band.diagonal[i] < 0)
      for (int64_t j = 0; j < basis.bytes / (int64_t)sizeof *x; j++) x[j] = -x[j];
    band.diagonal[i] = fabs(band.diagonal[i]);
  }
}

static void TYPED(write_values)(Band band, double scale, bool is_solved, REAL *values) {
  for (int64_t i = 0; i < band.n; i++) values[i] = is_solved ? band.diagonal[i] * scale : NAN;
}

static void TYPED(write_vectors)(int64_t n, int64_t count, const SCALAR *columns, bool is_solved,
                                 SCALAR *matrix) {
  if (is_solved) TYPED(copy)(n, count, TYPED(view)(columns, n, true), false, matrix);
  else TYPED(fill)(n * count, NAN, matrix);
}

TF2HLO_ROUTINE(TYPED(tf2hlo_eigh)) {
  const int64_t n = sizes[0], has_vectors = sizes[1];
  const Band band = {n, scratch, (double *)scratch + n};
  SCALAR *work = (SCALAR *)(band.beside + n), *basis = work + n * n;
  SCALAR *taus = basis + n * n, *w = taus + n;
  for (int64_t task = begin; task < end; task++) {
    const SCALAR *a = (const SCALAR *)buffers[0] + task * n * n;
    TYPED(copy)(n, n, TYPED(view)(a, n, true), false, work);
    for (int64_t j = 1; j < n; j++) TYPED(fill)(j, 0, work + j * n);
    const REAL scale = TYPED(normalise)(n * n, work), largest = TYPED(largest_part)(n * n, work);
    bool is_solved = !isnan(scale);
    if (is_solved) {
      TYPED(tridiagonalise)(n, work, taus, w, band);
      if (has_vectors) TYPED(multiply_out)(n, n, n - 1, TYPED(view)(work, n, false), taus, 1, basis);
      const Basis turned = TYPED(basis)(basis, n, has_vectors);
      is_solved = diagonalise_symmetric(n, band.diagonal, band.beside, EPSILON, largest,
                                        has_vectors ? &turned : NULL);
      sort_values(band, 1, turned, (Basis){0});
    }
    TYPED(write_values)(band, scale, is_solved, (REAL *)buffers[1] + task * n);
    if (has_vectors)
      TYPED(write_vectors)(n, n, basis, is_solved, (SCALAR *)buffers[2] + task * n * n);
  }
}

// A wide matrix is decomposed as its adjoint, which is tall, and whose u is its v.
TF2HLO_ROUTINE(TYPED(tf2hlo_svd)) {
  const int64_t m = larger(sizes[0], sizes[1]), n = smaller(sizes[0], sizes[1]);
  const int64_t is_wide = sizes[0] < sizes[1], has_vectors = sizes[2], u_columns = sizes[3];
  const Band band = {n, scratch, (double *)scratch + n};
  SCALAR *work = (SCALAR *)(band.beside + n), *right = work + n * m, *taus = right + n * n;
  SCALAR *w = taus + 2 * n, *u = w + m, *v = u + u_columns * m;
  for (int64_t task = begin; task < end; task++) {
    const SCALAR *a = (const SCALAR *)buffers[0] + task * m * n;
    TYPED(copy)(n, m, TYPED(view)(a, sizes[1], !is_wide), is_wide, work);
    const REAL scale = TYPED(normalise)(n * m, work);
    bool is_solved = !isnan(scale);
    if (is_solved) {
      TYPED(bidiagonalise)(m, n, work, right, taus, w, band);
      if (has_vectors) {
        TYPED(multiply_out)(m, u_columns, n, TYPED(view)(work, m, false), taus, 0, u);
        TYPED(multiply_out)(n, n, n - 1, TYPED(view)(right, n, false), taus + n, 1, v);
      }
      const Basis us = TYPED(basis)(u, m, has_vectors), vs = TYPED(basis)(v, n, has_vectors);
      is_solved = diagonalise_bidiagonal(n, band.diagonal, band.beside, EPSILON,
                                         has_vectors ? &us : NULL, has_vectors ? &vs : NULL);
      TYPED(make_positive)(band, us);
      sort_values(band, -1, us, vs);
    }
    TYPED(write_values)(band, scale, is_solved, (REAL *)buffers[1] + task * n);
    if (!has_vectors) continue;
    SCALAR *tall = buffers[is_wide ? 3 : 2], *square = buffers[is_wide ? 2 : 3];
    TYPED(write_vectors)(m, u_columns, u, is_solved, tall + task * m * u_columns);
    TYPED(write_vectors)(n, n, v, is_solved, square + task * n * n);
  }
}
