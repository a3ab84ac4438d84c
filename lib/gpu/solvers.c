// Solvers and decompositions, by the back end's library. They wait for the device, and leave every
// doubtful matrix to the CPU, which has the rules and the messages for those.
//
// The work is done in float64, on copies that are stored column by column. Such a copy is the
// transpose of a matrix stored by row, and has that shape here.
#include "lib/gpu/formula.h"
#include "lib/gpu/operations.h"
#include "lib/matrix/spectrum.h"

#include <math.h>

// A pivot this much smaller than the largest one, or the largest cell, may be only rounding.
static const double SMALLEST_PIVOT = 1e-10;

// The shape that the libraries want to hear.
static Dense by_column(Dense copy) {
    return dense_part(copy, 0, (Shape){copy.shape.cols, copy.shape.rows});
}

static double extreme_magnitude(Job *job, Operand x, Shape shape, Aggregate aggregate) {
    Dense total = scratch_total(job);
    Formula f;
    formula_start(&f, &x, 1);
    formula_aggregate(&f, formula_step(&f, CELL_ABS, 0, 0), aggregate, MARGIN_ALL, total);
    formula_run(job, &f, shape);
    return job_read(job, total);
}

static double largest_magnitude(Job *job, Dense x) {
    return extreme_magnitude(job, operand_of(READ_FULL, x), x.shape, AGGREGATE_MAX);
}

static double extreme_of_diagonal(Job *job, Dense a, Aggregate aggregate) {
    Operand diagonal = {.reading = READ_COLUMN, .cells = a, .stride = a.shape.cols + 1};
    return extreme_magnitude(job, diagonal, (Shape){a.shape.rows, 1}, aggregate);
}

// A float64 copy of an input, by row. The job goes on in float64.
static Dense wide_input(Job *job, int index) {
    job->precision = job->operation->precision;
    Dense x = job_input(job, index);
    Dense copy = {job_borrow(job, shape_cells(x.shape) * sizeof(double)), 0, x.shape};
    LAUNCH(job, KERNEL_WIDEN_CELLS, groups_for(shape_cells(x.shape)), CELLS(x), BUFFER(copy.buffer),
           INTEGER(shape_cells(x.shape)));
    job->precision = PRECISION_DOUBLE;
    job_require(job, isfinite(largest_magnitude(job, copy)));
    return copy;
}

static void narrow_output(Job *job, int index, Dense wide, Shape shape) {
    job->precision = job->operation->precision;
    Dense out = job_output(job, index, shape);
    LAUNCH(job, KERNEL_NARROW_CELLS, groups_for(shape_cells(shape)), BUFFER(wide.buffer),
           CELLS(out), INTEGER(shape_cells(shape)));
    job->precision = PRECISION_DOUBLE;
}

static void solve(Job *job, Dense a, Dense b) {
    double largest = largest_magnitude(job, a);
    job_require(job, JOB_CALL(job, solve, by_column(a), by_column(b)));
    largest = fmax(largest, extreme_of_diagonal(job, a, AGGREGATE_MAX));
    job_require(job, extreme_of_diagonal(job, a, AGGREGATE_MIN) > SMALLEST_PIVOT * largest);
    narrow_output(job, 0, transposed_cells(job, b), job->operation->shape);
}

void gpu_solve(Job *job) {
    job_require(job, job->device->backend->libraries.solve);
    Dense a = transposed_cells(job, wide_input(job, 0));
    solve(job, a, transposed_cells(job, wide_input(job, 1)));
}

void gpu_inverse(Job *job) {
    job_require(job, job->device->backend->libraries.solve);
    Dense a = transposed_cells(job, wide_input(job, 0));
    int64_t side = a.shape.rows;
    Dense identity = job_scratch(job, a.shape);
    fill_block(job, 0, identity, side);
    fill_block(job, 1, dense_part(identity, 0, (Shape){side, 1}), side + 1);
    solve(job, a, identity);
}

static Dense symmetric_input(Job *job) {
    Dense a = wide_input(job, 0);
    Dense mirror = job_scratch(job, a.shape);
    transpose_cells(job, a, mirror);
    apply_function(job, CELL_SUBTRACT, operand_of(READ_FULL, mirror), operand_of(READ_FULL, a),
                   mirror);
    double tolerance = symmetry_tolerance(job->operation->precision);
    double gap = largest_magnitude(job, mirror);
    job_require(job, gap == 0 || gap <= tolerance * extreme_of_diagonal(job, a, AGGREGATE_MIN));
    return a;
}

void gpu_cholesky(Job *job) {
    job_require(job, job->device->backend->libraries.cholesky);
    Dense a = symmetric_input(job);
    double largest = extreme_of_diagonal(job, a, AGGREGATE_MAX);
    job_require(job, JOB_CALL(job, cholesky, a));
    job_require(job, extreme_of_diagonal(job, a, AGGREGATE_MIN) > sqrt(SMALLEST_PIVOT * largest));
    LAUNCH(job, KERNEL_CLEAR_UPPER, groups_for(shape_cells(a.shape)), CELLS(a),
           INTEGER(a.shape.rows));
    narrow_output(job, 0, a, a.shape);
}

// Libraries differ in the signs of their vectors, so the host gives them the CPU's.
static void orient_vectors(Job *job) {
    const Operation *operation = job->operation;
    for (int i = 0; i < operation_output_count(operation); i++) {
        JOB_TRY(job, matrix_to_host(operation->outputs[i], job->error));
        job_require(job, job_is_ok(job) && matrix_claim(operation->outputs[i]));
    }
    if (job_is_ok(job)) {
        spectrum_orient(operation);
    }
}

void gpu_eigen(Job *job) {
    job_require(job, job->device->backend->libraries.eigen);
    Dense a = symmetric_input(job);
    Dense values = job_scratch(job, job->operation->shape);
    job_require(job, JOB_CALL(job, eigen, a, values));
    narrow_output(job, 0, values, values.shape);
    narrow_output(job, 1, transposed_cells(job, a), a.shape);
    orient_vectors(job);
}

// The library wants a tall matrix. A wide one is decomposed as its transpose, which swaps U and V.
void gpu_svd(Job *job) {
    job_require(job, job->device->backend->libraries.svd);
    Dense a = wide_input(job, 0);
    bool is_tall = a.shape.rows >= a.shape.cols;
    a = is_tall ? transposed_cells(job, a) : a;
    Shape square = {a.shape.rows, a.shape.rows};
    Dense u = job_scratch(job, a.shape);
    Dense values = job_scratch(job, (Shape){square.rows, 1});
    Dense v = job_scratch(job, square); // t(V) by column is V by row
    job_require(job, JOB_CALL(job, svd, by_column(a), by_column(u), values, v));
    u = transposed_cells(job, u);
    Dense diagonal = job_scratch(job, square);
    spread_diagonal(job, values, diagonal);
    narrow_output(job, is_tall ? 0 : 2, u, u.shape);
    narrow_output(job, 1, diagonal, square);
    narrow_output(job, is_tall ? 2 : 0, v, square);
    orient_vectors(job);
}
