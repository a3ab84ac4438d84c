#include "interp/builtins/builtins.h"

#include "interp/keeper.h"

#include "lib/matrix/format.h"

const Builtin *const builtin_tables[] = {
#define X(family, heading) family##_builtins,
    BUILTIN_FAMILIES(X)
#undef X
        NULL,
};

Status run_operation(Call *call, Operation *operation) {
    enum { MAX_PLAIN_INPUTS = 8 };
    Matrix *inputs[MAX_PLAIN_INPUTS] = {0};
    Matrix *outputs[MAX_OPERATION_OUTPUTS] = {0};
    Operation running = *operation;
    running.outputs = outputs;
    if (!running.inputs) {
        for (int i = 0; i < running.input_count; i++) {
            inputs[i] = call->arguments[i].matrix;
        }
        running.inputs = inputs;
    }
    if (running.kind == OPERATION_ASSIGN || running.kind == OPERATION_RBIND) {
        keep_note_edit(call->vm, running.inputs[0]);
    }
    TRY(context_run(&call->vm->context, &running, call->error));
    for (int i = 0; i < MAX_OPERATION_OUTPUTS && outputs[i]; i++) {
        call->results[i] = matrix_value(outputs[i]);
    }
    return STATUS_OK;
}

Status run_plain_operation(Call *call) {
    return run_operation(
        call, &(Operation){(OperationKind)call_variant(call), .input_count = call->count});
}

Status run_totals(Call *call, const CellProgram *program, Matrix *const *inputs,
                  const double *scalars, double *totals) {
    Context *context = &call->vm->context;
    Matrix *outputs[MAX_CELL_OUTPUTS] = {0};
    Operation whole = {OPERATION_CELL,   context->precision, program->input_count,
                       .inputs = inputs, .outputs = outputs, .cell = {program, scalars}};
    int failed_step = -1;
    TRY(context_run_cells(context, &whole, &failed_step, call->error));
    Status status = STATUS_OK;
    for (int i = 0; i < program->output_count; i++) {
        status = status == STATUS_OK ? matrix_to_host(outputs[i], call->error) : status;
        totals[i] = status == STATUS_OK ? matrix_load(outputs[i], 0) : 0;
        matrix_release(outputs[i]);
    }
    return status;
}

Status densify_arguments(Call *call, int first, int end) {
    for (Value *argument = call->arguments + first; argument < call->arguments + end; argument++) {
        if (argument->type == TYPE_MATRIX && matrix_is_sparse(argument->matrix)) {
            Matrix *dense = matrix_to_dense(argument->matrix, call->error);
            if (!dense) {
                return STATUS_FAILED;
            }
            value_put(argument, matrix_value(dense));
        }
    }
    return STATUS_OK;
}
