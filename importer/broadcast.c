// Functions by cell over tensors of different shapes. DML repeats a row, a column or a number, so
// the rows are made to end where the least has to be repeated beforehand.
#include "importer/steps.h"

#include <math.h>

static double estimate(const Sizes *shape) {
    const double typical_unknown = 8;
    double cells = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        Size size = shape->at[axis];
        cells *= fabs((double)size.factor) * pow(typical_unknown, size.unknown_count);
    }
    return cells;
}

static Sizes with_rank(const Sizes *shape, int rank) {
    Sizes longer = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        int own = axis - (rank - shape->rank);
        longer.at[axis] = own < 0 ? known(1) : shape->at[own];
    }
    return longer;
}

Sizes broadcast_shape(Script *script, const Sizes *a, const Sizes *b) {
    int rank = (int)max_int(a->rank, b->rank);
    bool prefers_b = estimate(b) > estimate(a);
    Sizes shape = with_rank(prefers_b ? b : a, rank);
    Sizes other = with_rank(prefers_b ? a : b, rank);
    for (int axis = 0; axis < rank; axis++) {
        Size size = other.at[axis];
        if (size_is(shape.at[axis], 1) || (size_is_known(size) && size.factor != 1)) {
            if (size_is_known(shape.at[axis]) && !size_is(shape.at[axis], 1)) {
                size_require_equal(script, shape.at[axis], size);
            }
            shape.at[axis] = size;
        }
    }
    return shape;
}

Tensor repeat(Script *script, const Tensor *tensor, int axis, Size times, const Sizes *shape) {
    if (size_is(times, 1)) {
        return tensor_reshaped(script, tensor, shape);
    }
    Size runs = sizes_product(script, &tensor->shape, 0, axis);
    const char *rows = DEFINE(script, "onnx::repeatRows(%s, %s)",
                              tensor_split(script, tensor, axis), size_text(script, times));
    return tensor_of_matrix(script, tensor->type, shape, rows, size_multiply(script, runs, times),
                            sizes_product(script, &tensor->shape, axis, MAX_AXES));
}

Tensor expand(Script *script, const Tensor *tensor, const Sizes *shape) {
    size_require_at_most(script, known(tensor->shape.rank), known(shape->rank));
    Sizes grown = with_rank(&tensor->shape, shape->rank);
    if (size_is(tensor_cell_count(script, tensor), 1) &&
        (tensor->cells->scalar || tensor->cells->entries)) {
        return fill(script, tensor, shape);
    }
    Tensor result = tensor_reshaped(script, tensor, &grown);
    Size times = known(1);
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        Size own = grown.at[axis];
        Size wanted = grown.at[axis] = shape->at[axis];
        if (!size_equals(own, wanted)) {
            size_require_equal(script, size_if_equal(script, own, known(1), wanted, own), wanted);
            times = size_multiply(script, times,
                                  size_if_equal(script, own, known(1), wanted, known(1)));
        }
        // Neighbouring axes of size 1 are repeated at once.
        if (axis == 0 || !size_is(own, 1) || !size_is(grown.at[axis - 1], 1)) {
            result = size_is(times, 1) && size_equals(own, wanted)
                         ? result
                         : repeat(script, &result, axis, times, &grown);
            times = known(1);
        }
    }
    return result;
}

typedef struct Layout {
    int split;
    Sizes shapes[MAX_OPERANDS]; // each is the result's, or that of a row, a column or a number
    double cost;                // in cells
} Layout;

// Gives a side of the matrix the result's sizes, unless it has none. Returns whether it has any.
static bool complete_side(Sizes *shape, const Sizes *result, int first, int end, bool must) {
    for (int axis = first; axis < end; axis++) {
        must |= !size_is(shape->at[axis], 1);
    }
    for (int axis = first; must && axis < end; axis++) {
        shape->at[axis] = result->at[axis];
    }
    return must;
}

static double cost_of(Script *script, const Tensor *operand, const Sizes *shape, int split) {
    const double repeating = 2;
    const double reshaping = 0.125; // it moves nothing, but separates what could have been fused
    const Cells *cells = operand->cells;
    if (!size_equals(sizes_product(script, shape, 0, MAX_AXES),
                     tensor_cell_count(script, operand))) {
        return repeating * estimate(shape);
    }
    bool fits =
        !cells->variable || size_equals(cells->cols, sizes_product(script, shape, split, MAX_AXES));
    return fits ? 0 : reshaping * estimate(shape);
}

static Layout layout_at(Script *script, const Tensor *operands, int count, const Sizes *result,
                        int split) {
    Layout layout = {.split = split};
    bool is_column[MAX_OPERANDS];
    bool has_row = false;
    for (int i = 0; i < count; i++) {
        layout.shapes[i] = with_rank(&operands[i].shape, result->rank);
        bool is_tall = complete_side(&layout.shapes[i], result, 0, split, false);
        bool is_wide = complete_side(&layout.shapes[i], result, split, result->rank, false);
        is_column[i] = is_tall && !is_wide;
        has_row |= is_wide && !is_tall;
    }
    for (int i = 0; i < count; i++) {
        // A column does not combine with a row.
        complete_side(&layout.shapes[i], result, split, result->rank, is_column[i] && has_row);
        layout.cost += cost_of(script, &operands[i], &layout.shapes[i], split);
    }
    return layout;
}

static Layout best_layout(Script *script, const Tensor *operands, int count, const Sizes *result) {
    Layout best = layout_at(script, operands, count, result, (int)max_int(result->rank - 1, 0));
    for (int split = result->rank; split >= 0; split--) {
        Layout layout = layout_at(script, operands, count, result, split);
        best = layout.cost < best.cost ? layout : best;
    }
    return best;
}

static const char *substituted(Script *script, const char *pattern, const char *const *operands) {
    const char *text = "";
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        text = SPELL(script, "%s%.*s%s", text, (int)(mark - pattern), pattern,
                     operands[mark[1] - '1']);
    }
    return SPELL(script, "%s%s", text, pattern);
}

static bool is_scalar(Script *script, const Tensor *tensor) {
    const Cells *cells = tensor->cells;
    return (cells->scalar || cells->entries) && size_is(tensor_cell_count(script, tensor), 1);
}

// An integer that a matrix might round becomes a matrix itself, which checks it.
static bool stays_scalar(Script *script, const Tensor *tensor) {
    return is_scalar(script, tensor) &&
           (tensor->cells->scalar || entry_fits_any_matrix(tensor->cells->entries[0]));
}

Tensor apply(Script *script, const OnnxType *type, const char *pattern, const Tensor *operands,
             int count) {
    Sizes shape = {0};
    bool are_scalars = true;
    for (int i = 0; i < count; i++) {
        shape = broadcast_shape(script, &shape, &operands[i].shape);
        are_scalars &= is_scalar(script, &operands[i]);
    }
    Layout layout = best_layout(script, operands, count, &shape);
    const char *texts[MAX_OPERANDS];
    for (int i = 0; i < count; i++) {
        // On a scalar test, ifelse gives one operand as it is, without repeating it.
        bool is_test = i == 0 && strncmp(pattern, "ifelse", strlen("ifelse")) == 0;
        if (are_scalars || (!is_test && stays_scalar(script, &operands[i]))) {
            texts[i] = tensor_number(script, &operands[i], 0);
        } else {
            Tensor expanded = expand(script, &operands[i], &layout.shapes[i]);
            texts[i] = tensor_split(script, &expanded, layout.split);
        }
    }
    const char *variable =
        script_define(script, script->label, substituted(script, pattern, texts));
    if (are_scalars) {
        Tensor scalar = tensor_of_scalar(script, type, variable);
        return tensor_reshaped(script, &scalar, &shape);
    }
    return tensor_of_split(script, type, &shape, variable, layout.split);
}
