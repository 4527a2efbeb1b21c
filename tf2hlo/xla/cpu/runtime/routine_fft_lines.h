// Template: Stockham's transform on several lines at once. Point j of lane l stands at
// j * lanes + l, with real and imaginary parts apart, so every inner loop is a plain vector loop.

#define Planes TYPED(Planes)
#define Plan TYPED(Plan)

typedef struct {
  REAL *re, *im;
} Planes;

typedef struct {
  int64_t n, length, lanes;  // `length` exceeds n where the transform is a convolution.
  Planes roots, chirp, filter, data, spare;
} Plan;

// Sets (re, im) to the product of two complex numbers.
#define MULTIPLY(re, im, a_re, a_im, b_re, b_im)                                \
  do {                                                                          \
    const __typeof__((a_re) * (b_re)) real = (a_re) * (b_re) - (a_im) * (b_im); \
    (im) = (a_re) * (b_im) + (a_im) * (b_re);                                   \
    (re) = real;                                                                \
  } while (0)

static Planes TYPED(take_planes)(REAL **unused, int64_t points) {
  const int64_t size = plane_size(points);
  *unused += 2 * size;
  return (Planes){*unused - 2 * size, *unused - size};
}

// The first `count` powers of exp(-2 pi i / n). Each is one product of two accurate ones.
VECTORISED static Planes TYPED(make_roots)(REAL **unused, int64_t count, int64_t n) {
  enum { LONGEST_RUN = 256 };
  const Planes roots = TYPED(take_planes)(unused, count);
  int64_t run = 1;
  while (run < LONGEST_RUN && run * run < count / 4) run *= 2;
  double fine_re[LONGEST_RUN], fine_im[LONGEST_RUN], re, im;
  for (int64_t j = 0; j < run; j++) unit_root(j, n, fine_re + j, fine_im + j);
  for (int64_t start = 0; start < count; start += run) {
    unit_root(start, n, &re, &im);
    for (int64_t j = 0; j < smaller(run, count - start); j++)
      MULTIPLY(roots.re[start + j], roots.im[start + j], re, im, fine_re[j], fine_im[j]);
  }
  return roots;
}

// Transforms `radix` points in place, given the cosines and sines of the multiples of its angle.
INLINED void TYPED(butterfly)(int radix, const REAL *cosines, const REAL *sines, REAL *re,
                              REAL *im) {
  if (radix % 2 == 0) {
    for (int j = 0, half = radix / 2; j < half; j++) {
      const REAL a = re[j + half], b = im[j + half];
      re[j + half] = re[j] - a, im[j + half] = im[j] - b;
      re[j] += a, im[j] += b;
    }
    if (radix == 2) return;
    const REAL a = re[0] - re[1], b = im[0] - im[1], c = re[2] - im[3], d = im[2] + re[3];
    re[0] += re[1], im[0] += im[1];
    re[1] = re[2] + im[3], im[1] = im[2] - re[3];
    re[2] = a, im[2] = b, re[3] = c, im[3] = d;
    return;
  }
  // Points j and radix - j meet the same cosine and opposite sines.
  REAL sum_re[SMALL_RADIX], sum_im[SMALL_RADIX], gap_re[SMALL_RADIX], gap_im[SMALL_RADIX];
  for (int j = 1; j <= radix / 2; j++) {
    sum_re[j] = re[j] + re[radix - j], sum_im[j] = im[j] + im[radix - j];
    gap_re[j] = re[j] - re[radix - j], gap_im[j] = im[j] - im[radix - j];
  }
  for (int k = 1; k <= radix / 2; k++) {
    REAL even_re = re[0], even_im = im[0], odd_re = 0, odd_im = 0;
    for (int j = 1; j <= radix / 2; j++) {
      const int turn = j * k % radix, mirrored = turn > radix / 2;
      const REAL c = cosines[mirrored ? radix - turn : turn];
      const REAL s = mirrored ? -sines[radix - turn] : sines[turn];
      even_re += c * sum_re[j], even_im += c * sum_im[j];
      odd_re += s * gap_im[j], odd_im -= s * gap_re[j];
    }
    re[k] = even_re + odd_re, im[k] = even_im + odd_im;
    re[radix - k] = even_re - odd_re, im[radix - k] = even_im - odd_im;
  }
  for (int j = 1; j <= radix / 2; j++) re[0] += sum_re[j], im[0] += sum_im[j];
}

// Splits `width` interleaved transforms of `radix * parts` points each into `radix` times as many.
// Every `root_step`th root is a root of their length.
INLINED void TYPED(small_pass)(int radix, int64_t parts, int64_t width, Planes roots,
                               int64_t root_step, Planes from, Planes to) {
  REAL cosines[SMALL_RADIX], sines[SMALL_RADIX], twiddle_re[SMALL_RADIX], twiddle_im[SMALL_RADIX];
  for (int k = 1; k <= radix / 2; k++)
    cosines[k] = roots.re[k * parts * root_step], sines[k] = -roots.im[k * parts * root_step];
  for (int64_t p = 0; p < parts; p++) {
    for (int k = 1; k < radix; k++)
      twiddle_re[k] = roots.re[k * p * root_step], twiddle_im[k] = roots.im[k * p * root_step];
#pragma GCC ivdep
    for (int64_t q = 0; q < width; q++) {
      REAL re[SMALL_RADIX], im[SMALL_RADIX];
      for (int j = 0; j < radix; j++)
        re[j] = from.re[(p + j * parts) * width + q], im[j] = from.im[(p + j * parts) * width + q];
      TYPED(butterfly)(radix, cosines, sines, re, im);
      for (int k = 1; k < radix; k++)
        MULTIPLY(re[k], im[k], re[k], im[k], twiddle_re[k], twiddle_im[k]);
      for (int k = 0; k < radix; k++)
        to.re[(p * radix + k) * width + q] = re[k], to.im[(p * radix + k) * width + q] = im[k];
    }
  }
}

// The butterflies of any odd radix in the part `p`, for the places from `q` on. A `Lanes` is one or
// several of them. The same sums and gaps as above serve a result and its mirror image.
#define LARGE_BUTTERFLIES(Lanes)                                                                 \
  for (const int64_t count = sizeof(Lanes) / sizeof(REAL); q + count <= width; q += count) {     \
    const Lanes first_re = *(Lanes *)(x.re + q), first_im = *(Lanes *)(x.im + q);                \
    Lanes sum_re[MOST_PAIRS], sum_im[MOST_PAIRS], gap_re[MOST_PAIRS], gap_im[MOST_PAIRS];        \
    Lanes total_re = first_re, total_im = first_im;                                              \
    for (int64_t j = 1; j <= radix / 2; j++) {                                                   \
      const int64_t a = j * parts * width + q, b = (radix - j) * parts * width + q;              \
      total_re += sum_re[j] = *(Lanes *)(x.re + a) + *(Lanes *)(x.re + b);                       \
      total_im += sum_im[j] = *(Lanes *)(x.im + a) + *(Lanes *)(x.im + b);                       \
      gap_re[j] = *(Lanes *)(x.re + a) - *(Lanes *)(x.re + b);                                   \
      gap_im[j] = *(Lanes *)(x.im + a) - *(Lanes *)(x.im + b);                                   \
    }                                                                                            \
    *(Lanes *)(y.re + q) = total_re, *(Lanes *)(y.im + q) = total_im;                            \
    for (int64_t k = 1; k <= radix / 2; k++) {                                                   \
      Lanes even_re = first_re, even_im = first_im, odd_re = {0}, odd_im = {0};                  \
      for (int64_t j = 1; j <= radix / 2; j++) {                                                 \
        even_re += cosines[k][j] * sum_re[j], even_im += cosines[k][j] * sum_im[j];              \
        odd_re += sines[k][j] * gap_im[j], odd_im -= sines[k][j] * gap_re[j];                    \
      }                                                                                          \
      const int64_t a = k * width + q, b = (radix - k) * width + q;                              \
      const int64_t own = k * p * root_step, mirrored = (radix - k) * p * root_step;             \
      MULTIPLY(*(Lanes *)(y.re + a), *(Lanes *)(y.im + a), even_re + odd_re, even_im + odd_im,   \
               roots.re[own], roots.im[own]);                                                    \
      MULTIPLY(*(Lanes *)(y.re + b), *(Lanes *)(y.im + b), even_re - odd_re, even_im - odd_im,   \
               roots.re[mirrored], roots.im[mirrored]);                                          \
    }                                                                                            \
  }

typedef REAL TYPED(Vector) __attribute__((vector_size(32), aligned(sizeof(REAL)), may_alias));

INLINED void TYPED(large_pass)(int64_t radix, int64_t parts, int64_t width, Planes roots,
                               int64_t root_step, Planes from, Planes to) {
  REAL cosines[MOST_PAIRS][MOST_PAIRS], sines[MOST_PAIRS][MOST_PAIRS];
  for (int64_t k = 1; k <= radix / 2; k++)
    for (int64_t j = 1, turn = k; j <= radix / 2; j++, turn += turn + k < radix ? k : k - radix) {
      cosines[k][j] = roots.re[turn * parts * root_step];
      sines[k][j] = -roots.im[turn * parts * root_step];
    }
  for (int64_t p = 0; p < parts; p++) {
    const Planes x = {from.re + p * width, from.im + p * width};
    const Planes y = {to.re + p * radix * width, to.im + p * radix * width};
    int64_t q = 0;
    LARGE_BUTTERFLIES(TYPED(Vector))
    LARGE_BUTTERFLIES(REAL)
  }
}

// Transforms `length` points of each lane. The result is in `data` again.
VECTORISED static void TYPED(run_passes)(Plan *plan, int64_t lanes) {
  for (int64_t rest = plan->length, done = 1, radix; rest > 1; done *= radix) {
    rest /= radix = next_radix(rest);
    const Planes roots = plan->roots, from = plan->data, to = plan->spare;
    switch (radix) {
      case 2: TYPED(small_pass)(2, rest, done * lanes, roots, done, from, to); break;
      case 3: TYPED(small_pass)(3, rest, done * lanes, roots, done, from, to); break;
      case 4: TYPED(small_pass)(4, rest, done * lanes, roots, done, from, to); break;
      case 5: TYPED(small_pass)(5, rest, done * lanes, roots, done, from, to); break;
      case 7: TYPED(small_pass)(7, rest, done * lanes, roots, done, from, to); break;
      default: TYPED(large_pass)(radix, rest, done * lanes, roots, done, from, to);
    }
    SWAP(plan->data, plan->spare);
  }
}

VECTORISED static void TYPED(multiply_points)(int64_t count, int64_t lanes, Planes x, Planes by) {
  for (int64_t j = 0; j < count; j++) {
    const REAL re = by.re[j], im = by.im[j];
    for (int64_t i = j * lanes; i < (j + 1) * lanes; i++)
      MULTIPLY(x.re[i], x.im[i], x.re[i], x.im[i], re, im);
  }
}

static void TYPED(clear_points)(int64_t start, int64_t stop, Planes x) {
  memset(x.re + start, 0, (stop - start) * sizeof(REAL));
  memset(x.im + start, 0, (stop - start) * sizeof(REAL));
}

// Exchanging the real and imaginary parts, before and after, turns a transform into its inverse.
INLINED void TYPED(exchange_parts)(Plan *plan) { SWAP(plan->data.re, plan->data.im); }

// Transforms the n points of each lane, where need be as a convolution with a chirp (Bluestein).
static void TYPED(transform)(Plan *plan, int64_t lanes, bool is_inverse) {
  if (is_inverse) TYPED(exchange_parts)(plan);
  if (plan->length > plan->n) {
    TYPED(multiply_points)(plan->n, lanes, plan->data, plan->chirp);
    TYPED(clear_points)(plan->n * lanes, plan->length * lanes, plan->data);
    TYPED(run_passes)(plan, lanes);
    TYPED(multiply_points)(plan->length, lanes, plan->data, plan->filter);
    TYPED(exchange_parts)(plan);
    TYPED(run_passes)(plan, lanes);
    TYPED(exchange_parts)(plan);
    TYPED(multiply_points)(plan->n, lanes, plan->data, plan->chirp);
  } else {
    TYPED(run_passes)(plan, lanes);
  }
  if (is_inverse) TYPED(exchange_parts)(plan);
}

// `work` is the two arrays that all plans share.
static Plan TYPED(make_plan)(int64_t n, int64_t capacity, const Planes *work, REAL **unused) {
  Plan plan = {n, working_length(n), MOST_LANES, .data = work[0], .spare = work[1]};
  const int64_t length = plan.length;
  while (plan.lanes * n > capacity) plan.lanes /= 2;
  plan.roots = TYPED(make_roots)(unused, length, length);
  if (length == n) return plan;
  plan.chirp = TYPED(take_planes)(unused, n);
  plan.filter = TYPED(take_planes)(unused, length);
  REAL *beyond = *unused;
  const Planes halves = TYPED(make_roots)(&beyond, 2 * n, 2 * n);
  TYPED(clear_points)(0, length, plan.data);
  for (int64_t j = 0, square = 0; j < n; square = (square + 2 * j++ + 1) % (2 * n)) {
    const int64_t mirror = j ? length - j : 0;
    plan.chirp.re[j] = halves.re[square], plan.chirp.im[j] = halves.im[square];
    plan.data.re[j] = plan.data.re[mirror] = halves.re[square] / length;
    plan.data.im[j] = plan.data.im[mirror] = -halves.im[square] / length;
  }
  TYPED(run_passes)(&plan, 1);
  memcpy(plan.filter.re, plan.data.re, length * sizeof(REAL));
  memcpy(plan.filter.im, plan.data.im, length * sizeof(REAL));
  return plan;
}

#include "routine_fft_axes.h"

#undef REAL
#undef SUFFIX
