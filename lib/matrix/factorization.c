#include "lib/matrix/factorization.h"

#include "lib/base/integers.h"
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/matrix/format.h"
#include "lib/matrix/lapack.h"
#include "lib/matrix/operation.h"

#include <float.h>
#include <math.h>

static Status require_square(const Matrix *a, const char *function, Error *error) {
    if (a->shape.rows == a->shape.cols) {
        return STATUS_OK;
    }
    return FAIL(error, "%s needs a square matrix, not " SHAPE_FORMAT, function, SHAPE_OF(a->shape));
}

// A's working copy (lapack.h), or NULL.
static Matrix *finite_columns(Matrix *a, const char *function, Error *error) {
    Matrix *columns = columns_of(a, error);
    if (columns && columns_require_finite(columns, function, error) != STATUS_OK) {
        matrix_release(columns);
        return NULL;
    }
    return columns;
}

// Leaves R or U in `columns`, and gives what lay below the diagonal, with ones on it and each
// column times its scale. A NULL `scales` stands for ones.
static Matrix *split_off_lower(Matrix *columns, const double *scales, Error *error) {
    Matrix *lower = matrix_new_dense(columns->shape, PRECISION_DOUBLE, CONTENTS_ZERO, error);
    int64_t rows = columns->shape.cols;
    for (int64_t col = 0; lower && col < min_int(columns->shape.rows, rows); col++) {
        double *from = (double *)matrix_values(columns) + col * rows;
        double *to = (double *)matrix_values(lower) + col * rows;
        to[col] = scales ? scales[col] : 1;
        for (int64_t row = col + 1; row < rows; row++) {
            to[row] = from[row] * to[col];
            from[row] = 0;
        }
    }
    return lower;
}

static Status give_triangles(Matrix *columns, const double *scales, Precision precision,
                             Matrix **results, Error *error) {
    Matrix *lower = split_off_lower(columns, scales, error);
    results[0] = lower ? matrix_from_columns(lower, precision, error) : NULL;
    matrix_release(lower);
    results[1] = results[0] ? matrix_from_columns(columns, precision, error) : NULL;
    return results[1] ? STATUS_OK : STATUS_FAILED;
}

// Gives the row, from 1, that each step swapped in, for memory_free; or NULL.
static int *factor_lu(Matrix *columns, Error *error) {
    int side = (int)columns->shape.rows;
    const Lapack *lapack = lapack_load(error);
    int *pivots = lapack ? memory_allocate(side, sizeof(int)) : NULL;
    if (lapack && !pivots) {
        (void)FAIL_MEMORY(error);
    } else if (pivots && side > 0) {
        IN_OPENBLAS(
            lapack->getrf(LAPACK_COL_MAJOR, side, side, matrix_values(columns), side, pivots));
    }
    return pivots;
}

// The exponent is kept apart, so that the product overflows only if the determinant does.
static double product_of_pivots(const Matrix *factors, const int *pivots) {
    double fraction = 1;
    long exponent = 0;
    for (int64_t i = 0; i < factors->shape.rows; i++) {
        int exponents[2];
        double pivot = frexp(matrix_get(factors, i, i), &exponents[0]);
        fraction = frexp(fraction * (pivots[i] == i + 1 ? pivot : -pivot), &exponents[1]);
        exponent += exponents[0] + exponents[1];
    }
    return scalbln(fraction, exponent) + 0; // never -0
}

Status matrix_determinant(Matrix *a, double *determinant, Error *error) {
    TRY(require_square(a, "det", error));
    Matrix *columns = columns_of(a, error);
    if (!columns) {
        return STATUS_FAILED;
    }
    bool is_finite = columns_are_finite(columns);
    int *pivots = is_finite ? factor_lu(columns, error) : NULL;
    Status status = is_finite && !pivots ? STATUS_FAILED : STATUS_OK;
    *determinant = pivots ? product_of_pivots(columns, pivots) : NAN;
    memory_free(pivots);
    matrix_release(columns);
    return status;
}

static Status make_permutation(const Matrix *a, const int *pivots, Matrix **result, Error *error) {
    int64_t side = a->shape.rows;
    *result = matrix_new_sparse(a->shape, side, a->precision, CONTENTS_UNSET, error);
    if (!*result) {
        return STATUS_FAILED;
    }
    int32_t *sources = matrix_columns(*result);
    for (int32_t row = 0; row < side; row++) {
        matrix_row_starts(*result)[row + 1] = row + 1;
        matrix_store(*result, row, 1);
        sources[row] = row;
    }
    for (int64_t row = 0; row < side; row++) {
        int32_t source = sources[pivots[row] - 1];
        sources[pivots[row] - 1] = sources[row];
        sources[row] = source;
    }
    return matrix_settle_format(result, error);
}

Status matrix_lu(Matrix *a, Matrix **results, Error *error) {
    TRY(require_square(a, "lu", error));
    Matrix *columns = finite_columns(a, "lu", error);
    int *pivots = columns ? factor_lu(columns, error) : NULL;
    Status status = pivots ? make_permutation(a, pivots, results, error) : STATUS_FAILED;
    if (status == STATUS_OK) {
        status = give_triangles(columns, NULL, a->precision, results + 1, error);
    }
    memory_free(pivots);
    matrix_release(columns);
    return status;
}

// LAPACK's geqrf picks other signs than DML where a diagonal cell is zero, or the only one left, so
// this makes the reflections one by one and lets LAPACK apply them in groups.
enum { GROUP = 32 };

typedef struct Qr {
    const Lapack *lapack;
    double *cells, *scales;
    int rows, cols;
} Qr;

// Reflections `first` to `end` - 1, to be applied to the columns from `end` to `limit` - 1.
typedef struct Group {
    const Qr *qr;
    int first, end, limit;
    double triangle[GROUP * GROUP];
} Group;

static double *cell_at(const Qr *qr, int64_t row, int64_t col) {
    return qr->cells + col * qr->rows + row;
}

static void reflect(const Qr *qr, int col) {
    double *head = cell_at(qr, col, col);
    double before = *head;
    *head = before == 0 ? -DBL_TRUE_MIN : before;
    IN_OPENBLAS(qr->lapack->larfg(qr->rows - col, head, head + 1, 1, &qr->scales[col]));
    if (qr->scales[col] == 0) { // nothing lay below
        qr->scales[col] = before == 0 ? 0 : 2;
        *head = 0 - before;
    }
}

static void apply_to_panel(void *context, int64_t panel, int worker) {
    (void)worker;
    const Group *group = context;
    const Qr *qr = group->qr;
    int64_t col = group->end + panel * PANEL_WIDTH;
    double work[PANEL_WIDTH * GROUP];
    IN_OPENBLAS(
        qr->lapack->larfb(LAPACK_COL_MAJOR, 'L', 'T', 'F', 'C', qr->rows - group->first,
                          (int)min_int(group->limit - col, PANEL_WIDTH), group->end - group->first,
                          cell_at(qr, group->first, group->first), qr->rows, group->triangle, GROUP,
                          cell_at(qr, group->first, col), qr->rows, work, PANEL_WIDTH));
}

static void apply_group(const Qr *qr, int first, int end, int limit) {
    if (end < limit) {
        Group group = {qr, first, end, .limit = limit};
        IN_OPENBLAS(qr->lapack->larft(LAPACK_COL_MAJOR, 'F', 'C', qr->rows - first, end - first,
                                      cell_at(qr, first, first), qr->rows, qr->scales + first,
                                      group.triangle, GROUP));
        parallel_until_interrupted(divide_up(limit - end, PANEL_WIDTH), apply_to_panel, &group);
    }
}

static void factor_group(const Qr *qr, int first, int end) {
    if (end - first == 1) {
        reflect(qr, first);
        return;
    }
    int middle = first + (end - first) / 2;
    factor_group(qr, first, middle);
    apply_group(qr, first, middle, end);
    factor_group(qr, middle, end);
}

Status matrix_qr(Matrix *a, Matrix **results, Error *error) {
    Qr qr = {lapack_load(error), .rows = (int)a->shape.rows, .cols = (int)a->shape.cols};
    int64_t rank = min_int(qr.rows, qr.cols);
    Matrix *columns = qr.lapack ? finite_columns(a, "qr", error) : NULL;
    qr.scales = columns ? lapack_workspace((double)rank + 1, error) : NULL;
    Status status = STATUS_FAILED;
    if (qr.scales) {
        qr.cells = matrix_values(columns);
        for (int64_t first = 0; first < rank; first += GROUP) {
            int end = (int)min_int(first + GROUP, rank);
            factor_group(&qr, (int)first, end);
            apply_group(&qr, (int)first, end, qr.cols);
        }
        status = give_triangles(columns, qr.scales, a->precision, results, error);
    }
    buffer_free(qr.scales);
    matrix_release(columns);
    return status;
}

static Status run(Operation operation, Error *error) {
    operation.precision = operation.inputs[0]->precision;
    TRY(operation_check(&operation, error));
    return operation_run_on_cpu(&operation, error);
}

// With each eigenvector times the fourth root of its value, the root is V t(V).
static Status root_from_spectrum(const Matrix *values, Matrix *vectors, Matrix **root,
                                 Error *error) {
    int64_t side = values->shape.rows;
    double epsilon = values->precision == PRECISION_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
    for (int64_t col = 0; col < side; col++) {
        double value = matrix_load(values, col);
        if (value < -4 * (double)side * epsilon * matrix_load(values, side - 1)) {
            return FAIL(error, "sqrtMatrixJava needs a matrix with no negative eigenvalue");
        }
        double scale = sqrt(sqrt(fmax(value, 0)));
        for (int64_t cell = col; cell < side * side; cell += side) {
            matrix_store(vectors, cell, matrix_load(vectors, cell) * scale);
        }
    }
    return run((Operation){OPERATION_PRODUCT, .input_count = 2, (Matrix *[]){vectors, vectors},
                           root, .product.transposed = {false, true}},
               error);
}

Status matrix_square_root(Matrix *a, Matrix **results, Error *error) {
    TRY(require_square(a, "sqrtMatrixJava", error));
    Matrix *columns = finite_columns(a, "sqrtMatrixJava", error);
    if (!columns) {
        return STATUS_FAILED;
    }
    bool is_symmetric = columns_are_symmetric(columns, a->precision);
    matrix_release(columns);
    if (!is_symmetric) {
        return FAIL(error, "sqrtMatrixJava needs a symmetric matrix");
    }
    Matrix *spectrum[2] = {0};
    Status status = run((Operation){OPERATION_EIGEN, .input_count = 1, &a, spectrum}, error);
    if (status == STATUS_OK) {
        status = root_from_spectrum(spectrum[0], spectrum[1], results, error);
    }
    matrix_release(spectrum[0]);
    matrix_release(spectrum[1]);
    return status;
}
