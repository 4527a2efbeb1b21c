// Sort and top-k. Both find the positions of a row's elements in order, then fetch the elements.
#include "routines.h"

enum { KEY_BLOCK = 64, FEW = 8 };

// How the bits of a number give its place. The fields are sizes, in this order.
typedef struct {
  int64_t bytes, bits, is_signed, is_float, zeros_are_equal, descending;
} Order;

#define SUFFIX narrow
#define KEY uint32_t
#define ENTRY uint64_t
#include "routine_sort_keys.h"

#define SUFFIX wide
#define KEY uint64_t
#define ENTRY unsigned __int128
#include "routine_sort_keys.h"

// `capacity` is `count`, or at least `wanted + KEY_BLOCK`. The scratch takes twice as many entries.
static const int64_t *select_first(const char *values, int64_t stride, int64_t count,
                                   int64_t wanted, Order order, int64_t capacity, void *scratch) {
  bool is_narrow = order.bytes <= 4 && count <= UINT32_MAX;
  return (is_narrow ? select_first_narrow : select_first_wide)(values, stride, count, wanted, order,
                                                               capacity, scratch);
}

// A merge sort. Its bounds never depend on the comparator's answers, which may be inconsistent.
static const int64_t *order_by_comparator(tf2hlo_comparator *before, void *const *buffers,
                                          int64_t origin, int64_t stride, int64_t count,
                                          int64_t *scratch) {
  int64_t *from = scratch, *to = scratch + count;
  for (int64_t i = 0; i < count; i++) from[i] = i;
  for (int64_t run = 1; run < count; run *= 2) {
    for (int64_t start = 0; start < count; start += 2 * run) {
      int64_t middle = smaller(start + run, count), stop = smaller(middle + run, count);
      int64_t left = start, right = middle, out = start;
      while (left < middle && right < stop) {
        bool overtakes =
            before(buffers, origin + from[right] * stride, origin + from[left] * stride);
        to[out++] = from[overtakes ? right : left];
        right += overtakes;
        left += !overtakes;
      }
      int64_t rest = left < middle ? left : right;
      memcpy(to + out, from + rest, (stop - out) * sizeof(int64_t));
    }
    SWAP(from, to);
  }
  return from;
}

INLINED void fetch_sized(const char *from, char *to, const int64_t *positions, int64_t count,
                         int64_t stride, int64_t bytes) {
  for (int64_t i = 0; i < count; i++)
    memcpy(to + i * stride * bytes, from + positions[i] * stride * bytes, bytes);
}

static void fetch(const char *from, char *to, const int64_t *positions, int64_t count,
                  int64_t stride, int64_t bytes) {
  switch (bytes) {
    case 1: fetch_sized(from, to, positions, count, stride, 1); break;
    case 2: fetch_sized(from, to, positions, count, stride, 2); break;
    case 4: fetch_sized(from, to, positions, count, stride, 4); break;
    case 8: fetch_sized(from, to, positions, count, stride, 8); break;
    default: fetch_sized(from, to, positions, count, stride, bytes);
  }
}

// A task is a row. `key` is the input whose order decides, or -1 where the comparator does.
TF2HLO_ROUTINE(tf2hlo_sort) {
  const int64_t count = sizes[0], stride = sizes[1], inputs = sizes[2], key = sizes[3];
  const int64_t *element_bytes = sizes + 4;
  for (int64_t row = begin; row < end; row++) {
    int64_t origin = row / stride * stride * count + row % stride;
    const int64_t *positions;
    if (key < 0) {
      tf2hlo_comparator *before = (tf2hlo_comparator *)buffers[2 * inputs];
      positions = order_by_comparator(before, buffers, origin, stride, count, scratch);
    } else {
      Order order = *(const Order *)(element_bytes + inputs);
      const char *values = (const char *)buffers[key] + origin * order.bytes;
      positions = select_first(values, stride, count, count, order, count, scratch);
    }
    for (int64_t i = 0; i < inputs; i++) {
      int64_t offset = origin * element_bytes[i];
      fetch((const char *)buffers[i] + offset, (char *)buffers[inputs + i] + offset, positions,
            count, stride, element_bytes[i]);
    }
  }
}

// A task is a row.
TF2HLO_ROUTINE(tf2hlo_top_k) {
  const int64_t count = sizes[0], k = sizes[1], capacity = sizes[2];
  const Order order = *(const Order *)(sizes + 3);
  for (int64_t row = begin; row < end; row++) {
    const char *values = (const char *)buffers[0] + row * count * order.bytes;
    const int64_t *positions = select_first(values, 1, count, k, order, capacity, scratch);
    fetch(values, (char *)buffers[1] + row * k * order.bytes, positions, k, 1, order.bytes);
    int32_t *indices = (int32_t *)buffers[2] + row * k;
    for (int64_t i = 0; i < k; i++) indices[i] = (int32_t)positions[i];
  }
}
