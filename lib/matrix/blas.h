// Products of blocks of dense cells, on the calling thread. Callers cut their work into tasks:
// OpenBLAS is loaded so that it starts no threads of its own. It takes the large blocks on
// processors where it beats the kernels in kernels/gemm.c.
#ifndef GRAM_MATRIX_BLAS_H
#define GRAM_MATRIX_BLAS_H

#include "lib/matrix/matrix.h"

// A block of row-major cells. `stride` is the distance between its rows as they are stored.
typedef struct Factor {
    const void *cells;
    int64_t stride;
    bool transposed;
} Factor;

// Where cell (row, col) lies, counting rows and columns after transposing.
static inline int64_t factor_offset(Factor factor, int64_t row, int64_t col) {
    return factor.transposed ? col * factor.stride + row : row * factor.stride + col;
}

// out = left right, or out += left right. After transposing, `left` is rows x inner and `right`
// is inner x cols. Any size may be zero. `out` overlaps neither factor.
typedef struct Gemm {
    Precision precision;
    int64_t rows, cols, inner;
    Factor left, right;
    void *out;
    int64_t out_stride;
    bool accumulates;
    bool subtracts;  // with `accumulates`: out -= left right
    bool upper_only; // cells below the diagonal that ends in the last cell may get any value
} Gemm;

// Readies blas_gemm. Only the first call costs more than a few nanoseconds.
Status blas_load(Error *error);

// Needs blas_load to have succeeded. Safe inside tasks. The arithmetic is IEEE: 0 * NaN is NaN.
void blas_gemm(const Gemm *gemm);

// One way to compute a product, or any block of its result.
typedef struct GemmMethod {
    void (*multiply)(const Gemm *gemm);
    // The same, but slower: a zero contributes nothing, even against NaN or infinity.
    void (*multiply_nonzero)(const Gemm *gemm);
    Shape tile;  // blocks whose sides are multiples of these waste nothing
    Shape block; // a larger block gains nothing
    // OpenBLAS needs blas_load, and its rounding depends on how the result is cut into blocks.
    bool is_openblas;
} GemmMethod;

// The fastest way for a product with no empty side, which it may restate as its own transpose.
const GemmMethod *blas_choose(Gemm *gemm);

// Loads a library that links OpenBLAS, for good. Gives its handle, or NULL.
void *blas_open(const char *soname, Error *error);

// Every call into such a library goes between these, which limit the threads inside OpenBLAS.
void blas_enter(void);
void blas_leave(void);

#define IN_OPENBLAS(call) (blas_enter(), (void)(call), blas_leave())

#endif
