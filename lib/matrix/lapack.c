#include "lib/matrix/lapack.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/matrix/blas.h"
#include "lib/matrix/format.h"
#include "lib/matrix/spectrum.h"
#include "lib/matrix/transpose.h"

#include <dlfcn.h>
#include <math.h>
#include <pthread.h>

static struct {
    pthread_once_t once;
    bool is_loaded;
    Error error;
    Lapack functions;
} lapack = {.once = PTHREAD_ONCE_INIT};

static void *find(void *library, const char *symbol) {
    void *function = dlsym(library, symbol);
    if (!function) {
        lapack.is_loaded = false;
        error_set(&lapack.error, "cannot load LAPACK: %s", dlerror());
    }
    return function;
}

static void load(void) {
    void *library = blas_open("liblapacke.so.3", &lapack.error);
    lapack.is_loaded = library != NULL;
    if (library) {
#define X(name, symbol) lapack.functions.name = find(library, #symbol);
        LAPACK_FUNCTIONS(X)
#undef X
    }
}

const Lapack *lapack_load(Error *error) {
    pthread_once(&lapack.once, load);
    if (!lapack.is_loaded) {
        *error = lapack.error;
        return NULL;
    }
    return &lapack.functions;
}

Matrix *matrix_make_own(Matrix *dense, Precision precision, Error *error) {
    if (!dense || (dense->precision == precision && matrix_claim(dense))) {
        return dense;
    }
    Matrix *copy = matrix_new_dense(dense->shape, precision, CONTENTS_UNSET, error);
    for (int64_t cell = 0; copy && cell < shape_cells(dense->shape); cell++) {
        matrix_store(copy, cell, matrix_load(dense, cell));
    }
    matrix_release(dense);
    return copy;
}

Matrix *columns_of(Matrix *matrix, Error *error) {
    Matrix *transpose = matrix_transpose(matrix, error);
    Matrix *dense = transpose ? matrix_to_dense(transpose, error) : NULL;
    matrix_release(transpose);
    return matrix_make_own(dense, PRECISION_DOUBLE, error);
}

Matrix *matrix_from_columns(Matrix *columns, Precision precision, Error *error) {
    return matrix_make_own(matrix_transpose(columns, error), precision, error);
}

double *lapack_workspace(double count, Error *error) {
    if (count < 1 || count > INT32_MAX) { // LAPACK's own count may have overflowed
        error_set(error, "the matrix is too large for LAPACK");
        return NULL;
    }
    double *workspace = buffer_allocate((size_t)count, sizeof(double));
    if (!workspace) {
        (void)FAIL_MEMORY(error);
    }
    return workspace;
}

bool columns_are_finite(const Matrix *columns) {
    const double *cells = matrix_values(columns);
    for (int64_t cell = 0; cell < shape_cells(columns->shape); cell++) {
        if (!isfinite(cells[cell])) {
            return false;
        }
    }
    return true;
}

Status columns_require_finite(const Matrix *columns, const char *function, Error *error) {
    if (columns_are_finite(columns)) {
        return STATUS_OK;
    }
    return FAIL(error,
                "%s needs finite cells, but this " SHAPE_FORMAT " matrix holds NaN or infinity",
                function, columns->shape.cols, columns->shape.rows);
}

// The diagonal gives the scale of a cell that cancelled to almost nothing.
static bool mirrors(const double *cells, int64_t side, int64_t i, int64_t j, double tolerance) {
    double cell = cells[i * side + j];
    double gap = fabs(cell - cells[j * side + i]);
    return gap <= tolerance * fabs(cell) ||
           gap <= tolerance * sqrt(fabs(cells[i * side + i])) * sqrt(fabs(cells[j * side + j]));
}

bool columns_are_symmetric(const Matrix *columns, Precision precision) {
    enum { BAND = 8 }; // rows at a time, so that each cache line of a column is read once
    double tolerance = symmetry_tolerance(precision);
    int64_t side = columns->shape.rows;
    for (int64_t first = 0; first < side; first += BAND) {
        int64_t end = min_int(first + BAND, side);
        for (int64_t j = 0; j < end; j++) {
            for (int64_t i = first; i < end; i++) {
                if (!mirrors(matrix_values(columns), side, i, j, tolerance)) {
                    return false;
                }
            }
        }
    }
    return true;
}
