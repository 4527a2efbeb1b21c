// Template: the LU factorisation. A task is one matrix.
//
// Rows stay where they are until the end, so a panel never changes what others are reading. Each
// makes the swaps of the earlier panels in its own columns, and in its own copy of their order.

typedef BITS TYPED(Mask) __attribute__((vector_size(sizeof(Vector))));

// Eliminates within a panel, from its row `j` on. Rounded products are what cancel exactly in a
// singular matrix such as [[1, 3], [3, 9]].
UNFUSED static void TYPED(eliminate)(Panel p, int64_t j, int64_t n, int32_t *order,
                                     int32_t *pivots) {
  Row *const a = p.values;
  const int64_t vectors = (p.columns + LANES - 1) / LANES;
  int64_t best = j;
  for (int64_t i = j + 1; i < n; i++) best = MAGNITUDE(a[i][0]) > MAGNITUDE(a[best][0]) ? i : best;
  for (int64_t k = 0, top = j; k < p.columns; k++, top++) {
    pivots[top] = (int32_t)best;
    SWAP(order[top], order[best]);
    for (int64_t v = 0; v < vectors; v++) SWAP(((Vector *)a[top])[v], ((Vector *)a[best])[v]);
    const SCALAR pivot = a[top][k];
    const Vector *pivot_row = (const Vector *)a[top];
    const int64_t first = k / LANES, next = smaller(k + 1, WIDTH - 1);
    TYPED(Mask) beyond;
    for (int64_t lane = 0; lane < LANES * PARTS; lane++)
      beyond[lane] = -(BITS)(lane / PARTS > k % LANES);
    REAL largest = 0;
    for (int64_t i = best = top + 1; i < n; i++) {
      const SCALAR factor = pivot != 0 ? a[i][k] / pivot : a[i][k];
      TYPED(Mask) mask = beyond;
      for (int64_t v = first; v < vectors; v++, mask = ~(TYPED(Mask)){0}) {
        Vector product = __real__ factor * pivot_row[v];
        if (PARTS == 2) product += __imag__ factor * ALTERNATING * CROSSED(pivot_row[v]);
        ((Vector *)a[i])[v] -= (Vector)((TYPED(Mask))product & mask);
      }
      a[i][k] = factor;
      const REAL magnitude = MAGNITUDE(a[i][next]);
      if (magnitude > largest || i == top + 1) largest = magnitude, best = i;
    }
  }
}

typedef struct {
  int64_t n, stride;
  const SCALAR *a;
  SCALAR *unordered, *result;
  int32_t *pivots, *origins;
  strip_kernel *kernel;
  _Atomic int64_t ready;
} TYPED(Lu);

static void TYPED(lu_panel)(void *context, int64_t number, void *scratch) {
  TYPED(Lu) *lu = context;
  const int64_t n = lu->n, j = number * WIDTH;
  const Panel p = TYPED(take_panel)(&scratch, lu->kernel, n, n - j);
  int32_t *order = scratch;
  const Rows factor = {lu->unordered, lu->stride, order};
  for (int64_t i = 0; i < n; i++) order[i] = (int32_t)i;
  TYPED(load_rows)(n, p.columns, TYPED(view)(lu->a + j, n, false), false, p.values);
  // The latest panels may be unfinished, so they come in smaller groups. Those decide the rounding,
  // and so cannot depend on what is ready.
  for (int64_t start = 0, stop; start < j; start = stop) {
    stop = start + smaller(larger((j - start) / WIDTH / 2, 1) * WIDTH, DEPTH_BLOCK);
    pool_await(&lu->ready, stop);
    for (int64_t i = start; i < stop; i++) {
      SWAP(order[i], order[lu->pivots[i]]);
      if (lu->pivots[i] != i) swap_bytes(p.values[i], p.values[lu->pivots[i]], sizeof(Row));
    }
    TYPED(substitute)(p, factor, start, stop, true, true, NULL);
    TYPED(add_product)(p, stop, n, start, stop, factor, p.packed, p.values);
  }
  TYPED(eliminate)(p, j, n, order, lu->pivots);
  for (int64_t i = 0; i < n; i++)
    memcpy(lu->unordered + order[i] * lu->stride + j, p.values[i], p.columns * sizeof(SCALAR));
  if (j + p.columns == n) memcpy(lu->origins, order, n * sizeof *order);
  lu->ready = j + p.columns;
}

static void TYPED(order_row)(void *context, int64_t i, void *scratch) {
  const TYPED(Lu) *lu = context;
  memcpy(lu->result + i * lu->n, lu->unordered + lu->origins[i] * lu->stride,
         lu->n * sizeof(SCALAR));
}

TF2HLO_ROUTINE(TYPED(tf2hlo_lu)) {
  // Rows a power of two apart would crowd a few sets of the cache.
  const int64_t n = sizes[0], stride = (TYPED(panel_count)(n) | 1) * WIDTH;
  SCALAR *unordered = take(&scratch, n * stride * sizeof *unordered);
  for (int64_t task = begin; task < end; task++) {
    TYPED(Lu) lu = {n,
                    stride,
                    (const SCALAR *)buffers[0] + task * n * n,
                    unordered,
                    (SCALAR *)buffers[1] + task * n * n,
                    (int32_t *)buffers[2] + task * n,
                    (int32_t *)buffers[3] + task * n,
                    buffers[4]};
    const int64_t bytes = TYPED(panel_bytes)(n) + n * sizeof(int32_t);
    pool_share(&(shared_work){TYPED(lu_panel), &lu, TYPED(panel_count)(n), n * n * n / 48, bytes,
                              .is_ordered = true},
               scratch);
    pool_share(&(shared_work){TYPED(order_row), &lu, n, n * n / 4}, NULL);
  }
}
