#ifndef GRAM_MATRIX_RAND_H
#define GRAM_MATRIX_RAND_H

#include "lib/matrix/operation.h"

// As cpu_rand, but its output has only `count` of the rows, from `first` on.
Status rand_rows(const Operation *operation, int64_t first, int64_t count, Error *error);

#endif
