// The inner loops of convolution in groups, which fill SIMD registers with neighbouring pixels.
#ifndef GRAM_MATRIX_KERNELS_PLANES_H
#define GRAM_MATRIX_KERNELS_PLANES_H

#include "lib/matrix/kernels/table.h"

// The loops below run on past `cells`, so their arrays need this many cells to spare.
enum { PLANE_SLACK = 64 };

// Runs of cells that start at `first` + offsets[k], for each k below `count`.
typedef struct Shifts {
    const void *first;
    const int64_t *offsets;
    int64_t count, cells;
} Shifts;

// A block of cells whose rows and columns lie these many cells apart.
typedef struct Lattice {
    void *first;
    int64_t row_step, col_step;
} Lattice;

// A mask is laid out as some cells are, with all bits set where they count and none elsewhere.
typedef struct PlaneKernels {
    // out = start + the sum over k of weights[k] times run k. The runs' mask may be NULL.
    void (*combine)(void *out, double start, const void *weights, const Shifts *runs,
                    const void *mask);
    // Adds to sums[k] the dot product of run k and x, which is 0 outside its mask.
    void (*correlate)(void *sums, const void *x, const void *mask, const Shifts *runs);
    void (*copy)(Lattice to, Lattice from, Shape shape);
} PlaneKernels;

DECLARE_KERNELS(PlaneKernels, plane_kernels)

#endif
