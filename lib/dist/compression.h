// An all-reduce of gradients that sends fewer bytes: shorter numbers, or only the largest. What a
// rank has not sent, by rounding or by leaving it out, is added to its next gradient, so that it is
// late and not lost.
#ifndef GRAM_DIST_COMPRESSION_H
#define GRAM_DIST_COMPRESSION_H

#include "lib/dist/ranks.h"

typedef struct Compression {
    int width;       // of a number, in bytes: 8, 4 or 2, which is bfloat16
    double fraction; // of the numbers that each rank sends; above 0, up to 1
} Compression;

static inline bool compression_loses(Compression compression, Precision precision) {
    return (size_t)compression.width < precision_size(precision) || compression.fraction < 1;
}

// Starts zeroed but for `compression`, and serves gradients of one length.
typedef struct Compressor {
    Compression compression;
    double *unsent;
    char *wire;
} Compressor;

// Replaces a dense column on the host by the sum over the ranks, with the same bits on each. If
// `ranks` is NULL, the column loses what it would as the only rank's.
Status compressor_all_reduce(Compressor *compressor, Ranks *ranks, Matrix *column, Error *error);

void compressor_free(Compressor *compressor);

#endif
