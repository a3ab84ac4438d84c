// Casts, products and subscripts, and what all translators share.
#include "interp/export/translate.h"

#include "interp/builtins/builtins.h"
#include "lib/onnx/model.h"

#include <string.h>

_Noreturn void refuse_instruction(const Translation *translation, const char *circumstance) {
    REFUSE(translation->draft, "exportONNX cannot express '%s'%s",
           instruction_name(translation->call->instruction), circumstance);
}

Shape shape_of_value(Value value) {
    return value.type == TYPE_MATRIX ? value.matrix->shape : (Shape){1, 1};
}

Item *reshaped(Draft *draft, Item *item, Integers shape) {
    if (integers_product(shape) == 0) { // a 0 would mean the size that the axis had
        REFUSE(draft, "exportONNX cannot reshape an empty matrix");
    }
    bool was_reshaped = item->kind == ITEM_NODE && strcmp(item->name, "Reshape") == 0;
    return NODE(draft, "Reshape", was_reshaped ? item->inputs.items[0] : item,
                draft_integers(draft, shape));
}

Item *as_result(Translation *translation, Item *item) {
    return reshaped(translation->draft, item,
                    INTEGERS(SHAPE_OF(shape_of_value(translation->call->results[0]))));
}

Item *cast_to_float(Draft *draft, Item *item) {
    return WITH_INT(draft, NODE(draft, "Cast", item), "to", ONNX_TYPE(FLOAT));
}

static Item *traced_operand(Translation *translation, int index) {
    Type type = translation->call->arguments[index].type;
    if (type != TYPE_MATRIX && !type_is_number(type)) {
        refuse_instruction(translation, " on anything but numbers and matrices");
    }
    translation->is_used[index] = true;
    return translation->sources[index];
}

Item *operand(Translation *translation, int index) {
    Value value = translation->call->arguments[index];
    Item *item = traced_operand(translation, index);
    return item ? item
                : draft_constant(translation->draft, value,
                                 INTEGERS(SHAPE_OF(shape_of_value(value))));
}

Item *operand_as(Translation *translation, int index, Integers shape) {
    Item *item = traced_operand(translation, index);
    return item ? reshaped(translation->draft, item, shape)
                : draft_constant(translation->draft, translation->call->arguments[index], shape);
}

static Item *translate_cast(Translation *translation) {
    const Detail *detail = &translation->call->instruction->detail;
    Item *operands[] = {operand(translation, 0), draft_number(translation->draft, 1)};
    if (detail->cast.type == TYPE_BOOLEAN) {
        return translate_cell_function(translation, CELL_AND, operands);
    }
    if (detail->cast.type == TYPE_INT && !detail->cast.is_result) {
        return translate_cell_function(translation, CELL_QUOTIENT, operands);
    }
    return operands[0];
}

// A sparse constant with a single 1 in each row picks rows; as a tensor it could be enormous.
static Item *picked_rows(Translation *translation) {
    const Matrix *picker = translation->call->arguments[0].matrix;
    if (translation->sources[0] || !matrix_is_sparse(picker) ||
        translation->call->instruction->detail.transposed[0]) {
        return NULL;
    }
    int64_t *rows = NEW_ARRAY(translation->draft->arena, int64_t, picker->shape.rows);
    for (int64_t i = 0; i < picker->shape.rows; i++) {
        if (matrix_row_starts(picker)[i + 1] != i + 1 || matrix_load(picker, i) != 1) {
            return NULL;
        }
        rows[i] = matrix_columns(picker)[i];
    }
    return draft_integers(translation->draft, (Integers){picker->shape.rows, rows});
}

static Item *factor(Translation *translation, int index) {
    Item *item = operand(translation, index);
    return translation->call->instruction->detail.transposed[index]
               ? NODE(translation->draft, "Transpose", item)
               : item;
}

static Item *translate_product(Translation *translation) {
    Item *right = factor(translation, 1);
    Item *rows = picked_rows(translation);
    return rows ? NODE(translation->draft, "Gather", right, rows)
                : NODE(translation->draft, "MatMul", factor(translation, 0), right);
}

// A whole axis is left alone, so that its length may vary.
static Item *slice(Draft *draft, Item *whole, int axis, int64_t first, int64_t end,
                   int64_t length) {
    if (first == 0 && end == length) {
        return whole;
    }
    return NODE(draft, "Slice", whole, draft_integers(draft, INTEGERS(first)),
                draft_integers(draft, INTEGERS(end)), draft_integers(draft, INTEGERS(axis)));
}

// `whole`, with `part` in the place of a range along one axis.
static Item *splice(Draft *draft, Item *whole, Item *part, int axis, int64_t first, int64_t end,
                    int64_t length) {
    Item *pieces[3];
    int count = 0;
    if (first > 0) {
        pieces[count++] = slice(draft, whole, axis, 0, first, length);
    }
    pieces[count++] = part;
    if (end < length) {
        pieces[count++] = slice(draft, whole, axis, end, length, length);
    }
    return count == 1 ? part
                      : WITH_INT(draft, draft_node(draft, "Concat", count, pieces), "axis", axis);
}

static Item *translate_subscripts(Translation *translation) {
    Draft *draft = translation->draft;
    const Call *call = translation->call;
    Item *whole = operand(translation, INDEXED);
    Shape shape = shape_of_value(call->arguments[INDEXED]);
    Region region;
    AGAIN(translation, read_region(call, &region));
    int64_t bottom = region.row + region.shape.rows;
    int64_t right = region.col + region.shape.cols;
    Item *band = slice(draft, whole, 0, region.row, bottom, shape.rows);
    if (call->count == INDEX_OPERANDS) {
        return slice(draft, band, 1, region.col, right, shape.cols);
    }
    Item *part = operand(translation, INDEX_OPERANDS);
    if (call->arguments[INDEX_OPERANDS].type != TYPE_MATRIX ||
        !shape_equal(call->arguments[INDEX_OPERANDS].matrix->shape, region.shape)) {
        part = NODE(draft, "Expand", part, draft_integers(draft, INTEGERS(SHAPE_OF(region.shape))));
    }
    band = splice(draft, band, part, 1, region.col, right, shape.cols);
    return splice(draft, whole, band, 0, region.row, bottom, shape.rows);
}

static Item *translate_apply(Translation *translation) {
    Item *operands[3] = {0};
    for (int i = 0; i < translation->call->count; i++) {
        operands[i] = operand(translation, i);
    }
    return translate_cell_function(translation, translation->call->instruction->opcode - OP_APPLY,
                                   operands);
}

void translate(Translation *translation) {
    const Call *call = translation->call;
    switch (call->instruction->opcode) {
    case OP_CELLS:
        translate_program(translation, &call->instruction->detail.cells->program);
        break;
    case OP_CAST:
        translation->results[0] = translate_cast(translation);
        break;
    case OP_PRODUCT:
        translation->results[0] = translate_product(translation);
        break;
    case OP_INDEX:
    case OP_GET_CELL:
    case OP_ASSIGN:
    case OP_SET_CELL:
        translation->results[0] = translate_subscripts(translation);
        break;
    case OP_BUILTIN:
        translation->results[0] = translate_builtin(translation);
        break;
    default:
        translation->results[0] = translate_apply(translation);
    }
    for (int i = 0; i < call->count; i++) {
        if (translation->sources[i] && !translation->is_used[i]) {
            refuse_instruction(translation,
                               " with a size, position or option that depends on an input");
        }
    }
}
