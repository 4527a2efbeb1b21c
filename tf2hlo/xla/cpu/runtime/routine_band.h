// The iterations that finish the eigenvalue and singular value decompositions.
#ifndef TF2HLO_ROUTINE_BAND_H
#define TF2HLO_ROUTINE_BAND_H

#include "routines.h"

// A finite matrix with entries not far above 1. `beside[i]` joins places i and i + 1.
typedef struct {
  int64_t n;
  double *diagonal, *beside;
  double epsilon;  // The precision that the results need.
} Band;

// Contiguous vectors that undergo the same rotations as a band. With no bytes they are ignored.
typedef struct {
  char *vectors;
  int64_t bytes;
  bool holds_doubles;
} Basis;

// Each leaves the sorted values on the diagonal, and returns whether it converged.
bool diagonalise_symmetric(Band band, double largest_entry, Basis basis);
bool diagonalise_bidiagonal(Band band, Basis left, Basis right);

void swap_bytes(void *restrict a, void *restrict b, int64_t bytes);

#endif
