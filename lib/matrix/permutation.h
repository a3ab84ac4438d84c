// A permutation of axes, as a walk over the result that reads the source with strides.
#ifndef GRAM_MATRIX_PERMUTATION_H
#define GRAM_MATRIX_PERMUTATION_H

#include "lib/matrix/operation.h"

// The result's axes, outermost first. Those of size 1 are left out, and those that stay neighbours
// are joined, so a rank below 2 means that no cell moves.
typedef struct Walk {
    int rank;
    int64_t sizes[MAX_AXES], strides[MAX_AXES];
} Walk;

Walk permutation_walk(const Permutation *permutation);

#endif
