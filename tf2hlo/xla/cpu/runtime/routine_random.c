// Philox 4x32-10 and what is drawn from it. The buffers are the key, the low and the high half of
// the counter, and the result. The one size is the number of results.
#include <math.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "routines.h"

enum { BLOCK_BYTES = 16, TASK_BYTES = 4096, TASK_BLOCKS = TASK_BYTES / BLOCK_BYTES };
enum { ROUNDS = 10 };
static const uint32_t FACTORS[2] = {0xD2511F53, 0xCD9E8D57};
static const uint32_t KEY_STEPS[2] = {0x9E3779B9, 0xBB67AE85};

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

INLINED uint32_t round_key(Stream stream, uint32_t round, int half) {
  return (uint32_t)(stream.key >> 32 * half) + round * KEY_STEPS[half];
}

INLINED void one_block(Stream stream, uint32_t *words) {
  uint32_t a = stream.low, b = stream.low >> 32, c = stream.high, d = stream.high >> 32;
  for (uint32_t round = 0; round < ROUNDS; round++) {
    uint64_t from_a = (uint64_t)a * FACTORS[0], from_c = (uint64_t)c * FACTORS[1];
    a = (uint32_t)(from_c >> 32) ^ b ^ round_key(stream, round, 0);
    c = (uint32_t)(from_a >> 32) ^ d ^ round_key(stream, round, 1);
    b = from_c;
    d = from_a;
  }
  words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

#ifdef __x86_64__
// Returns how many blocks it filled. A vector holds two, with their words in the order of memory.
__attribute__((target("avx2"))) static int64_t fill_in_vectors(Stream stream, int64_t count,
                                                               uint32_t *words) {
  enum { VECTORS = 4, STEP = 2 * VECTORS };
  const __m256i factors = _mm256_broadcastsi128_si256(_mm_set_epi64x(FACTORS[1], FACTORS[0]));
  __m256i keys[ROUNDS], blocks[VECTORS];
  for (int round = 0; round < ROUNDS; round++)
    keys[round] = _mm256_broadcastsi128_si256(
        _mm_set_epi64x(round_key(stream, round, 1), round_key(stream, round, 0)));
  __m256i counters = _mm256_set_epi64x(stream.high, stream.low + 1, stream.high, stream.low);
  int64_t done = 0;
  for (; done + STEP <= count; done += STEP) {
    for (int i = 0; i < VECTORS; i++) {
      blocks[i] = counters;
      counters = _mm256_add_epi64(counters, _mm256_set_epi64x(0, 2, 0, 2));
    }
    for (int round = 0; round < ROUNDS; round++)
      for (int i = 0; i < VECTORS; i++) {
        __m256i reversed = _mm256_shuffle_epi32(_mm256_mul_epu32(blocks[i], factors), 0x1B);
        blocks[i] = reversed ^ (_mm256_srli_epi64(blocks[i], 32) ^ keys[round]);
      }
    for (int i = 0; i < VECTORS; i++)
      _mm256_storeu_si256((__m256i *)(words + 4 * done) + i, blocks[i]);
  }
  return done;
}
#endif

static void fill_blocks(Stream stream, int64_t count, uint32_t *words) {
  int64_t done = 0;
#ifdef __x86_64__
  bool carries = skipped(stream, count).high != stream.high;
  if (!carries && __builtin_cpu_supports("avx2")) done = fill_in_vectors(stream, count, words);
#endif
  for (; done < count; done++) one_block(skipped(stream, done), words + 4 * done);
}

INLINED void fill_bits(void *const *buffers, int64_t bytes, int64_t begin, int64_t end) {
  int64_t start = begin * TASK_BLOCKS, stop = smaller(end * TASK_BLOCKS, bytes / BLOCK_BYTES);
  uint32_t *words = buffers[3], last[4];
  fill_blocks(skipped(stream_in(buffers), start), stop - start, words + 4 * start);
  if (end * TASK_BYTES > bytes && bytes % BLOCK_BYTES) {
    one_block(skipped(stream_in(buffers), stop), last);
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
        one_block(at, words);                                                                   \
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
