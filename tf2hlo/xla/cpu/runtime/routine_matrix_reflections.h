// Template: Householder reflections, H = 1 - tau v adjoint(v). These act on columns, so their users
// hold matrices transposed: each row in memory is a contiguous column.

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
static void TYPED(multiply_out)(int64_t n, int64_t count, int64_t reflections, View vs,
                                const SCALAR *taus, int64_t shift, SCALAR *columns) {
  TYPED(fill)(count * n, 0, columns);
  // A few columns at a time, which stay in the cache.
  for (int64_t start = 0; start < count; start += BLOCK_ROWS) {
    const int64_t stop = smaller(start + BLOCK_ROWS, count);
    for (int64_t j = start; j < stop; j++) columns[j * n + j] = 1;
    for (int64_t k = smaller(reflections, stop - shift) - 1; k >= 0; k--) {
      const int64_t place = k + shift, first = larger(place, start);
      TYPED(reflect)(n - place, &AT(vs, k, place), taus[k], stop - first,
                     columns + first * n + place, n);
    }
  }
}
