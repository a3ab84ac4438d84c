// Frames below frames, and beside them.
#include "lib/base/memory.h"
#include "lib/frame/dictionary.h"
#include "lib/frame/layout.h"
#include "lib/frame/schema.h"

static Status stack_column(Frame *result, int64_t col, Frame *const *parts, int count,
                           Error *error) {
    DatumType type = DATUM_NULL;
    bool has_double = false;
    for (int i = 0; i < count; i++) {
        type = datum_type_widest(type, parts[i]->fields[col].column->type);
        has_double |= parts[i]->fields[col].column->type == DATUM_FP64;
    }
    FrameField *field = &result->fields[col];
    TRY(field_share(field, &parts[0]->fields[col], error));
    TRY(field_rewrite(field, type, 0, result->shape.rows, error));
    int64_t row = parts[0]->shape.rows;
    for (int i = 1; i < count; row += parts[i++]->shape.rows) {
        const FrameColumn *part = parts[i]->fields[col].column;
        TRY(column_copy(field->column, row, part, 0, part->rows, error));
    }
    if (type == DATUM_FP64 && !has_double) { // integers met FP32, which may hold them all
        column_narrow(field->column, DATUM_FP32);
    }
    return STATUS_OK;
}

static Frame *outline_of_parts(Frame *const *parts, int count, bool is_beside, Error *error) {
    Shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++) {
        Shape next = parts[i]->shape;
        if (is_beside ? next.rows != shape.rows : next.cols != shape.cols) {
            error_set(error, "cannot put a " SHAPE_FORMAT " frame %s a " SHAPE_FORMAT " frame",
                      SHAPE_OF(next), is_beside ? "beside" : "below", SHAPE_OF(shape));
            return NULL;
        }
        shape.rows += is_beside ? 0 : next.rows;
        shape.cols += is_beside ? next.cols : 0;
    }
    return frame_new_outline(shape, error);
}

Frame *frame_stack(Frame *const *parts, int count, Error *error) {
    Frame *result = outline_of_parts(parts, count, false, error);
    for (int64_t col = 0; result && col < result->shape.cols; col++) {
        result = frame_unless_failed(result, stack_column(result, col, parts, count, error));
    }
    return result;
}

static bool has_types_of(const Frame *part, const Frame *frame) {
    bool matches = part->shape.cols == frame->shape.cols;
    for (int64_t col = 0; matches && col < frame->shape.cols; col++) {
        matches = part->fields[col].column->type == frame->fields[col].column->type;
    }
    return matches;
}

Status frame_append(Frame *frame, Frame *const *parts, int count, Error *error) {
    bool suits = atomic_load_explicit(&frame->references, memory_order_acquire) == 1;
    for (int i = 0; suits && i < count; i++) {
        suits = has_types_of(parts[i], frame);
    }
    TRY(suits ? frame_claim(&frame, 0, frame->shape.cols, error) : STATUS_DECLINED);
    for (int i = 0; i < count; i++) {
        int64_t row = frame->shape.rows;
        TRY(frame_grow(frame, row + parts[i]->shape.rows, error));
        for (int64_t col = 0; col < frame->shape.cols; col++) {
            const FrameColumn *part = parts[i]->fields[col].column;
            TRY(column_copy(frame->fields[col].column, row, part, 0, part->rows, error));
        }
    }
    return STATUS_OK;
}

static Status join_fields(FrameField *field, Frame *const *parts, int count, Dictionary *names,
                          Error *error) {
    for (int i = 0; i < count; i++) {
        for (int64_t col = 0; col < parts[i]->shape.cols; col++, field++) {
            Spelling room;
            Span name = frame_name(parts[i], col, &room);
            int64_t number = 0;
            TRY(field_share(field, &parts[i]->fields[col], error));
            TRY(field_set_text(&field->name, name, error));
            TRY(dictionary_add(names, name, &number, error));
        }
    }
    return STATUS_OK;
}

Frame *frame_join(Frame *const *parts, int count, Error *error) {
    Frame *result = outline_of_parts(parts, count, true, error);
    if (!result) {
        return NULL;
    }
    Dictionary names = {0};
    Status status = join_fields(result->fields, parts, count, &names, error);
    for (int64_t col = 0; names.count < result->shape.cols && col < result->shape.cols; col++) {
        memory_free(result->fields[col].name);
        result->fields[col].name = NULL;
    }
    dictionary_free(&names);
    return frame_unless_failed(result, status);
}
