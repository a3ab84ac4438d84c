// Least squares by QR.
#include "lib/base/memory.h"
#include "lib/matrix/solve.h"
#include "lib/matrix/tall_qr.h"

#include <float.h>
#include <math.h>

enum { WORK_PER_COLUMN = 64 }; // LAPACK's workspace, with room for its blocked algorithm

typedef struct Problem {
    const Lapack *lapack;
    Matrix *a, *b;       // in column-major order
    int unknowns, count; // their columns
} Problem;

static const double *column_at(const Matrix *columns, int64_t col) {
    return (const double *)matrix_values(columns) + col * columns->stride;
}

// Replaces the problem by one with fewer rows and the same solution.
static Status shorten(Problem *problem, Error *error) {
    TallQr qr = {.lapack = problem->lapack, .factors = problem->a};
    Matrix *tall_b = problem->b;
    problem->a = tall_qr_factor(&qr, error);
    problem->b = problem->a ? tall_qr_shorten(&qr, tall_b, error) : NULL;
    buffer_free(qr.reflectors);
    matrix_release(qr.factors);
    matrix_release(tall_b);
    return problem->b ? STATUS_OK : STATUS_FAILED;
}

// Whether some column is, up to rounding, a combination of those before it.
static bool has_dependent_column(const Problem *problem, int64_t equations) {
    double tolerance = 4 * sqrt((double)equations) * DBL_EPSILON;
    for (int col = 0; col < problem->unknowns; col++) {
        const double *column = column_at(problem->a, col); // of R
        double size = 0;
        for (int row = 0; row <= col; row++) {
            size += fabs(column[row]);
        }
        if (fabs(column[col]) <= tolerance * size) {
            return true;
        }
    }
    return false;
}

static Status solve_by_qr(Problem *problem, Error *error) {
    int64_t equations = problem->a->shape.cols;
    while (tall_qr_pays(problem->a)) {
        TRY(shorten(problem, error));
    }
    double work_count = WORK_PER_COLUMN * ((double)problem->unknowns + problem->count);
    double *work = lapack_workspace(work_count, error);
    if (!work) {
        return STATUS_FAILED;
    }
    int rows = (int)problem->a->shape.cols;
    IN_OPENBLAS(problem->lapack->gels(LAPACK_COL_MAJOR, 'N', rows, problem->unknowns,
                                      problem->count, matrix_values(problem->a), rows,
                                      matrix_values(problem->b), rows, work, (int)work_count));
    buffer_free(work);
    if (has_dependent_column(problem, equations)) {
        return FAIL(error,
                    "the " SHAPE_FORMAT " matrix is singular: its columns are linearly dependent",
                    equations, (int64_t)problem->unknowns);
    }
    return STATUS_OK;
}

static Matrix *solution(Problem *problem, Precision precision, Error *error) {
    bool is_finite = columns_are_finite(problem->a);
    if (is_finite && solve_by_qr(problem, error) != STATUS_OK) {
        return NULL;
    }
    Shape shape = {problem->unknowns, problem->count};
    Matrix *x = matrix_new_dense(shape, precision, CONTENTS_UNSET, error);
    for (int col = 0; x && col < shape.cols; col++) {
        const double *column = column_at(problem->b, col);
        for (int64_t row = 0; row < shape.rows; row++) {
            matrix_store(x, row * shape.cols + col, is_finite ? column[row] : NAN);
        }
    }
    return x;
}

Matrix *least_squares(Matrix *a, Matrix *b, Error *error) {
    Problem problem = {.lapack = lapack_load(error),
                       .a = columns_of(a, error),
                       .b = columns_of(b, error),
                       .unknowns = (int)a->shape.cols,
                       .count = (int)b->shape.cols};
    Matrix *x =
        problem.lapack && problem.a && problem.b ? solution(&problem, a->precision, error) : NULL;
    matrix_release(problem.a);
    matrix_release(problem.b);
    return x;
}
