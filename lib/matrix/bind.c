// cbind and rbind.
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/matrix/mosaic.h"

enum { FEW_INPUTS = 8 };

// Lays the inputs from `first` on side by side, or one below the other.
static Mosaic line_up(const Operation *operation, int first, Piece *pieces) {
    bool stacks = operation->kind == OPERATION_RBIND;
    Mosaic mosaic = {operation->shape, operation->precision, pieces, 0};
    int64_t *length = stacks ? &mosaic.shape.rows : &mosaic.shape.cols;
    *length = 0;
    for (int i = first; i < operation->input_count; i++) {
        const Matrix *input = operation->inputs[i];
        Region place = {stacks ? *length : 0, stacks ? 0 : *length, input->shape};
        pieces[mosaic.count++] = (Piece){.place = place, .source = input};
        *length += stacks ? input->shape.rows : input->shape.cols;
    }
    return mosaic;
}

// Writes below a dense matrix, or beside a single row, in the spare room of its storage. One that
// has none moves to a storage with half as much again, so that a loop copies a cell only a few
// times.
static Status append_dense(const Operation *operation, Piece *pieces, Error *error) {
    Matrix *top = operation->inputs[0];
    Shape shape = operation->shape;
    if (shape_cells(shape) > shape_cells(top->shape) + shape_cells(top->shape) / 2 ||
        !matrix_claim(top)) {
        return STATUS_DECLINED;
    }
    Mosaic mosaic = line_up(operation, 0, pieces);
    Matrix *result = NULL;
    if (shape_cells(shape) * precision_size(top->precision) <= top->values->bytes) {
        result = matrix_retain(top);
        mosaic.pieces++;
        mosaic.count--;
    } else {
        Shape roomy = shape;
        int64_t *length = operation->kind == OPERATION_RBIND ? &roomy.rows : &roomy.cols;
        *length = min_int(*length + *length / 2, MAX_DIMENSION);
        result = matrix_new_dense(roomy, top->precision, CONTENTS_UNSET, error);
    }
    if (!result) {
        return STATUS_DECLINED; // the exact size may still fit
    }
    result->shape = shape;
    result->stride = shape.cols;
    mosaic_paint(&mosaic, result);
    operation->outputs[0] = result;
    return STATUS_OK;
}

static Status append_sparse(const Operation *operation, Piece *pieces, Error *error) {
    Matrix *top = operation->inputs[0];
    Mosaic rest = line_up(operation, 1, pieces);
    TRY(mosaic_splice(&rest, top, top->shape.rows, error));
    operation->outputs[0] = matrix_retain(top);
    return STATUS_OK;
}

static Status bind_inputs(const Operation *operation, Error *error) {
    Piece few[FEW_INPUTS];
    int count = operation->input_count;
    Piece *pieces = count <= FEW_INPUTS ? few : memory_allocate(count, sizeof *pieces);
    if (!pieces) {
        return FAIL_MEMORY(error);
    }
    Status status = STATUS_DECLINED;
    if (operation->kind == OPERATION_RBIND) {
        status = matrix_is_sparse(operation->inputs[0]) ? append_sparse(operation, pieces, error)
                                                        : append_dense(operation, pieces, error);
    } else if (operation->shape.rows == 1 && !matrix_is_sparse(operation->inputs[0])) {
        status = append_dense(operation, pieces, error);
    }
    if (status == STATUS_DECLINED) {
        Mosaic mosaic = line_up(operation, 0, pieces);
        status = mosaic_build(&mosaic, operation->outputs, error);
    }
    if (pieces != few) {
        memory_free(pieces);
    }
    return status;
}

Status cpu_cbind(const Operation *operation, Error *error) {
    return bind_inputs(operation, error);
}

Status cpu_rbind(const Operation *operation, Error *error) {
    return bind_inputs(operation, error);
}
