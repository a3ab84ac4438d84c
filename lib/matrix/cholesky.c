// The Cholesky factor, a panel at each step. Here it is the lower triangle of a row-major square,
// which LAPACK sees as the upper triangle of a column-major one.
#include "lib/base/integers.h"
#include "lib/base/interrupt.h"
#include "lib/matrix/blas.h"
#include "lib/matrix/lapack.h"
#include "lib/matrix/operation.h"

#include <string.h>

typedef struct Cholesky {
    const Lapack *lapack;
    double *cells;
    int64_t side;
    int64_t first; // the panel's first column
} Cholesky;

static double *cell_at(const Cholesky *factor, int64_t row, int64_t col) {
    return factor->cells + row * factor->side + col;
}

static int64_t bands_below(const Cholesky *factor) {
    return divide_up(factor->side - factor->first, PANEL_WIDTH) - 1;
}

static int band_height(const Cholesky *factor, int64_t row) {
    return (int)min_int(factor->side - row, PANEL_WIDTH);
}

static void solve_band(void *context, int64_t band, int worker) {
    (void)worker;
    const Cholesky *factor = context;
    int64_t row = factor->first + (band + 1) * PANEL_WIDTH;
    IN_OPENBLAS(factor->lapack->trsm(
        CblasColMajor, CblasLeft, CblasUpper, CblasTrans, CblasNonUnit, PANEL_WIDTH,
        band_height(factor, row), 1, cell_at(factor, factor->first, factor->first),
        (int)factor->side, cell_at(factor, row, factor->first), (int)factor->side));
}

static void update_band(void *context, int64_t task, int worker) {
    (void)worker;
    const Cholesky *factor = context;
    int64_t next = factor->first + PANEL_WIDTH;
    int64_t row = next + (bands_below(factor) - 1 - task) * PANEL_WIDTH; // the longest first
    int height = band_height(factor, row);
    blas_gemm(&(Gemm){.precision = PRECISION_DOUBLE,
                      .rows = height,
                      .cols = row + height - next,
                      .inner = PANEL_WIDTH,
                      .left = {cell_at(factor, row, factor->first), factor->side, false},
                      .right = {cell_at(factor, next, factor->first), factor->side, true},
                      .out = cell_at(factor, row, next),
                      .out_stride = factor->side,
                      .accumulates = true,
                      .subtracts = true});
}

static Status factor_in_place(Matrix *square, Precision precision, Error *error) {
    Shape shape = square->shape;
    TRY(columns_require_finite(square, "cholesky", error));
    if (!columns_are_symmetric(square, precision)) {
        return FAIL(error,
                    "cholesky needs a symmetric matrix, and this " SHAPE_FORMAT " one is not",
                    SHAPE_OF(shape));
    }
    Cholesky factor = {lapack_load(error), matrix_values(square), shape.rows, .first = 0};
    if (!factor.lapack) {
        return STATUS_FAILED;
    }
    for (; factor.first < factor.side; factor.first += PANEL_WIDTH) {
        int info = 0;
        IN_OPENBLAS(info = factor.lapack->potrf(
                        LAPACK_COL_MAJOR, 'U', band_height(&factor, factor.first),
                        cell_at(&factor, factor.first, factor.first), (int)factor.side));
        if (info != 0) {
            return FAIL(error,
                        "cholesky needs a positive definite matrix, and this " SHAPE_FORMAT
                        " one is not",
                        SHAPE_OF(shape));
        }
        parallel_until_interrupted(bands_below(&factor), solve_band, &factor);
        parallel_until_interrupted(bands_below(&factor), update_band, &factor);
    }
    for (int64_t row = 0; row < factor.side; row++) {
        memset(cell_at(&factor, row, row + 1), 0, (factor.side - row - 1) * sizeof(double));
    }
    return STATUS_OK;
}

Status cpu_cholesky(const Operation *operation, Error *error) {
    Matrix **result = operation->outputs;
    *result = columns_of(operation->inputs[0], error);
    if (!*result) {
        return STATUS_FAILED;
    }
    TRY(factor_in_place(*result, operation->precision, error));
    *result = matrix_make_own(*result, operation->precision, error);
    return *result ? STATUS_OK : STATUS_FAILED;
}
