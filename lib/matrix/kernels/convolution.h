// The inner loops of convolution and its two gradients.
#ifndef GRAM_MATRIX_KERNELS_CONVOLUTION_H
#define GRAM_MATRIX_KERNELS_CONVOLUTION_H

#include "lib/matrix/kernels/table.h"

// One call of the product takes DEPTH rows of a panel, which stay in L1, past ROWS rows of the
// other operand, whose sums stay in L2.
enum { CONVOLUTION_ROWS = 192, CONVOLUTION_DEPTH = 128, MAX_PANEL_BYTES = 256 };

enum { CONVOLUTION_TILE_ROWS = 6 }; // fewer rows take as long

// Rows of cells to fetch into the cache meanwhile.
typedef struct Upcoming {
    const void *first;
    int64_t rows, cols, stride;
} Upcoming;

// A matrix product whose left operand is read where it lies, through two lists of offsets:
//
//     c[targets[i] + j] += the sum over k of a[rows[i] + steps[k]] * b[k * b_stride + j]
//
// So windows of an image are never copied out. Rows of `c` may overlap. The rows of `b`, `c` and
// `start` are accessed up to the end of their last vector; what lies there has no effect.
typedef struct GatheredProduct {
    int64_t row_count, depth, width; // the ranges of i, k and j; `width` is at most a panel
    const void *a;
    const int64_t *rows, *steps;
    const void *b;
    int64_t b_stride;
    void *c;
    const int64_t *targets;
    const void *start; // if set, each row of `c` starts from this one, not from its old cells
    Upcoming upcoming;
} GatheredProduct;

enum { PIXEL_VECTORS = 2 };

// The terms of both gradients for the non-zeros of dout alone. The image and the filters are
// arrays of pixels, and a pixel holds PIXEL_VECTORS vectors of channels.
typedef struct SparseTerms {
    int64_t position_count, filter_count; // no more positions than CONVOLUTION_ROWS
    const void *dout;                     // a cell is at rows[position] + filter * map
    const int64_t *rows;
    int64_t map;
    void *image; // a window starts at cell targets[position]
    const int64_t *targets;
    int64_t image_stride; // from one row to the next
    void *filters;
    int64_t filter_stride;
    Shape window;
} SparseTerms;

typedef struct ConvolutionKernels {
    int64_t pixel; // channels in a pixel of SparseTerms
    int64_t panel; // how many columns the registers can sum at once
    void (*multiply)(const GatheredProduct *product);
    void (*add)(void *sums, const void *terms, int64_t count);
    void (*add_to_image)(const SparseTerms *terms);
    void (*add_to_filters)(const SparseTerms *terms);
    bool (*are_finite)(const void *cells, int64_t count);
} ConvolutionKernels;

DECLARE_KERNELS(ConvolutionKernels, convolution_kernels)

#endif
