// Reading and writing a matrix that one process does not hold whole.
#ifndef GRAM_IO_ROWS_H
#define GRAM_IO_ROWS_H

#include "lib/matrix/matrix.h"

// A reader that can leave rows out sets `whole`, and the rows to all of them. Then it calls
// `choose`, which may narrow those. Any other reader leaves the filter alone.
typedef struct RowFilter {
    void (*choose)(struct RowFilter *filter);
    void *context;
    Shape whole;
    int64_t first, count;
} RowFilter;

// Gives a writer the rows, from top to bottom, in bands of about `band_cells`.
typedef struct RowSource {
    // The writer releases *band even after a failure.
    Status (*fetch)(void *context, int64_t first, int64_t count, Matrix **band, Error *error);
    void *context;
    int64_t band_cells;
    double nonzeros;
} RowSource;

#endif
