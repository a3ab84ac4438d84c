// Products, solvers and decompositions.
#include "lib/matrix/format.h"
#include "tests/gpu/cases.h"

#include <math.h>

#define PRODUCT(left, right) .kind = OPERATION_PRODUCT, .product = {{left, right}}

typedef struct Sizes {
    int64_t rows, inner, cols;
} Sizes;

static const Sizes sizes[] = {{3, 0, 2},    {1, 1, 1},    {1, 9001, 1}, {37, 1, 5},   {301, 17, 1},
                              {1, 17, 301}, {3, 9001, 1}, {2, 901, 3},  {67, 33, 45}, {12, 5, 9}};

// A density of 1 gives a dense matrix.
static Matrix *operand(Rig *rig, int64_t rows, int64_t cols, bool transposed, double density) {
    Shape shape = transposed ? (Shape){cols, rows} : (Shape){rows, cols};
    return density == 1 ? dense(rig, shape.rows, shape.cols)
                        : sparse(rig, shape.rows, shape.cols, density);
}

static void compare_products(Rig *rig, double left_density, double right_density) {
    FOR_EACH(Sizes, size, sizes) {
        for (int variant = 0; variant < 8; variant++) {
            bool left = variant & 1;
            bool right = variant & 2;
            Matrix *a = operand(rig, size->rows, size->inner, left, left_density);
            Matrix *b = operand(rig, size->inner, size->cols, right, right_density);
            COMPARE(rig, PRODUCT(left, right),
                    INPUTS(variant & 4 ? spoiled(a) : a, variant & 4 ? spoiled(b) : b));
        }
    }
}

static Matrix *later_rows(Rig *rig, int64_t rows, int64_t cols) {
    return window_of(dense(rig, rows + 3, cols), (Region){3, 0, {rows, cols}});
}

void test_dense_products(void **state) {
    Rig *rig = *state;
    compare_products(rig, 1, 1);
    COMPARE(rig, PRODUCT(false, false), INPUTS(later_rows(rig, 9, 7), later_rows(rig, 7, 5)));

    // A matrix of zeros and ones selects rows, whatever the others hold.
    const double selection[] = {0, 1, 0, 0, 0, 1};
    const double cells[] = {NAN, INFINITY, 1, 2, 3, -INFINITY};
    COMPARE(rig, PRODUCT(false, false),
            INPUTS(matrix_of((Shape){2, 3}, rig->precision, selection),
                   matrix_of((Shape){3, 2}, rig->precision, cells)));
}

void test_symmetric_products(void **state) {
    Rig *rig = *state;
    const Shape operands[] = {{1, 9}, {9, 1}, {67, 33}, {150, 141}};
    FOR_EACH(Shape, shape, operands) {
        for (int variant = 0; variant < 4; variant++) {
            Matrix *x = variant & 2 ? spoiled(dense(rig, shape->rows, shape->cols))
                                    : later_rows(rig, shape->rows, shape->cols);
            Matrix *twice[] = {x, matrix_retain(x)};
            COMPARE(rig, PRODUCT(variant & 1, !(variant & 1)), .inputs = twice, .input_count = 2);
        }
    }
}

void test_sparse_products(void **state) {
    Rig *rig = *state;
    compare_products(rig, 0.2, 1);
    compare_products(rig, 1, 0.2);
    compare_products(rig, 0.2, 0.3);
    compare_products(rig, 0, 1);

    // Enough entries for a library, in even rows and in very uneven ones.
    for (int64_t cols = 1; cols <= 3; cols += 2) {
        Matrix *even = spoiled(sparse(rig, 600, 500, 0.9));
        COMPARE(rig, PRODUCT(false, false), INPUTS(even, spoiled(dense(rig, 500, cols))));
        Error error;
        Matrix *uneven =
            matrix_new_dense((Shape){20000, 500}, rig->precision, CONTENTS_ZERO, &error);
        for (int64_t cell = 0; cell < 550 * 500; cell++) {
            matrix_store(uneven, cell, sin((double)cell));
        }
        COMPARE(rig, PRODUCT(false, false),
                INPUTS(matrix_to_sparse(uneven, &error), dense(rig, 500, cols)));
        matrix_release(uneven);
    }

    // Too large for a dense copy of the right operand.
    for (int left = 0; left < 2; left++) {
        compare_if(rig, rig->device->backend->libraries.csr_times_csr,
                   (Operation){PRODUCT(left, !left),
                               INPUTS(spoiled(operand(rig, 50, 2100, left, 0.3)),
                                      spoiled(operand(rig, 2100, 2001, !left, 0.001)))});
    }
}

// Symmetric and positive definite, with well-separated eigenvalues.
static Matrix *definite(Rig *rig, int64_t side) {
    Matrix *a = dense(rig, side, side);
    for (int64_t row = 0; row < side; row++) {
        for (int64_t col = 0; col < row; col++) {
            matrix_store(a, row * side + col, matrix_get(a, col, row));
        }
        matrix_store(a, row * side + row, (double)(side + 2 * row));
    }
    return a;
}

// Far from singular, and not symmetric.
static Matrix *regular(Rig *rig, int64_t rows, int64_t cols) {
    Matrix *a = dense(rig, rows, cols);
    for (int64_t col = 0; col < cols; col++) {
        matrix_store(a, (col + 1) % rows * cols + col, (double)cols + 1);
    }
    return a;
}

static Matrix *two_by_two(Rig *rig, double a, double b, double c, double d) {
    return matrix_of((Shape){2, 2}, rig->precision, (double[]){a, b, c, d});
}

void test_solvers(void **state) {
    Rig *rig = *state;
    const Libraries *libraries = &rig->device->backend->libraries;
    const Sizes systems[] = {{1, 1, 1}, {5, 5, 1},    {67, 67, 3},
                             {9, 1, 2}, {201, 33, 1}, {70, 9, 4}};
    FOR_EACH(Sizes, size, systems) {
        int64_t side = size->inner;
        compare_if(rig, libraries->solve,
                   (Operation){
                       .kind = OPERATION_SOLVE,
                       INPUTS(regular(rig, size->rows, side), dense(rig, size->rows, size->cols))});
        compare_if(rig, libraries->solve,
                   (Operation){.kind = OPERATION_INVERSE, INPUTS(regular(rig, side, side))});
        compare_if(rig, libraries->cholesky,
                   (Operation){.kind = OPERATION_CHOLESKY, INPUTS(definite(rig, side))});
    }
    EXPECT_DECLINE(rig, .kind = OPERATION_INVERSE, INPUTS(two_by_two(rig, 1, 2, 2, 4)));
    EXPECT_DECLINE(rig, .kind = OPERATION_INVERSE, INPUTS(two_by_two(rig, 1, NAN, 2, 3)));
    EXPECT_DECLINE(rig, .kind = OPERATION_CHOLESKY, INPUTS(two_by_two(rig, 1, 2, 2, 1)));
    EXPECT_DECLINE(rig, .kind = OPERATION_CHOLESKY, INPUTS(two_by_two(rig, 5, 1, 2, 5)));
    // Pivots that are mere rounding beside the largest cell, and a small block that is lopsided.
    EXPECT_DECLINE(rig, .kind = OPERATION_INVERSE, INPUTS(two_by_two(rig, 1, 1e12, 0, 1)));
    EXPECT_DECLINE(rig, .kind = OPERATION_CHOLESKY, INPUTS(two_by_two(rig, 1, 0, 0, 1e-20)));
    EXPECT_DECLINE(rig, .kind = OPERATION_EIGEN, INPUTS(two_by_two(rig, 1e9, 1e-8, 0, 1e-6)));
}

void test_decompositions(void **state) {
    Rig *rig = *state;
    const Libraries *libraries = &rig->device->backend->libraries;
    const Shape operands[] = {{1, 1}, {7, 1}, {1, 7}, {41, 9}, {9, 41}, {23, 23}};
    FOR_EACH(Shape, shape, operands) {
        compare_if(rig, libraries->eigen,
                   (Operation){.kind = OPERATION_EIGEN, INPUTS(definite(rig, shape->rows))});
        compare_if(
            rig, libraries->svd,
            (Operation){.kind = OPERATION_SVD, INPUTS(dense(rig, shape->rows, shape->cols))});
    }
    EXPECT_DECLINE(rig, .kind = OPERATION_EIGEN, INPUTS(two_by_two(rig, 1, 2, 3, 4)));
    EXPECT_DECLINE(rig, .kind = OPERATION_SVD, INPUTS(two_by_two(rig, 1, 2, INFINITY, 4)));
}
