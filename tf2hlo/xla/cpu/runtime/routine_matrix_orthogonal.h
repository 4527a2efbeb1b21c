// Template: QR, Hermitian eigenvalues and singular values. A task is one matrix.
//
// All rest on Householder reflections, H = 1 - tau v adjoint(v). These act on columns, so the
// scratch holds matrices transposed: each of its rows is a contiguous column.

// The largest real or imaginary part, or NaN where one is not finite.
VECTORISED static REAL TYPED(largest_part)(int64_t n, const SCALAR *x) {
  // Without their signs, floats are ordered as their bits are.
  BITS largest = 0, bits;
  for (int64_t i = 0; i < n * PARTS; i++) {
    memcpy(&bits, (const REAL *)x + i, sizeof bits);
    bits &= ~(BITS)0 >> 1;
    largest = bits > largest ? bits : largest;
  }
  REAL result;
  memcpy(&result, &largest, sizeof result);
  return isfinite(result) ? result : NAN;
}

// Divides by a power of two that brings the largest part near 1, so that no square overflows or
// matters once it underflows. Returns the divisor, or NaN and changes nothing.
VECTORISED static REAL TYPED(normalise)(int64_t n, SCALAR *x) {
  const REAL largest = TYPED(largest_part)(n, x);
  if (isnan(largest)) return NAN;
  if (largest == 0) return 1;
  const REAL divisor = fmin(fmax(ldexp(1, ilogb(largest)), TINY), 1 / TINY);
  for (int64_t i = 0; i < n * PARTS; i++) ((REAL *)x)[i] *= 1 / divisor;
  return divisor;
}

// Overwrites x with the v for which adjoint(H) x is (beta, 0, ..., 0). Returns the real beta.
VECTORISED static REAL TYPED(make_reflection)(int64_t n, SCALAR *x, SCALAR *tau) {
  REAL divisor = 1, tail, total;
  for (bool is_scaled = false;; is_scaled = true) {
    tail = __real__ TYPED(dot)(n - 1, x + 1, x + 1, true);
    total = tail + __real__ TYPED(times)(CONJUGATE(x[0]), x[0]);
    if (is_scaled || (total > TINY / (EPSILON * EPSILON) && total < 1 / TINY)) break;
    if (isnan(divisor = TYPED(normalise)(n, x))) divisor = 1;
  }
  const SCALAR head = x[0];
  x[0] = 1;
  if (tail + __imag__ head * __imag__ head <= TINY) {
    *tau = 0;
    return __real__ head * divisor;
  }
  const REAL beta = __real__ head >= 0 ? -sqrt(total) : sqrt(total);
  const SCALAR factor = 1 / (head - beta);
  for (int64_t i = 1; i < n; i++) x[i] = TYPED(times)(factor, x[i]);
  *tau = (beta - head) / beta;
  return beta * divisor;
}

// Multiplies `count` columns of length n, `stride` apart, by H.
VECTORISED static void TYPED(reflect)(int64_t n, const SCALAR *v, SCALAR tau, int64_t count,
                                      SCALAR *columns, int64_t stride) {
  if (tau == 0 || count <= 0) return;
  // Each product is taken a step ahead, so that its latency overlaps the update before it. An
  // array of products would do too, but GCC 12 misaligns one in a function that calls no other.
  SCALAR product = TYPED(dot)(n, v, columns, true);
  for (int64_t j = 0; j < count; j++) {
    const SCALAR factor = -TYPED(times)(tau, product);
    if (j + 1 < count) product = TYPED(dot)(n, v, columns + (j + 1) * stride, true);
    TYPED(add_multiple)(n, factor, v, columns + j * stride);
  }
}

// The first `count` columns of a product of reflections. The v of reflection k is row k of `vs`,
// from place k + shift on.
static void TYPED(multiply_out)(int64_t n, int64_t count, int64_t reflections, const SCALAR *vs,
                                const SCALAR *taus, int64_t shift, SCALAR *columns) {
  TYPED(fill)(count * n, 0, columns);
  // A few columns at a time, which stay in the cache.
  for (int64_t start = 0; start < count; start += BLOCK_ROWS) {
    const int64_t stop = smaller(start + BLOCK_ROWS, count);
    for (int64_t j = start; j < stop; j++) columns[j * n + j] = 1;
    for (int64_t k = smaller(reflections, stop - shift) - 1; k >= 0; k--) {
      const int64_t place = k + shift, first = larger(place, start);
      TYPED(reflect)(n - place, vs + k * n + place, taus[k], stop - first,
                     columns + first * n + place, n);
    }
  }
}

TF2HLO_ROUTINE(TYPED(tf2hlo_qr)) {
  const int64_t m = sizes[0], n = sizes[1], inner = sizes[2], steps = smaller(m, n);
  SCALAR *work = scratch, *basis = work + n * m, *taus = basis + inner * m;
  for (int64_t task = begin; task < end; task++) {
    const SCALAR *a = (const SCALAR *)buffers[0] + task * m * n;
    SCALAR *q = (SCALAR *)buffers[1] + task * m * inner;
    SCALAR *r = (SCALAR *)buffers[2] + task * inner * n;
    TYPED(copy)(n, m, TYPED(view)(a, n, true), false, work);
    TYPED(fill)(inner * n, 0, r);
    for (int64_t start = 0; start < n; start += BLOCK_ROWS) {
      const int64_t stop = smaller(start + BLOCK_ROWS, n);
      for (int64_t k = 0; k < smaller(steps, stop); k++) {
        SCALAR *v = work + k * m + k;
        const int64_t first = larger(k + 1, start);
        if (k >= start) r[k * n + k] = TYPED(make_reflection)(m - k, v, taus + k);
        TYPED(reflect)(m - k, v, CONJUGATE(taus[k]), stop - first, work + first * m + k, m);
        for (int64_t j = first; j < stop; j++) r[k * n + j] = work[j * m + k];
      }
    }
    TYPED(multiply_out)(m, inner, steps, work, taus, 0, basis);
    TYPED(copy)(m, inner, TYPED(view)(basis, m, true), false, q);
  }
}

// Reduces a Hermitian matrix, given by each column from the diagonal down, to a real tridiagonal
// one. The reflections take its place.
VECTORISED static void TYPED(tridiagonalise)(int64_t n, SCALAR *a, SCALAR *taus, SCALAR *w,
                                             Band band) {
  for (int64_t k = 0; k < n; k++) {
    band.diagonal[k] = __real__ a[k * n + k];
    const int64_t rest = n - k - 1;
    if (!rest) break;
    SCALAR *v = a + k * n + k + 1, *corner = v + n;
    band.beside[k] = TYPED(make_reflection)(rest, v, taus + k);
    const SCALAR tau = taus[k];
    // adjoint(H) A H is A - v adjoint(w) - w adjoint(v), for this w.
    TYPED(fill)(rest, 0, w);
    for (int64_t j = 0; j < rest; j++) {
      const SCALAR *column = corner + j * n + j;
      w[j] += __real__ column[0] * v[j] + TYPED(dot)(rest - j - 1, column + 1, v + j + 1, true);
      TYPED(add_multiple)(rest - j - 1, v[j], column + 1, w + j + 1);
    }
    for (int64_t j = 0; j < rest; j++) w[j] = TYPED(times)(tau, w[j]);
    TYPED(add_multiple)(rest, -TYPED(times)(tau, TYPED(dot)(rest, w, v, true)) / 2, v, w);
    for (int64_t j = 0; j < rest; j++) {
      TYPED(add_multiple)(rest - j, -CONJUGATE(w[j]), v + j, corner + j * n + j);
      TYPED(add_multiple)(rest - j, -CONJUGATE(v[j]), w + j, corner + j * n + j);
    }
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
      if (has_vectors) TYPED(multiply_out)(n, n, n - 1, work, taus, 1, basis);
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
        TYPED(multiply_out)(m, u_columns, n, work, taus, 0, u);
        TYPED(multiply_out)(n, n, n - 1, right, taus + n, 1, v);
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
