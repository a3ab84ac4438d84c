// A matrix as a list of its cells.
#ifndef GRAM_TABLE_NONZEROS_H
#define GRAM_TABLE_NONZEROS_H

#include "lib/matrix/matrix.h"

// A row for each cell that is not 0, in row order: its row and column, from 1, and its value.
Status list_nonzeros(const Matrix *source, Matrix **result, Error *error);

#endif
