// Reading and writing a matrix that one process does not hold whole.
#ifndef GRAM_IO_ROWS_H
#define GRAM_IO_ROWS_H

#include "lib/matrix/cell_program.h"
#include "lib/matrix/matrix.h"

// For one of several processes that read the same file at once, and each keep some of its rows.
typedef struct RowFilter {
    // A reader that can leave rows out sets `whole`, and the rows to all of them. Then it calls
    // `choose`, which may narrow those. Any other reader leaves them alone.
    void (*choose)(struct RowFilter *filter);
    Shape whole;
    int64_t first, count;
    // They may also share out a survey of the file, and then all combine their findings.
    int self, readers;
    Status (*combine)(struct RowFilter *filter, double *values, int64_t count, Aggregate aggregate,
                      Error *error);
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
