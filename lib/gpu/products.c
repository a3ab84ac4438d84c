// Dense matrix products.
#include "lib/gpu/formula.h"
#include "lib/gpu/operations.h"

void multiply_cells(Job *job, Dense a, Dense b, const bool transposed[2], Dense c) {
    job_require(job, JOB_CALL(job, gemm, a, b, transposed, c));
}

// A product with a vector is bound by memory, so a row or column sum does it as fast as a library,
// and needs no repair.
static void multiply_vector(Job *job, Dense matrix, Dense vector, Margin margin, Dense out) {
    enum { X, V, ZERO };
    const Operand inputs[] = {operand_of(READ_FULL, matrix),
                              operand_of(margin == MARGIN_ROWS ? READ_ROW : READ_COLUMN, vector),
                              operand_scalar(0)};
    Formula f;
    formula_start(&f, inputs, COUNT_OF(inputs));
    int counts = formula_step(&f, CELL_AND, X, V);
    int term = formula_select(&f, counts, formula_step(&f, CELL_MULTIPLY, X, V), ZERO);
    formula_aggregate(&f, term, AGGREGATE_SUM, margin, out);
    formula_run(job, &f, matrix.shape);
}

// The steps from a cell of op(x) to the one below it, and to the one on its right.
#define STEPS(x, transposed) \
    INTEGER((transposed) ? 1 : (x).shape.cols), INTEGER((transposed) ? (x).shape.cols : 1)

static void multiply_matrices(Job *job, Dense a, Dense b, Dense c) {
    const Operation *operation = job->operation;
    const bool *transposed = operation->product.transposed;
    bool is_symmetric =
        operation->inputs[0] == operation->inputs[1] && transposed[0] != transposed[1];
    if (!is_symmetric || !JOB_CALL(job, syrk, a, transposed[0], c)) {
        multiply_cells(job, a, b, transposed, c);
    }
    LAUNCH(job, KERNEL_REPAIR_PRODUCT, groups_for(shape_cells(c.shape)), CELLS(a),
           STEPS(a, transposed[0]), CELLS(b), STEPS(b, transposed[1]), CELLS(c), SHAPE(c.shape),
           INTEGER(transposed[0] ? a.shape.rows : a.shape.cols), INTEGER(is_symmetric));
}

void gpu_product(Job *job) {
    const Operation *operation = job->operation;
    const bool *transposed = operation->product.transposed;
    if (matrix_is_sparse(operation->inputs[0]) || matrix_is_sparse(operation->inputs[1])) {
        multiply_sparse(job);
        return;
    }
    Dense a = job_input(job, 0);
    Dense b = job_input(job, 1);
    Dense c = job_output(job, 0, operation->shape);
    if (c.shape.cols == 1) {
        multiply_vector(job, a, b, transposed[0] ? MARGIN_COLUMNS : MARGIN_ROWS, c);
    } else if (c.shape.rows == 1) {
        multiply_vector(job, b, a, transposed[1] ? MARGIN_ROWS : MARGIN_COLUMNS, c);
    } else {
        multiply_matrices(job, a, b, c);
    }
}

static Dense batch_of(Dense stack, int64_t batches, int64_t batch) {
    Shape shape = {stack.shape.rows / batches, stack.shape.cols};
    return dense_part(stack, batch * shape_cells(shape), shape);
}

// The library takes one pair at a call, which pays only if each product fills the device.
void gpu_batch_product(Job *job) {
    const double library_multiplies = 1 << 24;
    const Operation *operation = job->operation;
    const bool *transposed = operation->product.transposed;
    int64_t batches = operation->product.batches;
    int64_t inner = batch_factor_shape(operation, 0).cols;
    Dense a = job_input(job, 0);
    Dense b = job_input(job, 1);
    Dense c = job_output(job, 0, operation->shape);
    Shape each = {operation->shape.rows / batches, operation->shape.cols};
    if ((double)shape_cells(each) * (double)inner < library_multiplies) {
        LAUNCH(job, KERNEL_BATCH_PRODUCT, groups_for(shape_cells(c.shape)), CELLS(a),
               STEPS(a, transposed[0]), CELLS(b), STEPS(b, transposed[1]), CELLS(c), SHAPE(each),
               INTEGER(inner), INTEGER(batches));
        return;
    }
    for (int64_t i = 0; i < batches; i++) {
        multiply_matrices(job, batch_of(a, batches, i), batch_of(b, batches, i),
                          batch_of(c, batches, i));
    }
}
