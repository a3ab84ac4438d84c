// Running sums, products, minima and maxima down each column. Tasks divide the columns, so every
// total is gathered in the order of its rows.
#include "lib/base/integers.h"
#include "lib/base/threads.h"
#include "lib/matrix/format.h"
#include "lib/matrix/kernels/aggregate_loops.h"
#include "lib/matrix/kernels/layout.h"

enum {
    WIDEST_BAND = 1024,  // columns whose totals stay in L1
    NARROWEST_BAND = 64, // threads that shared cache lines would slow each other
    ROWS_PER_CALL = 512, // thin matrices are read once for each column, and so must stay in L1
    THREADED_CELLS = 1 << 16,
};

typedef struct Cumulation {
    const Matrix *cells;
    Matrix *result;
    Aggregate aggregate;
    int64_t band;
} Cumulation;

// Moves all of each sum that fits into its base, and leaves exactly the rest. Cells are then added
// to a small number, so that rounding does not grow with the number of rows.
static void rebase(double *sums, int64_t cols) {
    double *bases = sums + cols;
    for (int64_t col = 0; col < cols; col++) {
        double base = bases[col] + sums[col];
        double taken = base - bases[col];
        sums[col] = isfinite(base) ? (bases[col] - (base - taken)) + (sums[col] - taken) : 0;
        bases[col] = base;
    }
}

static void cumulate_band(void *context, int64_t task, int worker) {
    (void)worker;
    const Cumulation *job = context;
    Shape shape = job->cells->shape;
    const Reducer *reducer = aggregate_loops(job->cells->precision)->reducers[job->aggregate];
    int64_t cols = min_int(job->band, shape.cols - task * job->band);
    double totals[2 * WIDEST_BAND];
    for (int64_t col = 0; col < cols; col++) {
        totals[col] = aggregate_identity(job->aggregate);
        totals[cols + col] = 0;
    }
    for (int64_t row = 0; row < shape.rows; row += ROWS_PER_CALL) {
        if (row > 0 && job->aggregate == AGGREGATE_SUM) {
            rebase(totals, cols);
        }
        int64_t first = row * shape.cols + task * job->band;
        reducer->cumulate(
            matrix_value_address(job->result, first), matrix_value_address(job->cells, first),
            (Shape){min_int(ROWS_PER_CALL, shape.rows - row), cols}, shape.cols, totals);
    }
}

Status cpu_cumulate(const Operation *operation, Error *error) {
    Matrix *input = operation->inputs[0];
    Shape shape = operation->shape;
    Matrix *result = operation->outputs[0] =
        matrix_is_sparse(input) ? matrix_to_dense(input, error)
        : matrix_claim(input)   ? matrix_retain(input)
                                : matrix_new_dense(shape, input->precision, CONTENTS_UNSET, error);
    if (!result) {
        return STATUS_FAILED;
    }
    int width = shape_cells(shape) < THREADED_CELLS ? 1 : parallel_width();
    int64_t band = round_up(divide_up(max_int(shape.cols, 1), width), NARROWEST_BAND);
    Cumulation job = {.cells = matrix_is_sparse(input) ? result : input,
                      .result = result,
                      .aggregate = operation->aggregate,
                      .band = min_int(band, WIDEST_BAND)};
    parallel_for(divide_up(shape.cols, job.band), cumulate_band, &job);
    return STATUS_OK;
}
