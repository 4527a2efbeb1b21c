// A software model of the AMX instructions, after the pseudocode in Intel's manual. What would
// fault on hardware is counted in `amx_faults`.
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { TILES = 8, ROWS = 16, ROW_BYTES = 64 };

atomic_long amx_faults, amx_products, amx_configured_threads;

static _Thread_local struct {
  bool configured;
  int rows[TILES], bytes[TILES];
  uint8_t data[TILES][ROWS][ROW_BYTES];
} state;

static bool expect(bool condition) {
  if (!condition) amx_faults++;
  return condition;
}

static bool usable(uint8_t tile) {
  return expect(state.configured && tile < TILES && state.rows[tile] && state.bytes[tile] % 4 == 0);
}

void amx_tilerelease(void) {
  amx_configured_threads -= state.configured;
  memset(&state, 0, sizeof state);
}

void amx_ldtilecfg(const uint8_t *memory) {
  amx_tilerelease();
  bool valid = memory[0] == 1;
  for (int i = 1; i < 64; i++)  // A first row other than 0 is only for resuming after a fault.
    if (i < 16 || (i >= 32 && i < 48) || i >= 56) valid &= memory[i] == 0;
  for (int t = 0; t < TILES; t++) {
    int bytes = state.bytes[t] = memory[16 + 2 * t] | memory[17 + 2 * t] << 8;
    int rows = state.rows[t] = memory[48 + t];
    valid &= bytes <= ROW_BYTES && rows <= ROWS && !bytes == !rows;
  }
  amx_configured_threads += state.configured = expect(valid);
}

void amx_tilezero(uint8_t t) {
  if (usable(t)) memset(state.data[t], 0, sizeof state.data[t]);
}

void amx_tileloadd64(uint8_t t, const char *base, int64_t stride) {
  if (!usable(t)) return;
  amx_tilezero(t);
  for (int r = 0; r < state.rows[t]; r++) memcpy(state.data[t][r], base + r * stride, state.bytes[t]);
}

void amx_tilestored64(uint8_t t, char *base, int64_t stride) {
  if (!usable(t)) return;
  for (int r = 0; r < state.rows[t]; r++) memcpy(base + r * stride, state.data[t][r], state.bytes[t]);
}

static float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }

static float bf16_at(const uint8_t *row, int i) {
  union { uint32_t bits; float value; } x = {(uint32_t)(row[2 * i] | row[2 * i + 1] << 8) << 16};
  return flushed(x.value);
}

static bool fit(uint8_t c, uint8_t a, uint8_t b) {
  if (!usable(c) || !usable(a) || !usable(b) || !expect(c != a && c != b && a != b)) return false;
  return expect(state.rows[c] == state.rows[a] && state.bytes[c] == state.bytes[b] &&
                state.bytes[a] == 4 * state.rows[b]);
}

static void multiply_bytes(uint8_t c, uint8_t a, uint8_t b, bool a_is_signed, bool b_is_signed) {
  if (!fit(c, a, b)) return;
  for (int m = 0; m < state.rows[c]; m++) {
    uint32_t row[ROW_BYTES / 4];
    memcpy(row, state.data[c][m], ROW_BYTES);
    for (int k = 0; k < state.bytes[a]; k++)
      for (int n = 0; n < state.bytes[c] / 4; n++) {
        uint8_t left = state.data[a][m][k], right = state.data[b][k / 4][4 * n + k % 4];
        row[n] += (a_is_signed ? (int8_t)left : left) * (b_is_signed ? (int8_t)right : right);
      }
    memcpy(state.data[c][m], row, ROW_BYTES);
  }
  amx_products++;
}

void amx_tdpbssd(uint8_t c, uint8_t a, uint8_t b) { multiply_bytes(c, a, b, true, true); }
void amx_tdpbusd(uint8_t c, uint8_t a, uint8_t b) { multiply_bytes(c, a, b, false, true); }
void amx_tdpbuud(uint8_t c, uint8_t a, uint8_t b) { multiply_bytes(c, a, b, false, false); }

// The even and the odd products have sums of their own, which are added at the end.
void amx_tdpbf16ps(uint8_t c, uint8_t a, uint8_t b) {
  if (!fit(c, a, b)) return;
  int pairs = state.rows[b], columns = state.bytes[c] / 4;
  float right[ROWS][2][ROW_BYTES / 4];
  for (int k = 0; k < pairs; k++)
    for (int i = 0; i < 2 * columns; i++) right[k][i % 2][i / 2] = bf16_at(state.data[b][k], i);
  for (int m = 0; m < state.rows[c]; m++) {
    float sums[2][ROW_BYTES / 4] = {0}, row[ROW_BYTES / 4];
    for (int i = 0; i < 2 * pairs; i++) {
      float left = bf16_at(state.data[a][m], i), *sum = sums[i % 2];
      for (int n = 0; n < columns; n++) sum[n] = flushed(fmaf(left, right[i / 2][i % 2][n], sum[n]));
    }
    memcpy(row, state.data[c][m], ROW_BYTES);
    for (int n = 0; n < columns; n++)
      row[n] = flushed(flushed(row[n]) + flushed(sums[0][n] + sums[1][n]));
    memcpy(state.data[c][m], row, ROW_BYTES);
  }
  amx_products++;
}
