// Matrices that hold tensors of more than two axes.
#include "interp/builtins/builtins.h"
#include "interp/convert.h"
#include "interp/list.h"

static Status run_permute(Call *call) {
    const List *shape = call->arguments[1].list;
    const List *axes = call->arguments[2].list;
    if (shape->count < 1 || shape->count > MAX_AXES || axes->count != shape->count) {
        return FAIL(call->error, "permute needs from 1 to %d sizes, and as many axes", MAX_AXES);
    }
    Operation operation = {OPERATION_PERMUTE, .input_count = 1, .permute.rank = (int)shape->count};
    for (int i = 0; i < shape->count; i++) {
        int64_t axis = 0;
        TRY(value_to_int(shape->entries[i].value, "a size", &operation.permute.sizes[i],
                         call->error));
        TRY(value_to_int(axes->entries[i].value, "an axis", &axis, call->error));
        operation.permute.axes[i] = axis >= 1 && axis <= MAX_AXES ? axis - 1 : MAX_AXES;
    }
    return run_operation(call, &operation);
}

static Status run_batch_product(Call *call) {
    const Value *arguments = call->arguments;
    return run_operation(call,
                         &(Operation){OPERATION_BATCH_PRODUCT, .input_count = 2,
                                      .product = {{arguments[3].integer, arguments[4].integer},
                                                  .batches = arguments[2].integer}});
}

const Builtin tensor_builtins[] = {
    {"permute", "matrix X, list shape, list axes",
     "Reads X by row as a tensor with up to 8 sizes, and reorders its axes: axis `i` of the result "
     "is `axes[i]`, counted from 1. The result has a column for each index of its last axis.",
     RETURNS_MATRIX, run_permute},
    {"batchProduct",
     "matrix A, matrix B, int batches, boolean transposeA = FALSE, boolean transposeB = FALSE",
     "A and B are stacks of `batches` matrices, as from `rbind`. Multiplies each pair, after "
     "transposing if asked, and stacks the products.",
     RETURNS_MATRIX, run_batch_product, KEEPS_NOTHING},
    {0},
};
