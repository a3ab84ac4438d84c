#include "interp/parallel/results.h"

#include "interp/convert.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/dist/partition.h"
#include "lib/matrix/mosaic.h"

bool is_stand_in(Value value) {
    return value.type == TYPE_MATRIX && !value.matrix->values->host_valid &&
           !value.matrix->values->replica;
}

Status own_cells(Value *value, Error *error) {
    if (value->type != TYPE_MATRIX || is_stand_in(*value) || matrix_is_partitioned(value->matrix)) {
        return STATUS_DECLINED;
    }
    Matrix *matrix = value->matrix;
    TRY(matrix_to_host(matrix, error));
    if (matrix_is_sparse(matrix)) {
        return STATUS_DECLINED;
    }
    if (matrix_claim(matrix)) {
        return STATUS_OK;
    }
    if (matrix->values->is_loan) { // deferred work has yet to read it
        return STATUS_DECLINED;
    }
    Matrix *copy = NULL;
    Piece all = {{0, 0, matrix->shape}, matrix, 0, 0, 0};
    if (mosaic_build(&(Mosaic){matrix->shape, matrix->precision, &all, 1}, &copy, error) !=
        STATUS_OK) {
        matrix_release(copy);
        return STATUS_FAILED;
    }
    value_put(value, matrix_value(copy));
    return STATUS_OK;
}

static Status new_without_cells(Shape shape, Precision precision, Contents contents, Value *value,
                                Error *error) {
    Matrix *matrix = matrix_new_dense((Shape){0, 0}, precision, contents, error);
    if (!matrix) {
        return STATUS_FAILED;
    }
    matrix->shape = shape;
    matrix->stride = shape.cols;
    *value = matrix_value(matrix);
    return STATUS_OK;
}

Status lend_cells(Value owner, Value *loan, Error *error) {
    TRY(new_without_cells(owner.matrix->shape, owner.matrix->precision, CONTENTS_UNSET, loan,
                          error));
    loan->matrix->values->is_loan = true;
    loan->matrix->values->host = owner.matrix->values->host;
    loan->matrix->values->bytes = owner.matrix->values->bytes;
    return STATUS_OK;
}

Status new_stand_in(Value value, Value *stand_in, Error *error) {
    return new_without_cells(value_shape(value), PRECISION_DOUBLE, CONTENTS_ON_DEVICE, stand_in,
                             error);
}

Status assign_to_loan(Call *call, Operation *assign) {
    Matrix *loan = assign->inputs[0];
    Matrix *part = assign->inputs[1];
    if (!loan->values->is_loan ||
        (matrix_is_exclusive(loan) && !(part && shape_equal(part->shape, loan->shape)))) {
        return STATUS_DECLINED;
    }
    assign->precision = loan->precision;
    TRY(operation_check(assign, call->error));
    TRY(context_finish(&call->vm->context, call->error)); // it may read the cells as they were
    Piece patch = {assign->assign.region, part, 0, 0, assign->assign.scalar};
    mosaic_paint(&(Mosaic){loan->shape, loan->precision, &patch, 1}, loan);
    call->results[0] = value_take(&call->arguments[INDEXED]);
    return STATUS_OK;
}

Status assign_to_stand_in(Call *call) {
    Journal *journal = call->vm->worker->journal;
    if (journal->count == journal->capacity) {
        int64_t capacity = max_int(2 * journal->capacity, 4);
        JournalEntry *grown = memory_resize(journal->entries, capacity, sizeof(JournalEntry));
        if (!grown) {
            return FAIL_MEMORY(call->error);
        }
        journal->entries = grown;
        journal->capacity = capacity;
    }
    call->results[0] = value_retain(call->arguments[INDEXED]);
    JournalEntry *entry = &journal->entries[journal->count++];
    entry->instruction = call->instruction;
    entry->counter = *journal->counter;
    for (int i = 0; i < COUNT_OF(entry->arguments); i++) {
        entry->arguments[i] = value_take(&call->arguments[i]);
    }
    return STATUS_OK;
}

Status journal_replay(Vm *vm, JournalEntry *entry, Value *target) {
    Value *arguments = entry->arguments;
    value_put(&arguments[INDEXED], value_take(target));
    vm->context.origin = entry->instruction;
    Value result = {0};
    Call call = {vm,      entry->instruction, arguments, COUNT_OF(entry->arguments),
                 &result, &vm->error};
    if (run_assign(&call) != STATUS_OK) {
        value_release(result);
        *target = value_take(&arguments[INDEXED]);
        return vm_fail_at(vm, entry->instruction->site, vm->error.message);
    }
    value_release(value_take(&arguments[INDEXED]));
    *target = result;
    return STATUS_OK;
}

void journal_free(Journal *journal) {
    for (int64_t i = 0; i < journal->count; i++) {
        for (int j = 0; j < COUNT_OF(journal->entries[i].arguments); j++) {
            value_release(journal->entries[i].arguments[j]);
        }
    }
    memory_free(journal->entries);
    *journal = (Journal){0};
}
