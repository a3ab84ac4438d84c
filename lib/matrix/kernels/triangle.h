// A narrow t(A) %*% B that is known to be symmetric, on the calling thread.
#ifndef GRAM_MATRIX_KERNELS_TRIANGLE_H
#define GRAM_MATRIX_KERNELS_TRIANGLE_H

#include "lib/matrix/blas.h"
#include "lib/matrix/kernels/table.h"

// Beyond this, packing the factors pays more than following the diagonal closely.
enum { WIDEST_TRIANGLE = 96 };

// Its `multiply` overwrites all of a square result. Only the left factor is transposed.
DECLARE_KERNELS(GemmMethod, triangle_method)

#endif
