// The iterations that finish the eigenvalue and singular value decompositions: routine_band.py.
#ifndef TF2HLO_ROUTINE_BAND_H
#define TF2HLO_ROUTINE_BAND_H

#include "routines.h"

typedef struct {
  int64_t n;
  double *diagonal, *beside;
} Band;

// Contiguous vectors that undergo the same rotations as a band. With no bytes they are ignored.
typedef struct {
  char *vectors;
  int64_t bytes;
  bool holds_doubles;
} Basis;

// Each leaves the values on the diagonal, and returns whether it converged. A basis may be NULL.
int diagonalise_symmetric(int64_t n, double *diagonal, double *beside, double epsilon,
                          double largest_entry, const Basis *basis);
int diagonalise_bidiagonal(int64_t n, double *diagonal, double *beside, double epsilon,
                           const Basis *left, const Basis *right);

// They call this for each rotation.
void turn_vectors(const Basis *basis, double cosine, double sine, int64_t i, int64_t j);

#endif
