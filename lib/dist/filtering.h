#ifndef GRAM_DIST_FILTERING_H
#define GRAM_DIST_FILTERING_H

#include "lib/table/rearrange.h"

// As remove_empty, for any matrices. Rows of a partitioned one are picked where they lie.
Status remove_empty_anywhere(Matrix *source, Removal removal, Matrix **result, Error *error);

#endif
