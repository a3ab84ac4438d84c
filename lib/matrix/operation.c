#include "lib/matrix/operation.h"

#include "lib/base/interrupt.h"

const char *operation_name(OperationKind kind) {
    static const char *const names[OPERATION_COUNT] = {
#define X(id, stem, name) name,
        OPERATIONS(X)
#undef X
    };
    return names[kind];
}

int operation_output_count(const Operation *operation) {
    switch (operation->kind) {
    case OPERATION_CELL:
        return operation->cell.program->output_count;
    case OPERATION_EIGEN:
        return 2;
    case OPERATION_SVD:
    case OPERATION_BATCH_NORM_GRADIENT:
        return 3;
    case OPERATION_BATCH_NORM:
        return 5;
    default:
        return 1;
    }
}

Status operation_run_on_cpu(const Operation *operation, Error *error) {
    static Status (*const versions[OPERATION_COUNT])(const Operation *, Error *) = {
#define X(id, stem, name) cpu_##stem,
        OPERATIONS(X)
#undef X
    };
    for (int i = 0; i < operation->input_count; i++) {
        if (operation->inputs[i]) {
            TRY(matrix_to_host(operation->inputs[i], error));
        }
    }
    // Failing here would lose the matrix that rbind has been handed to extend.
    TRY(operation->kind == OPERATION_RBIND ? STATUS_OK : poll_interrupt(error));
    return unless_interrupted(versions[operation->kind](operation, error), error);
}
