#include "interp/frames.h"

#include "interp/convert.h"
#include "interp/list.h"
#include "lib/base/memory.h"
#include "lib/frame/cellwise.h"
#include "lib/frame/schema.h"

Datum scalar_datum(Value scalar) {
    switch (scalar.type) {
    case TYPE_BOOLEAN:
        return boolean_datum(scalar.integer);
    case TYPE_INT:
        return integer_datum(scalar.integer);
    case TYPE_STRING:
        return string_datum(
            (Span){scalar.string->chars, scalar.string->chars + scalar.string->length});
    default:
        return real_datum(scalar.real);
    }
}

Status value_to_frame(Value *value, Error *error) {
    Value inner = list_unwrap(*value);
    Frame *frame = NULL;
    if (inner.type == TYPE_FRAME) {
        frame = frame_retain(inner.frame);
    } else if (inner.type == TYPE_MATRIX) {
        TRY(matrix_to_host(inner.matrix, error));
        frame = frame_from_matrix(inner.matrix, error);
    } else if (value_is_scalar(inner)) {
        Datum datum = scalar_datum(inner);
        frame = frame_new((Shape){1, 1}, &datum.type, error);
        if (frame) {
            frame =
                frame_unless_failed(frame, column_set(frame->fields[0].column, 0, datum, error));
        }
    } else {
        return FAIL(error, "%s cannot become a frame", value_describe(inner).text);
    }
    value_put(value, frame_value(frame));
    return frame ? STATUS_OK : STATUS_FAILED;
}

Status frame_value_to_matrix(Value *value, Precision precision, Error *error) {
    Matrix *matrix = frame_to_matrix(value->frame, precision, error);
    value_put(value, matrix_value(matrix));
    return matrix ? STATUS_OK : STATUS_FAILED;
}

Status frame_value_to_scalar(Value *value, Error *error) {
    DatumType type = value->frame->fields[0].column->type;
    Datum cell = frame_get(value->frame, 0, 0);
    Value scalar = double_value(datum_real(cell));
    if (type > DATUM_FP64) {
        Spelling room;
        Span text = cell.type == DATUM_NULL ? span_of("null") : datum_spell(cell, &room);
        TRY(string_new(text.begin, span_length(text), &scalar, error));
    } else if (cell.type != DATUM_NULL && !datum_type_is_real(type)) {
        scalar = type == DATUM_BOOLEAN ? boolean_value(cell.integer) : int_value(cell.integer);
    }
    value_put(value, scalar);
    return STATUS_OK;
}

static Status check_region(Region region, Shape shape, Error *error) {
    int64_t last_row = region.row + region.shape.rows;
    int64_t last_col = region.col + region.shape.cols;
    bool has_rows = region.shape.rows > 0 || shape.rows == 0;
    bool has_cols = region.shape.cols > 0 || shape.cols == 0;
    if (has_rows && has_cols && region.row >= 0 && region.col >= 0 && region.shape.rows >= 0 &&
        region.shape.cols >= 0 && last_row <= shape.rows && last_col <= shape.cols) {
        return STATUS_OK;
    }
    return FAIL(error,
                "[%" PRId64 ":%" PRId64 ", %" PRId64 ":%" PRId64
                "] is not a range within a " SHAPE_FORMAT " frame",
                region.row + 1, last_row, region.col + 1, last_col, SHAPE_OF(shape));
}

Status index_frame(Call *call, Region region) {
    const Frame *frame = call->arguments[INDEXED].frame;
    TRY(check_region(region, frame->shape, call->error));
    return give_frame(call, 0, frame_slice(frame, region, call->error));
}

Status assign_to_frame(Call *call, Region region) {
    Value *target = &call->arguments[INDEXED];
    Value *part = &call->arguments[INDEX_OPERANDS];
    TRY(check_region(region, target->frame->shape, call->error));
    if (part->type == TYPE_BOOLEAN) { // so that a column of strings gets TRUE, and not Java's true
        TRY(value_cast(part, TYPE_STRING, PRECISION_DOUBLE, call->error));
    }
    if (value_is_scalar(*part)) {
        TRY(frame_fill(&target->frame, region, scalar_datum(*part), call->error));
    } else {
        TRY(value_to_frame(part, call->error));
        TRY(frame_assign(&target->frame, region, part->frame, call->error));
    }
    call->results[0] = value_take(target);
    return STATUS_OK;
}

// A first argument that nobody else holds grows in place, which keeps rbind in a loop linear.
static Status stack_frames(Call *call, Frame **parts, int count) {
    Value *first = &call->arguments[0];
    if (first->type == TYPE_FRAME) {
        value_release(value_take(first)); // parts[0] remains
    }
    Status status = frame_append(parts[0], parts + 1, count - 1, call->error);
    return status == STATUS_DECLINED ? give_frame(call, 0, frame_stack(parts, count, call->error))
           : status == STATUS_OK     ? give_frame(call, 0, frame_retain(parts[0]))
                                     : status;
}

Status bind_frames(Call *call, bool stacks) {
    const List *list = call->arguments[0].type == TYPE_LIST ? call->arguments[0].list : NULL;
    int count = list ? (int)list->count : call->count;
    Frame **parts = memory_allocate_zeroed(count, sizeof *parts);
    Status status = parts ? STATUS_OK : FAIL_MEMORY(call->error);
    for (int i = 0; i < count && status == STATUS_OK; i++) {
        Value part = value_retain(list ? list->entries[i].value : call->arguments[i]);
        status = value_to_frame(&part, call->error);
        parts[i] = status == STATUS_OK ? frame_retain(part.frame) : NULL;
        value_release(part);
    }
    if (status == STATUS_OK) {
        status = stacks ? stack_frames(call, parts, count)
                        : give_frame(call, 0, frame_join(parts, count, call->error));
    }
    for (int i = 0; parts && i < count; i++) {
        frame_release(parts[i]);
    }
    memory_free(parts);
    return status;
}

Status compare_frames(Call *call, CellFunction comparison) {
    const Value *operands = call->arguments;
    return give_frame(call, 0,
                      frame_compare(operands[0].frame, operands[1].frame, comparison, call->error));
}

Status replace_in_frame(Call *call) {
    Value *arguments = call->arguments;
    for (int i = 1; i < 3; i++) {
        TRY(value_await(&arguments[i], call->error));
        if (!value_is_scalar(arguments[i])) {
            return FAIL(call->error, "replace in a frame needs scalars, not %s",
                        value_describe(arguments[i]).text);
        }
    }
    TRY(frame_replace(&arguments[0].frame, scalar_datum(arguments[1]), scalar_datum(arguments[2]),
                      call->error));
    call->results[0] = value_take(arguments);
    return STATUS_OK;
}
