// Subscripts on matrices, frames and lists, on either side of an assignment.
#include "interp/builtins/builtins.h"
#include "interp/convert.h"
#include "interp/frames.h"
#include "interp/list.h"
#include "interp/parallel/results.h"
#include "lib/base/integers.h"

static Status read_range(const Value *ends, int64_t extent, int64_t *first, int64_t *count,
                         Error *error) {
    int64_t bounds[2] = {1, extent};
    for (int i = 0; i < 2 && ends[0].type != TYPE_NONE; i++) {
        TRY(value_to_int(ends[i], "a subscript", &bounds[i], error));
        bounds[i] = max_int(min_int(bounds[i], INT64_MAX / 4), INT64_MIN / 4); // cannot overflow
    }
    *first = bounds[0] - 1;
    *count = bounds[1] - bounds[0] + 1;
    return STATUS_OK;
}

Status read_region(const Call *call, Region *region) {
    const Value *operands = call->arguments;
    if (operands[INDEXED].type != TYPE_MATRIX && operands[INDEXED].type != TYPE_FRAME) {
        return FAIL(call->error, "%s cannot be indexed", type_name(operands[INDEXED].type));
    }
    Shape shape = value_shape(operands[INDEXED]);
    TRY(read_range(&operands[FIRST_ROW], shape.rows, &region->row, &region->shape.rows,
                   call->error));
    return read_range(&operands[FIRST_COLUMN], shape.cols, &region->col, &region->shape.cols,
                      call->error);
}

static Status read_list_range(const Call *call, int64_t *first, int64_t *end) {
    const Value *operands = call->arguments;
    const List *list = operands[INDEXED].list;
    Value column = operands[LAST_COLUMN];
    if (column.type != TYPE_NONE && !(type_is_number(column.type) && value_real(column) == 1)) {
        return FAIL(call->error, "a list takes only one subscript");
    }
    *first = 0;
    *end = list->count;
    if (operands[FIRST_ROW].type == TYPE_NONE) {
        return STATUS_OK;
    }
    TRY(list_position(list, operands[FIRST_ROW], first, call->error));
    TRY(list_position(list, operands[LAST_ROW], end, call->error));
    if ((*end)++ < *first) {
        return FAIL(call->error, "entries %" PRId64 ":%" PRId64 " run backwards", *first + 1, *end);
    }
    return STATUS_OK;
}

static Status index_value(Call *call, Sharing sharing) {
    Value target = call->arguments[INDEXED];
    if (target.type == TYPE_LIST) {
        int64_t first = 0;
        int64_t end = 0;
        TRY(read_list_range(call, &first, &end));
        TRY(list_new(call->results, call->error));
        return list_append_range(call->results, target.list, first, end, call->error);
    }
    Operation slice = {OPERATION_SLICE, .input_count = 1, .slice.sharing = sharing};
    TRY(read_region(call, &slice.slice.region));
    return target.type == TYPE_FRAME ? index_frame(call, slice.slice.region)
                                     : run_operation(call, &slice);
}

Status run_index(Call *call) {
    return index_value(call, (Sharing)call->instruction->detail.sharing);
}

Status run_get_cell(Call *call) {
    TRY(index_value(call, SHARE_NOTHING));
    return unwrap_scalar(call->results, call->error);
}

static Status assign_to_list(Call *call) {
    Value *list = &call->arguments[INDEXED];
    Value part = call->arguments[INDEX_OPERANDS];
    int64_t first = 0;
    int64_t end = 0;
    TRY(read_list_range(call, &first, &end));
    if (end - first == 1) {
        TRY(list_set(list, first, list_unwrap(part), call->error));
    } else if (part.type != TYPE_LIST || part.list->count != end - first) {
        return FAIL(call->error, "cannot assign %s to %" PRId64 " entries of a list",
                    value_describe(part).text, end - first);
    } else {
        for (int64_t i = first; i < end; i++) {
            TRY(list_set(list, i, part.list->entries[i - first].value, call->error));
        }
    }
    call->results[0] = value_take(list);
    return STATUS_OK;
}

Status run_assign(Call *call) {
    if (is_stand_in(call->arguments[INDEXED])) {
        return assign_to_stand_in(call);
    }
    if (call->arguments[INDEXED].type == TYPE_LIST) {
        return assign_to_list(call);
    }
    Operation assign = {OPERATION_ASSIGN, .input_count = 2};
    TRY(read_region(call, &assign.assign.region));
    if (call->arguments[INDEXED].type == TYPE_FRAME) {
        return assign_to_frame(call, assign.assign.region);
    }
    Value part = call->arguments[INDEX_OPERANDS];
    bool is_matrix = part.type == TYPE_MATRIX && (shape_cells(part.matrix->shape) != 1 ||
                                                  shape_cells(assign.assign.region.shape) == 1);
    if (!is_matrix) {
        TRY(value_to_double(part, "what is assigned to cells", &assign.assign.scalar, call->error));
    }
    assign.inputs = (Matrix *[]){call->arguments[INDEXED].matrix, is_matrix ? part.matrix : NULL};
    Status status = assign_to_loan(call, &assign);
    return status == STATUS_DECLINED ? run_operation(call, &assign) : status;
}
