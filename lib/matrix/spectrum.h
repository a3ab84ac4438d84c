// What all devices must agree on: which matrices are symmetric, and the signs of eigenvectors and
// singular vectors, which each library leaves to chance.
#ifndef GRAM_MATRIX_SPECTRUM_H
#define GRAM_MATRIX_SPECTRUM_H

#include "lib/matrix/operation.h"

// How far a cell may be from its mirror image, relative to its size or to the diagonal's.
static inline double symmetry_tolerance(Precision precision) {
    return precision == PRECISION_DOUBLE ? 1e-10 : 1e-4;
}

// Makes the first large cell of each eigenvector, or of each column of V, positive; U follows V.
// The outputs of the eigen or svd operation are dense, on the host, and changed in place.
void spectrum_orient(const Operation *operation);

#endif
