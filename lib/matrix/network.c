#include "lib/matrix/network.h"
#include "lib/base/interrupt.h"

#include "lib/matrix/format.h"

enum {
    MAX_INPUTS = 5,         // batch normalization's
    SHARED_CELLS = 1 << 14, // less work than this takes only microseconds
};

Status network_run_dense(const Operation *operation, Status (*version)(const Operation *, Error *),
                         Error *error) {
    Matrix *inputs[MAX_INPUTS] = {0};
    Matrix *copies[MAX_INPUTS] = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < operation->input_count && status == STATUS_OK; i++) {
        inputs[i] = operation->inputs[i];
        if (matrix_is_sparse(inputs[i])) {
            inputs[i] = copies[i] = matrix_to_dense(inputs[i], error);
            status = copies[i] ? STATUS_OK : STATUS_FAILED;
        }
    }
    if (status == STATUS_OK) {
        Operation dense = *operation;
        dense.inputs = inputs;
        status = version(&dense, error);
    }
    for (int i = 0; i < MAX_INPUTS; i++) {
        matrix_release(copies[i]);
    }
    return status;
}

Status network_new_output(const Operation *operation, Error *error) {
    operation->outputs[0] =
        matrix_new_dense(operation->shape, operation->precision, CONTENTS_UNSET, error);
    return operation->outputs[0] ? STATUS_OK : STATUS_FAILED;
}

void network_for(double work, int64_t count, Task *task, void *context) {
    if (work > SHARED_CELLS) {
        parallel_until_interrupted(count, task, context);
        return;
    }
    for (int64_t index = 0; index < count; index++) {
        task(context, index, 0);
    }
}
