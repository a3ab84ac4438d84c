// eigen and svd.
#include "lib/matrix/spectrum.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/matrix/tall_qr.h"

#include <math.h>
#include <stdlib.h>

// Matrices are in column-major order. `rank` is the shorter side.
typedef struct Spectrum {
    const Lapack *lapack;
    int rank;
    Matrix *input;
    Matrix *values; // two rows; the second is for imaginary parts
    Matrix *left, *right;
    int *integers; // workspace
} Spectrum;

enum { INTEGERS_PER_RANK = 8 }; // what gesdd asks for, and more than syevd does

// Calls LAPACK. With a `size` of -1 it only sets work[0] to the size that it wants.
typedef int Routine(const Spectrum *spectrum, double *work, int size);

static int symmetric_eigen(const Spectrum *s, double *work, int size) {
    return s->lapack->syevd(LAPACK_COL_MAJOR, 'V', 'L', s->rank, matrix_values(s->input), s->rank,
                            matrix_values(s->values), work, size, s->integers,
                            INTEGERS_PER_RANK * s->rank);
}

static int general_eigen(const Spectrum *s, double *work, int size) {
    double *values = matrix_values(s->values);
    return s->lapack->geev(LAPACK_COL_MAJOR, 'N', 'V', s->rank, matrix_values(s->input), s->rank,
                           values, values + s->rank, NULL, 1, matrix_values(s->right), s->rank,
                           work, size);
}

static int thin_svd(const Spectrum *s, double *work, int size) {
    int rows = (int)s->input->shape.cols;
    return s->lapack->gesdd(LAPACK_COL_MAJOR, 'S', rows, s->rank, matrix_values(s->input), rows,
                            matrix_values(s->values), matrix_values(s->left), rows,
                            matrix_values(s->right), s->rank, work, size, s->integers);
}

static Status run(Routine *routine, const Spectrum *spectrum, Error *error) {
    if (spectrum->rank == 0) {
        return STATUS_OK;
    }
    double size = 0;
    routine(spectrum, &size, -1);
    double *work = lapack_workspace(size, error);
    if (!work) {
        return STATUS_FAILED;
    }
    int info = 0;
    IN_OPENBLAS(info = routine(spectrum, work, (int)size));
    buffer_free(work);
    return info == 0 ? STATUS_OK : FAIL(error, "the decomposition did not converge");
}

static Status allocate(Matrix **matrix, Shape shape, Precision precision, Error *error) {
    *matrix = matrix_new_dense(shape, precision, CONTENTS_ZERO, error);
    return *matrix ? STATUS_OK : STATUS_FAILED;
}

typedef struct Eigenvalue {
    double value;
    int64_t column;
} Eigenvalue;

static int compare_eigenvalues(const void *first, const void *second) {
    const Eigenvalue *a = first;
    const Eigenvalue *b = second;
    bool is_before = a->value == b->value ? a->column < b->column : a->value < b->value;
    return is_before ? -1 : a->column != b->column;
}

static Status write_ascending(const Matrix *values, const Matrix *vectors, Matrix **outputs,
                              Error *error) {
    int64_t side = vectors->shape.rows;
    Eigenvalue *order = memory_allocate(side, sizeof *order);
    if (!order) {
        return FAIL_MEMORY(error);
    }
    for (int64_t col = 0; col < side; col++) {
        order[col] = (Eigenvalue){matrix_load(values, col), col};
    }
    qsort(order, side, sizeof *order, compare_eigenvalues);
    for (int64_t row = 0; row < side; row++) {
        matrix_store(outputs[0], row, order[row].value);
        for (int64_t col = 0; col < side; col++) {
            matrix_store(outputs[1], row * side + col,
                         matrix_load(vectors, order[col].column * side + row));
        }
    }
    memory_free(order);
    return STATUS_OK;
}

// A complex pair gives its real part twice, with the real and imaginary parts of one vector.
static Status find_eigen(const Operation *operation, Spectrum *spectrum, Error *error) {
    Shape square = spectrum->input->shape;
    bool is_symmetric = columns_are_symmetric(spectrum->input, operation->precision);
    if (!is_symmetric) {
        TRY(allocate(&spectrum->right, square, PRECISION_DOUBLE, error));
    }
    TRY(run(is_symmetric ? symmetric_eigen : general_eigen, spectrum, error));
    TRY(allocate(&operation->outputs[0], operation->shape, operation->precision, error));
    TRY(allocate(&operation->outputs[1], square, operation->precision, error));
    return write_ascending(spectrum->values, is_symmetric ? spectrum->input : spectrum->right,
                           operation->outputs, error);
}

// Sets `left` and fills `values` and `right`. The input has no more columns than rows.
static Status find_tall_svd(Spectrum *spectrum, Error *error) {
    if (!tall_qr_pays(spectrum->input)) {
        TRY(allocate(&spectrum->left, spectrum->input->shape, PRECISION_DOUBLE, error));
        return run(thin_svd, spectrum, error);
    }
    TallQr qr = {.lapack = spectrum->lapack, .factors = spectrum->input};
    Spectrum shorter = *spectrum;
    shorter.input = tall_qr_factor(&qr, error);
    if (shorter.input && find_tall_svd(&shorter, error) == STATUS_OK) {
        spectrum->left = tall_qr_lengthen(&qr, shorter.left, error);
    }
    buffer_free(qr.reflectors);
    matrix_release(shorter.input);
    matrix_release(shorter.left);
    return spectrum->left ? STATUS_OK : STATUS_FAILED;
}

static Status find_svd(const Operation *operation, Spectrum *spectrum, Error *error) {
    int64_t rank = spectrum->rank;
    Matrix **outputs = operation->outputs;
    // A wide matrix is decomposed as its transpose, whose U and V are the other way round.
    bool is_wide = spectrum->input->shape.rows > rank;
    if (is_wide) {
        Matrix *wide = spectrum->input;
        spectrum->input = columns_of(wide, error);
        matrix_release(wide);
    }
    if (!spectrum->input) {
        return STATUS_FAILED;
    }
    TRY(allocate(&spectrum->right, (Shape){rank, rank}, PRECISION_DOUBLE, error));
    TRY(find_tall_svd(spectrum, error));
    TRY(allocate(&outputs[1], (Shape){rank, rank}, operation->precision, error));
    for (int64_t i = 0; i < rank; i++) {
        matrix_store(outputs[1], i * rank + i, matrix_load(spectrum->values, i));
    }
    outputs[is_wide ? 2 : 0] = matrix_from_columns(spectrum->left, operation->precision, error);
    // LAPACK gives t(V) in column-major order, which is V.
    outputs[is_wide ? 0 : 2] = matrix_make_own(spectrum->right, operation->precision, error);
    spectrum->right = NULL;
    return outputs[0] && outputs[2] ? STATUS_OK : STATUS_FAILED;
}

static bool starts_negative(const Matrix *vectors, int64_t col) {
    const double large = 0.61; // of the largest; no simple ratio, lest rounding decide
    double largest = 0;
    for (int64_t row = 0; row < vectors->shape.rows; row++) {
        largest = fmax(largest, fabs(matrix_get(vectors, row, col)));
    }
    int64_t row = 0;
    while (fabs(matrix_get(vectors, row, col)) < large * largest) {
        row++;
    }
    return matrix_get(vectors, row, col) < 0;
}

// Negates column first + i for each bit i of `chosen`. Subtracting leaves no -0 to be printed.
static void negate_columns(Matrix *matrix, int64_t first, uint64_t chosen) {
    for (int64_t row = 0; row < matrix->shape.rows; row++) {
        for (uint64_t bits = chosen; bits; bits &= bits - 1) {
            int64_t cell = row * matrix->stride + first + __builtin_ctzll(bits);
            matrix_store(matrix, cell, 0 - matrix_load(matrix, cell));
        }
    }
}

void spectrum_orient(const Operation *operation) {
    enum { BAND = 64 }; // columns at a time, as U may be far too tall to walk once for each
    bool is_svd = operation->kind == OPERATION_SVD;
    Matrix *vectors = operation->outputs[is_svd ? 2 : 1];
    for (int64_t first = 0; first < vectors->shape.cols; first += BAND) {
        uint64_t chosen = 0;
        for (int64_t i = 0; i < min_int(vectors->shape.cols - first, BAND); i++) {
            chosen |= (uint64_t)starts_negative(vectors, first + i) << i;
        }
        negate_columns(vectors, first, chosen);
        if (is_svd) {
            negate_columns(operation->outputs[0], first, chosen);
        }
    }
}

static Status prepare(const Operation *operation, Spectrum *spectrum, Error *error) {
    spectrum->lapack = lapack_load(error);
    spectrum->input = spectrum->lapack ? columns_of(operation->inputs[0], error) : NULL;
    if (!spectrum->input) {
        return STATUS_FAILED;
    }
    TRY(columns_require_finite(spectrum->input, operation_name(operation->kind), error));
    TRY(allocate(&spectrum->values, (Shape){2, spectrum->rank}, PRECISION_DOUBLE, error));
    spectrum->integers = memory_allocate(spectrum->rank, INTEGERS_PER_RANK * sizeof(int));
    return spectrum->integers ? STATUS_OK : FAIL_MEMORY(error);
}

// Workspaces take 2 n^2 + 6 n + 1 cells for eigen, and up to 4 n^2 + 7 n for svd. LAPACK counts
// them in 32 bits, and past that its answer to a query wraps round, perhaps to a plausible size.
static Status check_size(const Operation *operation, Error *error) {
    Shape shape = operation->inputs[0]->shape;
    int longest = operation->kind == OPERATION_SVD ? 23169 : 32766;
    return min_int(shape.rows, shape.cols) <= longest
               ? STATUS_OK
               : FAIL(error,
                      "%s is limited to a shorter side of %d, and this matrix is " SHAPE_FORMAT,
                      operation_name(operation->kind), longest, SHAPE_OF(shape));
}

static Status decompose(const Operation *operation,
                        Status (*find)(const Operation *, Spectrum *, Error *), Error *error) {
    TRY(check_size(operation, error));
    Shape shape = operation->inputs[0]->shape;
    Spectrum spectrum = {.rank = (int)min_int(shape.rows, shape.cols)};
    Status status = prepare(operation, &spectrum, error);
    if (status == STATUS_OK) {
        status = find(operation, &spectrum, error);
    }
    if (status == STATUS_OK) {
        spectrum_orient(operation);
    }
    matrix_release(spectrum.input);
    matrix_release(spectrum.values);
    matrix_release(spectrum.left);
    matrix_release(spectrum.right);
    memory_free(spectrum.integers);
    return status;
}

Status cpu_eigen(const Operation *operation, Error *error) {
    return decompose(operation, find_eigen, error);
}

Status cpu_svd(const Operation *operation, Error *error) {
    return decompose(operation, find_svd, error);
}
