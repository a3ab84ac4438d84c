// Matrices that are made in parts: from nothing, or by table.
#include "lib/dist/rules.h"
#include "lib/matrix/mosaic.h"
#include "lib/matrix/rand.h"

#include <math.h>

// Otherwise a sequence comes by repeated addition, which cannot start in the middle.
static bool counts_exactly(const Operation *sequence) {
    double from = sequence->sequence.from;
    double step = sequence->sequence.step;
    return from == trunc(from) && step == trunc(step) &&
           fabs(from) + fabs(step) * (double)sequence->shape.rows < 0x1p31;
}

static Status count_from(Partitioner *partitioner, Precision precision, double from, double step,
                         int64_t count, Matrix **column, Error *error) {
    Operation counting = {OPERATION_SEQUENCE, precision, .outputs = column,
                          .sequence = {from, from + (double)(count - 1) * step, step}};
    Operation nothing = {OPERATION_FILL, precision, .outputs = column, .shape = {0, 1}};
    return partitioner_run_locally(partitioner, count > 0 ? &counting : &nothing, error);
}

static Status make_part(Operands *operands, Partitioner *partitioner, const Operation *operation,
                        Error *error) {
    Stretch share = own_share(partitioner, operation->shape.rows);
    Operation local = operands_operation(operands, operation);
    if (operation->kind == OPERATION_RAND) {
        TRY(rand_rows(&local, share.first, share.count, error));
    } else if (operation->kind == OPERATION_FILL) {
        local.shape.rows = share.count;
        TRY(partitioner_run_locally(partitioner, &local, error));
    } else {
        double step = operation->sequence.step;
        TRY(count_from(partitioner, operation->precision,
                       operation->sequence.from + (double)share.first * step, step, share.count,
                       operands->outputs, error));
    }
    return operands_publish(operands, 0, partitioner, operation->shape, CUT_ROWS,
                            operation->outputs, error);
}

Status distribute_source(Partitioner *partitioner, const Operation *operation, Error *error) {
    if (operation->kind == OPERATION_SEQUENCE && !counts_exactly(operation)) {
        return STATUS_DECLINED;
    }
    Operands operands = {0};
    return operands_free(&operands, make_part(&operands, partitioner, operation, error));
}

// Whether the row codes are 1 to n, which gives each item a row of its own.
static Status is_indicator(const Operands *operands, Partitioner *partitioner,
                           const Operation *operation, bool *answer, Error *error) {
    const Matrix *codes = operands->inputs[0];
    *answer = false;
    if (!codes || codes->shape.cols != 1 ||
        (operation->table.is_sized && operation->shape.rows != operation->inputs[0]->shape.rows)) {
        return STATUS_OK;
    }
    TRY(matrix_to_host(codes, error));
    Stretch share = own_share(partitioner, operation->inputs[0]->shape.rows);
    double strays = 0;
    for (int64_t i = 0; strays == 0 && i < share.count; i++) {
        strays = matrix_get(codes, i, 0) != (double)(share.first + i + 1);
    }
    TRY(ranks_all_reduce(partitioner->ranks, &strays, 1, PRECISION_DOUBLE, AGGREGATE_SUM, error));
    *answer = strays == 0;
    return STATUS_OK;
}

static Status pad_with_zeros(Matrix **table, Shape shape, Error *error) {
    Matrix *small = *table;
    Shape had = small->shape;
    if (shape_equal(had, shape)) {
        return STATUS_OK;
    }
    TRY(matrix_to_host(small, error));
    Piece pieces[] = {{{0, 0, had}, .source = small},
                      {.place = {0, had.cols, {had.rows, shape.cols - had.cols}}},
                      {.place = {had.rows, 0, {shape.rows - had.rows, shape.cols}}}};
    *table = NULL;
    Status status =
        mosaic_build(&(Mosaic){shape, small->precision, pieces, COUNT_OF(pieces)}, table, error);
    matrix_release(small);
    return status;
}

// Each rank has tabulated as far as its own largest codes.
static Status agree_on_shape(Ranks *ranks, Matrix **table, bool keeps_rows, Error *error) {
    Shape own = (*table)->shape;
    double sides[] = {(double)own.rows, (double)own.cols};
    TRY(ranks_all_reduce(ranks, sides, 2, PRECISION_DOUBLE, AGGREGATE_MAX, error));
    return pad_with_zeros(
        table, (Shape){keeps_rows ? own.rows : (int64_t)sides[0], (int64_t)sides[1]}, error);
}

static Status tabulate(Operands *operands, Partitioner *partitioner, const Operation *operation,
                       Error *error) {
    for (int i = 0; i < operation->input_count; i++) {
        TRY(operands_share(operands, i, partitioner, operation, CUT_ROWS, error));
    }
    bool keeps_rows = false;
    TRY(is_indicator(operands, partitioner, operation, &keeps_rows, error));
    Operation local = operands_operation(operands, operation);
    if (keeps_rows) {
        local.shape.rows = operands->inputs[0]->shape.rows;
        matrix_release(operands->is_borrowed[0] ? NULL : operands->inputs[0]);
        operands->inputs[0] = NULL;
        operands->is_borrowed[0] = false;
        TRY(count_from(partitioner, local.precision, 1, 1, local.shape.rows, operands->inputs,
                       error));
    }
    TRY(ranks_agree(partitioner->ranks, partitioner_run_locally(partitioner, &local, error),
                    error));
    if (!operation->table.is_sized) {
        TRY(agree_on_shape(partitioner->ranks, operands->outputs, keeps_rows, error));
    }
    Shape shape = operands->outputs[0]->shape;
    shape.rows = keeps_rows ? operation->inputs[0]->shape.rows : shape.rows;
    return operands_publish(operands, 0, partitioner, shape, keeps_rows ? CUT_ROWS : CUT_NONE,
                            operation->outputs, error);
}

Status distribute_table(Partitioner *partitioner, const Operation *operation, Error *error) {
    for (int i = 0; i < operation->input_count; i++) {
        const Matrix *input = operation->inputs[i];
        if (input && (input->shape.rows == 1 || matrix_cut(input) == CUT_COLUMNS)) {
            return STATUS_DECLINED;
        }
    }
    Operands operands = {0};
    return operands_free(&operands, tabulate(&operands, partitioner, operation, error));
}
