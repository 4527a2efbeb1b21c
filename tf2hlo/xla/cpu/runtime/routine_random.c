// Philox 4x32-10 and what is drawn from it. The buffers are the key, the low and the high half of
// the counter, and the result. The one size is the number of results.
#include <math.h>

#include "routines.h"

enum { BLOCK_BYTES = 16, TASK_BYTES = 4096, TASK_BLOCKS = TASK_BYTES / BLOCK_BYTES };

typedef struct {
  uint64_t key, low, high;
} Stream;

INLINED Stream skipped(Stream stream, uint64_t blocks) {
  stream.low += blocks;
  stream.high += stream.low < blocks;
  return stream;
}

INLINED Stream stream_in(void *const *buffers) {
  return (Stream){*(uint64_t *)buffers[0], *(uint64_t *)buffers[1], *(uint64_t *)buffers[2]};
}

// The block at the stream's counter, with `first` in the place of its lowest word.
INLINED void one_block(Stream stream, uint32_t first, uint32_t *restrict words) {
  uint32_t a = first, b = stream.low >> 32, c = stream.high, d = stream.high >> 32;
#pragma GCC unroll 10
  for (uint32_t round = 0; round < 10; round++) {
    uint64_t from_a = (uint64_t)a * 0xD2511F53u, from_c = (uint64_t)c * 0xCD9E8D57u;
    a = (uint32_t)(from_c >> 32) ^ b ^ ((uint32_t)stream.key + round * 0x9E3779B9u);
    c = (uint32_t)(from_a >> 32) ^ d ^ ((uint32_t)(stream.key >> 32) + round * 0xBB67AE85u);
    b = from_c;
    d = from_a;
  }
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

// Within a run only the counter's lowest word changes, so that the lanes need no carry.
VECTORISED static void fill_blocks(Stream stream, int64_t count, uint32_t *restrict words) {
  while (count) {
    uint32_t first = stream.low;
    int64_t run = smaller(count, (INT64_C(1) << 32) - first);
    for (int64_t i = 0; i < run; i++) one_block(stream, first++, words + 4 * i);
    stream = skipped(stream, run), words += 4 * run, count -= run;
  }
}

INLINED void fill_bits(void *const *buffers, int64_t bytes, int64_t begin, int64_t end) {
  int64_t start = begin * TASK_BLOCKS, stop = smaller(end * TASK_BLOCKS, bytes / BLOCK_BYTES);
  uint32_t *words = buffers[3], last[4];
  fill_blocks(skipped(stream_in(buffers), start), stop - start, words + 4 * start);
  if (end * TASK_BYTES > bytes && bytes % BLOCK_BYTES) {
    fill_blocks(skipped(stream_in(buffers), stop), 1, last);
    memcpy(words + 4 * stop, last, bytes % BLOCK_BYTES);
  }
}

TF2HLO_ROUTINE(tf2hlo_philox_bits_u32) { fill_bits(buffers, 4 * sizes[0], begin, end); }
TF2HLO_ROUTINE(tf2hlo_philox_bits_u64) { fill_bits(buffers, 8 * sizes[0], begin, end); }

// Each turns the words that two results take up into those results.
INLINED void normal_pair_f32(const uint32_t *words, float *pair) {
  float height = (words[0] & 0x7FFFFF) * 0x1p-23f;
  float radius = sqrtf(-2 * logf(height < 1e-7f ? 1e-7f : height));
  float angle = 2 * M_PI * ((words[1] & 0x7FFFFF) * 0x1p-23);
  pair[0] = radius * sinf(angle), pair[1] = radius * cosf(angle);
}

INLINED double uniform_f64(const uint32_t *words) {
  return ((int64_t)(words[0] & 0xFFFFF) << 32 | words[1]) * 0x1p-52;
}

INLINED void normal_pair_f64(const uint32_t *words, double *pair) {
  double height = uniform_f64(words), angle = 2 * M_PI * uniform_f64(words + 2);
  double radius = sqrt(-2 * log(height < 1e-7 ? 1e-7 : height));
  pair[0] = radius * sin(angle), pair[1] = radius * cos(angle);
}

#define NORMAL_ROUTINES(type, suffix)                                                           \
  TF2HLO_ROUTINE(tf2hlo_philox_normal_##suffix) {                                               \
    enum { PER_TASK = TASK_BYTES / sizeof(type), WORDS = sizeof(type) / 4 };                    \
    uint32_t words[4 * TASK_BLOCKS];                                                            \
    for (int64_t task = begin; task < end; task++) {                                            \
      type *results = (type *)buffers[3] + task * PER_TASK, pair[2];                            \
      int64_t count = smaller(PER_TASK, sizes[0] - task * PER_TASK);                            \
      fill_blocks(skipped(stream_in(buffers), task * TASK_BLOCKS), (count * WORDS + 3) / 4,     \
                  words);                                                                       \
      for (int64_t i = 0; i < count; i += 2) {                                                  \
        normal_pair_##suffix(words + i * WORDS, pair);                                          \
        results[i] = pair[0];                                                                   \
        if (i + 1 < count) results[i + 1] = pair[1];                                            \
      }                                                                                         \
    }                                                                                           \
  }                                                                                             \
                                                                                                \
  TF2HLO_ROUTINE(tf2hlo_philox_truncated_normal_##suffix) {                                     \
    enum { PER_TASK = TASK_BYTES / sizeof(type), GROUP = BLOCK_BYTES / sizeof(type) };          \
    type *results = buffers[3], pair[2];                                                        \
    uint32_t words[4];                                                                          \
    for (int64_t i = begin * PER_TASK; i < smaller(end * PER_TASK, sizes[0]);) {                \
      int64_t stop = smaller(i + GROUP, sizes[0]);                                              \
      for (Stream at = skipped(stream_in(buffers), 64 * i); i < stop; at = skipped(at, 1)) {    \
        one_block(at, at.low, words);                                                           \
        for (int word = 0; word < 4 && i < stop; word += sizeof(type) / 2) {                    \
          normal_pair_##suffix(words + word, pair);                                             \
          for (int j = 0; j < 2; j++)                                                           \
            if (i < stop && fabs(pair[j]) < 2) results[i++] = pair[j];                          \
        }                                                                                       \
      }                                                                                         \
    }                                                                                           \
  }

NORMAL_ROUTINES(float, f32)
NORMAL_ROUTINES(double, f64)

TF2HLO_ROUTINE(tf2hlo_philox_permutation_s64) {
  enum { BATCH = 4 * TASK_BLOCKS };
  int64_t count = sizes[0], *order = buffers[3];
  uint32_t words[BATCH];
  for (int64_t i = 0; i < count; i++) order[i] = i;
  for (int64_t i = 0; i + 1 < count; i++) {
    if (i % BATCH == 0)
      fill_blocks(skipped(stream_in(buffers), i / 4), (smaller(BATCH, count - i) + 3) / 4, words);
    int64_t other = i + words[i % BATCH] % (count - i);
    SWAP(order[i], order[other]);
  }
}
