// Template: moves the lines along each axis of an array through the transform, a few at a time.

#define Axis TYPED(Axis)
#define Quad TYPED(Quad)

typedef REAL Quad __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL)), may_alias));

#define QUAD(pointer) (*(Quad *)(pointer))
#define EVENS(a, b) ((Quad){a[0], a[2], b[0], b[2]})
#define ODDS(a, b) ((Quad){a[1], a[3], b[1], b[3]})
#define LOW_PAIRS(a, b) ((Quad){a[0], b[0], a[1], b[1]})
#define HIGH_PAIRS(a, b) ((Quad){a[2], b[2], a[3], b[3]})

INLINED void TYPED(transpose_quads)(Quad *x) {
  const Quad a = {x[0][0], x[1][0], x[0][2], x[1][2]}, b = {x[0][1], x[1][1], x[0][3], x[1][3]};
  const Quad c = {x[2][0], x[3][0], x[2][2], x[3][2]}, d = {x[2][1], x[3][1], x[2][3], x[3][3]};
  x[0] = (Quad){a[0], a[1], c[0], c[1]}, x[1] = (Quad){b[0], b[1], d[0], d[1]};
  x[2] = (Quad){a[2], a[3], c[2], c[3]}, x[3] = (Quad){b[2], b[3], d[2], d[3]};
}

// How many of the points of each line move as vectors: all if the lines are neighbours, and pairs
// of them, turned in registers, if each line is contiguous.
INLINED int64_t TYPED(vector_points)(const int64_t *starts, int64_t step, int64_t count,
                                     int64_t lanes) {
  if (lanes % 4) return 0;
  return step == 2 ? count / 2 * 2 : starts[lanes - 1] - starts[0] == 2 * (lanes - 1) ? count : 0;
}

// Copies complex lines into lanes. Line l starts at `starts[l]` and its points are `step` apart.
VECTORISED static void TYPED(read_lines)(const REAL *from, const int64_t *starts, int64_t step,
                                         int64_t count, int64_t lanes, Planes to) {
  const int64_t done = TYPED(vector_points)(starts, step, count, lanes);
  for (int64_t l = 0; step == 2 && done && l < lanes; l += 4) {
    const REAL *lines[4];
    for (int i = 0; i < 4; i++) lines[i] = from + starts[l + i];
    for (int64_t j = 0; j < done; j += 2) {
      Quad x[4];
      for (int i = 0; i < 4; i++) x[i] = QUAD(lines[i] + 2 * j);
      TYPED(transpose_quads)(x);
      for (int i = 0; i < 4; i++) QUAD((i % 2 ? to.im : to.re) + (j + i / 2) * lanes + l) = x[i];
    }
  }
  const REAL *first = from + starts[0];
  for (int64_t j = 0; step != 2 && j < done; j++, first += step)
    for (int64_t l = 0; l < lanes; l += 4) {
      __builtin_prefetch(first + LINES_AHEAD * step + 2 * l);
      const Quad a = QUAD(first + 2 * l), b = QUAD(first + 2 * l + 4);
      QUAD(to.re + j * lanes + l) = EVENS(a, b), QUAD(to.im + j * lanes + l) = ODDS(a, b);
    }
  for (int64_t l = 0; l < lanes; l++)
    for (int64_t j = done; j < count; j++) {
      const REAL *point = from + starts[l] + j * step;
      to.re[j * lanes + l] = point[0], to.im[j * lanes + l] = point[1];
    }
}

VECTORISED static void TYPED(write_lines)(Planes from, const int64_t *starts, int64_t step,
                                          int64_t count, int64_t lanes, REAL scale, REAL *to) {
  const int64_t done = TYPED(vector_points)(starts, step, count, lanes);
  for (int64_t l = 0; step == 2 && done && l < lanes; l += 4) {
    REAL *lines[4];
    for (int i = 0; i < 4; i++) lines[i] = to + starts[l + i];
    for (int64_t j = 0; j < done; j += 2) {
      Quad x[4];
      for (int i = 0; i < 4; i++) x[i] = QUAD((i % 2 ? from.im : from.re) + (j + i / 2) * lanes + l);
      TYPED(transpose_quads)(x);
      for (int i = 0; i < 4; i++) QUAD(lines[i] + 2 * j) = x[i] * scale;
    }
  }
  REAL *first = to + starts[0];
  for (int64_t j = 0; step != 2 && j < done; j++, first += step)
    for (int64_t l = 0; l < lanes; l += 4) {
      __builtin_prefetch(first + LINES_AHEAD * step + 2 * l, 1);
      const Quad re = QUAD(from.re + j * lanes + l) * scale, im = QUAD(from.im + j * lanes + l) * scale;
      QUAD(first + 2 * l) = LOW_PAIRS(re, im), QUAD(first + 2 * l + 4) = HIGH_PAIRS(re, im);
    }
  for (int64_t l = 0; l < lanes; l++)
    for (int64_t j = done; j < count; j++) {
      REAL *point = to + starts[l] + j * step;
      point[0] = from.re[j * lanes + l] * scale, point[1] = from.im[j * lanes + l] * scale;
    }
}

// The lines along the middle axis of an [outer, n, inner] array. `to` may be `from`. Real rows have
// no inner axis, and may be transformed at half their length, with the `roots` of the whole.
typedef struct {
  Plan plan;
  Planes roots;
  bool is_inverse;
  int64_t room, lines, n, inner;
  const REAL *from;
  REAL *to;
} Axis;

// The plan, with a thread's own memory and the lanes of one item.
static Plan TYPED(plan_for)(const Axis *axis, int64_t item, void *scratch) {
  Plan plan = axis->plan;
  REAL *unused = scratch;
  plan.data = TYPED(take_planes)(&unused, axis->room);
  plan.spare = TYPED(take_planes)(&unused, axis->room);
  plan.lanes = smaller(plan.lanes, axis->lines - item * plan.lanes);
  return plan;
}

static void TYPED(transform_lines)(void *context, int64_t item, void *scratch) {
  const Axis *axis = context;
  Plan plan = TYPED(plan_for)(axis, item, scratch);
  const int64_t n = axis->n, inner = axis->inner, line = item * axis->plan.lanes;
  int64_t starts[MOST_LANES];
  for (int64_t l = 0; l < plan.lanes; l++)
    starts[l] = 2 * ((line + l) / inner * inner * n + (line + l) % inner);
  TYPED(read_lines)(axis->from, starts, 2 * inner, n, plan.lanes, plan.data);
  TYPED(transform)(&plan, plan.lanes, axis->is_inverse);
  const REAL scale = axis->is_inverse ? 1.0 / n : 1;
  TYPED(write_lines)(plan.data, starts, 2 * inner, n, plan.lanes, scale, axis->to);
}

// A real line of 2 n points is transformed as n complex ones. This turns that spectrum into twice
// the line's own n + 1 terms, or the line's terms into twice that spectrum.
VECTORISED static void TYPED(untangle)(Plan *plan, int64_t lanes, Planes roots, bool is_inverse) {
  const int64_t n = plan->n;
  const Planes from = plan->data, to = plan->spare;
  for (int64_t l = 0; l < lanes; l++) {
    const REAL a = from.re[l], b = is_inverse ? from.re[n * lanes + l] : from.im[l];
    if (is_inverse) {
      to.re[l] = a + b, to.im[l] = a - b;
    } else {
      to.re[l] = 2 * (a + b), to.re[n * lanes + l] = 2 * (a - b);
      to.im[l] = to.im[n * lanes + l] = 0;
    }
  }
  for (int64_t k = 1; k < n; k++) {
    const REAL c = roots.im[k], s = is_inverse ? roots.re[k] : -roots.re[k];
#pragma GCC ivdep
    for (int64_t l = 0; l < lanes; l++) {
      const int64_t i = k * lanes + l, mirror = (n - k) * lanes + l;
      const REAL gap_re = from.re[i] - from.re[mirror], gap_im = from.im[i] + from.im[mirror];
      to.re[i] = from.re[i] + from.re[mirror] + (c * gap_re - s * gap_im);
      to.im[i] = from.im[i] - from.im[mirror] + (c * gap_im + s * gap_re);
    }
  }
  SWAP(plan->data, plan->spare);
}

INLINED void TYPED(row_starts)(int64_t row_size, int64_t *starts) {
  for (int64_t l = 0; l < MOST_LANES; l++) starts[l] = l * row_size;
}

// From real rows of n points to their half spectra.
static void TYPED(transform_real_rows)(void *context, int64_t item, void *scratch) {
  const Axis *axis = context;
  Plan plan = TYPED(plan_for)(axis, item, scratch);
  const int64_t n = axis->n, terms = n / 2 + 1, lanes = plan.lanes, row = item * axis->plan.lanes;
  const REAL *from = axis->from + row * n;
  int64_t real_starts[MOST_LANES], starts[MOST_LANES];
  TYPED(row_starts)(n, real_starts), TYPED(row_starts)(2 * terms, starts);
  if (n % 2) {
    TYPED(clear_points)(0, n * lanes, plan.data);
    for (int64_t j = 0; j < n; j++)
      for (int64_t l = 0; l < lanes; l++) plan.data.re[j * lanes + l] = from[l * n + j];
    TYPED(transform)(&plan, lanes, false);
    for (int64_t l = 0; l < lanes; l++) plan.data.im[l] = 0;
  } else {
    TYPED(read_lines)(from, real_starts, 2, n / 2, lanes, plan.data);
    TYPED(transform)(&plan, lanes, false);
    TYPED(untangle)(&plan, lanes, axis->roots, false);
  }
  REAL *to = axis->to + row * 2 * terms;
  TYPED(write_lines)(plan.data, starts, 2, terms, lanes, n % 2 ? 1 : 0.5, to);
}

// From half spectra to real rows of n points.
static void TYPED(restore_real_rows)(void *context, int64_t item, void *scratch) {
  const Axis *axis = context;
  Plan plan = TYPED(plan_for)(axis, item, scratch);
  const int64_t n = axis->n, terms = n / 2 + 1, lanes = plan.lanes, row = item * axis->plan.lanes;
  const REAL scale = 1.0 / n;
  const Planes x = plan.data;
  REAL *to = axis->to + row * n;
  int64_t real_starts[MOST_LANES], starts[MOST_LANES];
  TYPED(row_starts)(n, real_starts), TYPED(row_starts)(2 * terms, starts);
  TYPED(read_lines)(axis->from + row * 2 * terms, starts, 2, terms, lanes, x);
  if (n % 2) {
    for (int64_t l = 0; l < lanes; l++) x.im[l] = 0;
    for (int64_t k = terms; k < n; k++)
      for (int64_t l = 0; l < lanes; l++) {
        x.re[k * lanes + l] = x.re[(n - k) * lanes + l];
        x.im[k * lanes + l] = -x.im[(n - k) * lanes + l];
      }
    TYPED(transform)(&plan, lanes, true);
    for (int64_t j = 0; j < n; j++)
      for (int64_t l = 0; l < lanes; l++) to[l * n + j] = plan.data.re[j * lanes + l] * scale;
  } else {
    TYPED(untangle)(&plan, lanes, axis->roots, true);
    TYPED(transform)(&plan, lanes, true);
    TYPED(write_lines)(plan.data, real_starts, 2, n / 2, lanes, scale, to);
  }
}

static void TYPED(share_lines)(void (*function)(void *, int64_t, void *), Axis axis, int64_t outer,
                               int64_t inner, const REAL *from, REAL *to, void *scratch) {
  axis.lines = outer * inner, axis.inner = inner, axis.from = from, axis.to = to;
  const int64_t items = (axis.lines + axis.plan.lanes - 1) / axis.plan.lanes;
  const int64_t bytes = 4 * plane_size(axis.room) * sizeof(REAL);
  pool_share(&(shared_work){function, &axis, items, 4 * axis.lines * axis.n, bytes}, scratch);
}

TF2HLO_ROUTINE(TYPED(tf2hlo_fft)) {
  const Transform *t = (const Transform *)sizes;
  const int64_t last = t->rank - 1, n = t->lengths[last], terms = t->is_real ? n / 2 + 1 : n;
  const bool takes_reals = t->is_real && !t->is_inverse, gives_reals = t->is_real && t->is_inverse;

  REAL *unused = scratch;
  Planes work[2];
  Axis axes[3];
  int64_t rows = 1;
  for (int i = 0; i < 2; i++) work[i] = TYPED(take_planes)(&unused, t->room);
  for (int64_t a = 0; a <= last; a++) {
    const bool is_halved = a == last && t->is_real && n % 2 == 0;
    const Plan plan = TYPED(make_plan)(t->lengths[a] >> is_halved, t->capacity, work, &unused);
    const Planes roots = is_halved ? TYPED(make_roots)(&unused, n / 2, n) : (Planes){0};
    axes[a] = (Axis){plan, roots, t->is_inverse, t->room, .n = t->lengths[a]};
    if (a < last) rows *= t->lengths[a];
  }

  for (int64_t task = begin; task < end; task++) {
    const int64_t first = task * t->group, count = smaller(t->group, t->batch - first);
    const REAL *from = (const REAL *)buffers[0] + first * rows * (takes_reals ? n : 2 * terms);
    REAL *result = (REAL *)buffers[1] + first * rows * (gives_reals ? n : 2 * terms);
    REAL *to = gives_reals ? unused : result;
    if (!gives_reals) {
      TYPED(share_lines)(takes_reals ? TYPED(transform_real_rows) : TYPED(transform_lines),
                         axes[last], count * rows, 1, from, to, scratch);
      from = to;
    }
    for (int64_t a = 0, outer = count, inner = rows * terms; a < last; a++) {
      inner /= t->lengths[a];
      TYPED(share_lines)(TYPED(transform_lines), axes[a], outer, inner, from, to, scratch);
      outer *= t->lengths[a];
      from = to;
    }
    if (gives_reals)
      TYPED(share_lines)(TYPED(restore_real_rows), axes[last], count * rows, 1, from, result, scratch);
  }
}
