// Fourier transforms of any length. A task is a group of arrays of the batch.
#include <math.h>

#include "routines.h"

enum {
  MOST_LANES = 16,     // How many lines are transformed side by side.
  LINES_AHEAD = 6,     // How far the points of strided lines are prefetched.
  SMALL_RADIX = 7,     // Up to this one, a butterfly stays in registers.
  LARGEST_RADIX = 37,  // A length with a larger prime factor becomes a convolution.
  MOST_PAIRS = LARGEST_RADIX / 2 + 1,
  PLANE_GAP = 48,      // Keeps arrays whose sizes are powers of two out of each other's cache sets.
};

// The sizes of a transform. `capacity` is the most points that lines side by side may have,
// and `room` the most that they may take up while they are transformed.
typedef struct {
  int64_t is_inverse, is_real, batch, group, capacity, room, rank, lengths[];
} Transform;

static int64_t plane_size(int64_t points) { return (points + 15) / 16 * 16 + PLANE_GAP; }

// The radix of the next pass. Fours come first, as they soonest give the later passes long loops.
static int64_t next_radix(int64_t n) {
  if (n % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++)
    if (n % radix == 0) return radix;
  return 0;
}

// The length at which a line is transformed: its own, or that of its convolution, below 3 n.
static int64_t working_length(int64_t n) {
  int64_t rest = n, padded = 8;
  while (rest > 1 && next_radix(rest)) rest /= next_radix(rest);
  if (rest == 1) return n;
  while (padded < 2 * n) padded *= 2;
  for (int64_t eighths = 5; eighths <= 6; eighths++)
    if (padded / 8 * eighths >= 2 * n) return padded / 8 * eighths;
  return padded;
}

// exp(-2 pi i k / n), exact at the quarter turns.
static void unit_root(int64_t k, int64_t n, double *re, double *im) {
  const int64_t quarters = 4 * k / n;
  const double angle = M_PI / 2 * (4 * k - quarters * n) / n, c = cos(angle), s = sin(angle);
  const double sign = quarters & 2 ? -1 : 1;
  *re = sign * (quarters & 1 ? -s : c);
  *im = sign * (quarters & 1 ? -c : -s);
}

#define SUFFIX f32
#define REAL float
#include "routine_fft_lines.h"

#define SUFFIX f64
#define REAL double
#include "routine_fft_lines.h"
