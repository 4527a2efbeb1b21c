// Template: orders numbers by unsigned keys. An ENTRY holds a KEY above a position of the same
// width, so that entries are distinct and their order is the stable one.

#define KEY_BITS (8 * (int)sizeof(KEY))

INLINED KEY TYPED(key_of)(KEY raw, Order order) {
  KEY sign = (KEY)1 << (order.bits - 1), all = sign | (sign - 1);
  KEY negative = raw & sign ? all : 0;
  KEY key = (raw ^ (order.is_float ? negative | sign : order.is_signed ? sign : 0)) & all;
  key += order.zeros_are_equal & (key == sign - 1);
  return key ^ (order.descending ? all : 0);
}

#define CONVERT_TO_KEYS(type)                                                  \
  if (stride == 1)                                                             \
    for (int64_t i = 0; i < count; i++)                                        \
      keys[i] = TYPED(key_of)(((const type *)values)[i], order);               \
  else                                                                         \
    for (int64_t i = 0; i < count; i++)                                        \
      keys[i] = TYPED(key_of)(((const type *)values)[i * stride], order);

// Returns the least of the keys.
VECTORISED static KEY TYPED(read_keys)(const char *values, int64_t stride, int64_t count,
                                       Order order, KEY *restrict keys) {
  switch (order.bytes) {
    case 1: CONVERT_TO_KEYS(uint8_t) break;
    case 2: CONVERT_TO_KEYS(uint16_t) break;
    case 4: CONVERT_TO_KEYS(uint32_t) break;
    default: CONVERT_TO_KEYS(KEY)
  }
  KEY least = ~(KEY)0;
  for (int64_t i = 0; i < count; i++) least = keys[i] < least ? keys[i] : least;
  return least;
}

// Counting the entries below each one takes no branches, which makes it best for a few.
VECTORISED static void TYPED(rank_sort)(const ENTRY *from, ENTRY *restrict to, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    int64_t rank = 0;
    for (int64_t j = 0; j < count; j++) rank += from[j] < from[i];
    to[rank] = from[i];
  }
}

static ENTRY *TYPED(merge_sort)(ENTRY *from, ENTRY *to, int64_t count) {
  const int64_t shortest = 128 / sizeof(ENTRY);
  for (int64_t start = 0; start < count; start += shortest)
    TYPED(rank_sort)(from + start, to + start, smaller(shortest, count - start));
  for (int64_t run = shortest; run < count; run *= 2) {
    SWAP(from, to);
    for (int64_t start = 0; start < count; start += 2 * run) {
      int64_t middle = smaller(start + run, count), stop = smaller(middle + run, count);
      int64_t left = start, right = middle, out = start;
      while (left < middle && right < stop) {
        bool overtakes = from[right] < from[left];
        to[out++] = from[overtakes ? right : left];
        right += overtakes;
        left += !overtakes;
      }
      int64_t rest = left < middle ? left : right;
      memcpy(to + out, from + rest, (stop - out) * sizeof(ENTRY));
    }
  }
  return to;
}

static ENTRY *TYPED(radix_sort)(ENTRY *from, ENTRY *to, int64_t count, int bits) {
  enum { WIDEST_DIGIT = 11 };
  const int width = count < 4096 ? 8 : WIDEST_DIGIT, mask = (1 << width) - 1;
  KEY varying = 0;
  for (int64_t i = 0; i < count; i++) varying |= (from[i] ^ from[0]) >> KEY_BITS;
  for (int shift = 0; shift < bits; shift += width) {
    if (!(varying >> shift & mask)) continue;
    KEY places[1 << WIDEST_DIGIT], total = 0;
    memset(places, 0, sizeof(KEY) << width);
    for (int64_t i = 0; i < count; i++) places[(KEY)(from[i] >> KEY_BITS) >> shift & mask]++;
    for (int digit = 0; digit <= mask; digit++) {
      total += places[digit];
      places[digit] = total - places[digit];
    }
    for (int64_t i = 0; i < count; i++)
      to[places[(KEY)(from[i] >> KEY_BITS) >> shift & mask]++] = from[i];
    SWAP(from, to);
  }
  return from;
}

// Keeps the best so far in order, by insertion.
static void TYPED(select_few)(const char *values, int64_t stride, int64_t count, int64_t wanted,
                              Order order, int64_t *positions) {
  KEY best[FEW], keys[KEY_BLOCK];
  for (int64_t start = 0, held = 0; start < count; start += KEY_BLOCK) {
    int64_t block = smaller(KEY_BLOCK, count - start);
    KEY least = TYPED(read_keys)(values + start * stride * order.bytes, stride, block, order, keys);
    for (int64_t i = 0; i < block && (held < wanted || least < best[held - 1]); i++) {
      if (held == wanted && keys[i] >= best[held - 1]) continue;
      held += held < wanted;
      int64_t place = held - 1;
      for (; place > 0 && keys[i] < best[place - 1]; place--)
        best[place] = best[place - 1], positions[place] = positions[place - 1];
      best[place] = keys[i], positions[place] = start + i;
    }
  }
}

// Finds the positions of the first `wanted` of `count` values, in order. Candidates gather in one
// half of the scratch. Whenever it is full they are sorted, and the last one wanted sets the bar.
static const int64_t *TYPED(select_first)(const char *values, int64_t stride, int64_t count,
                                          int64_t wanted, Order order, int64_t capacity,
                                          void *scratch) {
  if (wanted <= FEW && wanted < count / 2) {
    TYPED(select_few)(values, stride, count, wanted, order, scratch);
    return scratch;
  }
  ENTRY *kept = scratch, *spare = kept + capacity;
  int64_t held = 0;
  bool has_bar = false;
  KEY bar = 0, keys[KEY_BLOCK];
  for (int64_t start = 0; start < count; start += KEY_BLOCK) {
    int64_t block = smaller(KEY_BLOCK, count - start);
    KEY least = TYPED(read_keys)(values + start * stride * order.bytes, stride, block, order, keys);
    if (!has_bar || least < bar)
      for (int64_t i = 0; i < block; i++) {
        kept[held] = (ENTRY)keys[i] << KEY_BITS | (KEY)(start + i);
        held += !has_bar | (keys[i] < bar);
      }
    int64_t next_block = smaller(KEY_BLOCK, count - start - block);
    if (next_block && held + next_block <= capacity) continue;
    ENTRY *sorted = held < 4 * order.bits ? TYPED(merge_sort)(kept, spare, held)
                                          : TYPED(radix_sort)(kept, spare, held, order.bits);
    if (sorted != kept) SWAP(kept, spare);
    held = wanted;
    bar = kept[wanted - 1] >> KEY_BITS;
    has_bar = true;
  }
  int64_t *positions = (int64_t *)spare;
  for (int64_t i = 0; i < wanted; i++) positions[i] = (KEY)kept[i];
  return positions;
}

#undef CONVERT_TO_KEYS
#undef KEY_BITS
#undef ENTRY
#undef KEY
#undef SUFFIX
