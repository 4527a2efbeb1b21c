// Template: the QR factorisation. A task is one matrix.
//
// The product of a panel's reflections is 1 - V T adjoint(V) (Schreiber and Van Loan), which takes
// three matrix products to apply to a later panel.

typedef struct {
  Row t[WIDTH], adjoint_t[WIDTH];
} TYPED(Coupling);

typedef struct {
  int64_t m, n, inner, steps;
  const SCALAR *a;
  SCALAR *q, *r;
  strip_kernel *kernel;
  SCALAR *columns, *taus;  // Row k has the v of reflection k, from place k on.
  // The rest exist only with several panels. `vs` has each one's V, in m rows.
  Row *vs;
  TYPED(Coupling) * couplings;
  _Atomic int64_t ready;
} TYPED(Qr);

// Gives adjoint(V) c, for the V of the panel that starts at column j.
VECTORISED static void TYPED(project)(const TYPED(Qr) * qr, int64_t j, Panel p, Row *c, Row *to) {
  const int64_t m = qr->m, count = smaller(WIDTH, qr->steps - j);
  memset(to, 0, count * sizeof *to);
  p.run = smaller((m - j) / 8 + 4, DEPTH_BLOCK);  // As exact as a dot with eight lanes.
  if (PARTS == 2) TYPED(pack_rows)(m - j, c + j, 1, true, p.packed + j * PARTS);
  TYPED(add_product)(p, 0, count, j, m, (Rows){qr->columns + j * m, m}, PARTS == 2 ? p.packed : c, to);
  for (int64_t i = 0; PARTS == 2 && i < count; i++)
    for (int64_t k = 0; k < WIDTH; k++) to[i][k] = CONJUGATE(to[i][k]);
}

// Multiplies a panel by the reflections of the one that starts at column j, or by their adjoint.
VECTORISED static void TYPED(reflect_panel)(const TYPED(Qr) * qr, int64_t j, bool adjoint, Panel p) {
  const int64_t m = qr->m, count = smaller(WIDTH, qr->steps - j);
  const TYPED(Coupling) *coupling = qr->couplings + j / WIDTH;
  _Alignas(64) Row w[WIDTH], packed[WIDTH * PARTS];
  TYPED(project)(qr, j, p, p.values, w);
  TYPED(pack_rows)(count, w, 1, false, packed);
  memset(w, 0, sizeof w);
  const Rows t = {adjoint ? *coupling->adjoint_t : *coupling->t, WIDTH};
  TYPED(add_product)(p, 0, count, 0, count, t, packed, w);
  TYPED(pack_rows)(count, w, -1, false, packed);
  TYPED(add_product)(p, j, m, 0, count, (Rows){qr->vs[j / WIDTH * m], WIDTH}, packed, p.values);
}

// Makes V and T of the reflections that start at column j.
VECTORISED static void TYPED(couple)(TYPED(Qr) * qr, int64_t j, Panel p) {
  const int64_t m = qr->m, count = smaller(WIDTH, qr->steps - j);
  TYPED(Coupling) *coupling = qr->couplings + j / WIDTH;
  Row *v = qr->vs + j / WIDTH * m, *t = coupling->t;
  _Alignas(64) Row products[WIDTH];
  for (int64_t k = 1; k < count; k++) TYPED(fill)(k, 0, qr->columns + (j + k) * m + j);
  TYPED(load_rows)(m - j, count, TYPED(view)(qr->columns + j * m + j, m, true), false, v + j);
  TYPED(project)(qr, j, p, v, products);
  memset(t, 0, sizeof coupling->t);
  for (int64_t k = count - 1; k >= 0; k--) {
    TYPED(subtract_rows)(count - k - 1, t + k + 1, products[k] + k + 1, 1, false, t[k]);
    t[k][k] = 1;
    for (int64_t i = k; i < count; i++) t[k][i] = TYPED(times)(qr->taus[j + k], t[k][i]);
  }
  TYPED(copy)(WIDTH, WIDTH, TYPED(view)(*t, WIDTH, true), true, *coupling->adjoint_t);
}

static void TYPED(r_panel)(void *context, int64_t number, void *scratch) {
  TYPED(Qr) *qr = context;
  const int64_t m = qr->m, n = qr->n, j = number * WIDTH, above = smaller(j, m);
  const Panel p = TYPED(take_panel)(&scratch, qr->kernel, qr->vs ? m : 0, n - j);
  View rest = TYPED(view)(qr->a + j, n, false);
  if (j) {
    TYPED(load_rows)(m, p.columns, rest, false, p.values);
    for (int64_t earlier = 0; earlier < above; earlier += WIDTH) {
      pool_await(&qr->ready, earlier + 1);
      TYPED(reflect_panel)(qr, earlier, true, p);
    }
    rest = TYPED(view)(*p.values, WIDTH, false);
    TYPED(copy_to)(above, p.columns, rest, false, qr->r + j, n);
  }
  if (j >= m) return;
  SCALAR *own = qr->columns + j * m;
  TYPED(copy_to)(p.columns, m - j, TYPED(transposed)(TYPED(corner)(rest, j, 0)), false, own + j, m);
  for (int64_t k = j, stop = j + p.columns; k < smaller(stop, m); k++) {
    SCALAR *v = qr->columns + k * m + k;
    TYPED(fill)(k, 0, qr->r + k * n);
    qr->r[k * n + k] = TYPED(make_reflection)(m - k, v, qr->taus + k);
    TYPED(reflect)(m - k, v, CONJUGATE(qr->taus[k]), stop - k - 1, v + m, m);
    for (int64_t i = k + 1; i < stop; i++) qr->r[k * n + i] = qr->columns[i * m + k];
  }
  if (qr->vs) TYPED(couple)(qr, j, p);
  qr->ready = j + WIDTH;
}

// The last panel takes longest, and so goes first.
static void TYPED(q_panel)(void *context, int64_t number, void *scratch) {
  const TYPED(Qr) *qr = context;
  const int64_t m = qr->m, j = (TYPED(panel_count)(qr->inner) - 1 - number) * WIDTH;
  const Panel p = TYPED(take_panel)(&scratch, qr->kernel, qr->vs ? m : 0, qr->inner - j);
  const int64_t own = larger(smaller(qr->steps - j, WIDTH), 0), first = own ? j : 0;
  const View vs = TYPED(view)(qr->columns + first * m + first, m, false);
  TYPED(multiply_out)(m - j, p.columns, own, vs, qr->taus + first, 0, scratch);
  View found = TYPED(view)(scratch, m - j, true);
  if (j) {
    memset(p.values, 0, j * sizeof(Row));
    TYPED(load_rows)(m - j, p.columns, found, false, p.values + j);
    for (int64_t earlier = j - WIDTH; earlier >= 0; earlier -= WIDTH)
      if (earlier < qr->steps) TYPED(reflect_panel)(qr, earlier, false, p);
    found = TYPED(view)(*p.values, WIDTH, false);
  }
  TYPED(copy_to)(m, p.columns, found, false, qr->q + j, qr->inner);
}

TF2HLO_ROUTINE(TYPED(tf2hlo_qr)) {
  const int64_t m = sizes[0], n = sizes[1], inner = sizes[2], steps = smaller(m, n);
  const int64_t blocks = TYPED(panel_count)(steps), cycles = m * larger(n, inner) * steps / 8;
  TYPED(Qr) qr = {m, n, inner, steps, .kernel = buffers[3]};
  qr.columns = take(&scratch, smaller(n, blocks * WIDTH) * m * sizeof(SCALAR));
  qr.taus = take(&scratch, steps * sizeof(SCALAR));
  if (larger(n, inner) > WIDTH) {
    qr.vs = take(&scratch, blocks * m * sizeof(Row));
    qr.couplings = take(&scratch, blocks * sizeof *qr.couplings);
  }
  const int64_t bytes = TYPED(panel_bytes)(m) + m * sizeof(Row);
  for (int64_t task = begin; task < end; task++) {
    qr.a = (const SCALAR *)buffers[0] + task * m * n;
    qr.q = (SCALAR *)buffers[1] + task * m * inner;
    qr.r = (SCALAR *)buffers[2] + task * inner * n;
    qr.ready = 0;
    TYPED(fill)((inner - steps) * n, 0, qr.r + steps * n);
    shared_work r = {TYPED(r_panel), &qr, TYPED(panel_count)(n), cycles, bytes, true};
    shared_work q = {TYPED(q_panel), &qr, TYPED(panel_count)(inner), cycles, bytes, true};
    pool_share(&r, scratch);
    pool_share(&q, scratch);
  }
}
