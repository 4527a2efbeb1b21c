// Nonzero and unique. Each is one task.
#include "routines.h"

TF2HLO_ROUTINE(tf2hlo_nonzero) {
  const int64_t length = sizes[0];
  const uint8_t *mask = buffers[0];
  int64_t *positions = buffers[1], found = 0, i = 0;
  for (uint64_t word; i + 8 <= length; i += 8) {
    memcpy(&word, mask + i, 8);
    for (int64_t j = 0; word && j < 8; j++) {
      positions[found] = i + j;
      found += mask[i + j] != 0;
    }
  }
  for (; i < length; i++)
    if (mask[i]) positions[found++] = i;
  for (i = found; i < length; i++) positions[i] = 0;
  *(int64_t *)buffers[2] = found;
}

INLINED uint64_t hash_row(const char *row, int64_t bytes) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < bytes; i += 8) {
    uint64_t word = 0;
    if (bytes - i >= 8) memcpy(&word, row + i, 8);
    else memcpy(&word, row + i, bytes - i);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
    hash ^= hash >> 32;
  }
  return hash;
}

// The table holds the numbers of rows, or -1. It grows to stay half empty, and so small while
// few rows are distinct. Returns how many are.
INLINED int64_t number_rows(const char *rows, int64_t count, int64_t bytes, int64_t *first,
                            int64_t *numbers, int64_t *table) {
  int64_t distinct = 0, slots = 0;
  for (int64_t i = 0; i < count; i++) {
    if (2 * distinct >= slots) {
      slots = slots ? 2 * slots : 256;
      memset(table, -1, slots * sizeof(int64_t));
      for (int64_t number = 0; number < distinct; number++) {
        uint64_t slot = hash_row(rows + first[number] * bytes, bytes);
        while (table[slot &= slots - 1] >= 0) slot++;
        table[slot] = number;
      }
    }
    const char *row = rows + i * bytes;
    uint64_t slot = hash_row(row, bytes);
    while (table[slot &= slots - 1] >= 0 && memcmp(row, rows + first[table[slot]] * bytes, bytes))
      slot++;
    if (table[slot] < 0) {
      first[distinct] = i;
      table[slot] = distinct++;
    }
    numbers[i] = table[slot];
  }
  return distinct;
}

TF2HLO_ROUTINE(tf2hlo_unique) {
  const int64_t count = sizes[0], bytes = sizes[1];
  int64_t *first = buffers[1], distinct;
  switch (bytes) {
    case 4: distinct = number_rows(buffers[0], count, 4, first, buffers[2], scratch); break;
    case 8: distinct = number_rows(buffers[0], count, 8, first, buffers[2], scratch); break;
    default: distinct = number_rows(buffers[0], count, bytes, first, buffers[2], scratch);
  }
  for (int64_t i = distinct; i < count; i++) first[i] = 0;
  *(int64_t *)buffers[3] = distinct;
}
