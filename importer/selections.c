// Operators that pick cells by their positions.
#include "importer/operators.h"

#include <math.h>

static void require_count(Script *script, Integers list, int count) {
    size_require_equal(script, known(list.count), known(count));
}

static Size clamped(Script *script, Size value, Size low, Size high) {
    return size_min(script, size_max(script, value, low), high);
}

static Size from_start(Script *script, Size position, Size size) {
    return size_if_less(script, position, known(0), size_add(script, position, size), position);
}

// Models say "to the end" with the largest integers, which leave no room for arithmetic.
static const int64_t FAR = (int64_t)1 << 40;

static Size near(Script *script, Size value) {
    return clamped(script, value, known(-FAR), known(FAR));
}

static Tensor sliced(Script *script, const Tensor *x, int axis, Size start, Size end, Size step) {
    Size size = x->shape.at[axis];
    Size first = size_if_less(script, step, known(0), known(-1), known(0));
    Size last = size_add(script, size, first);
    start = clamped(script, from_start(script, near(script, start), size), known(0), last);
    end = clamped(script, from_start(script, near(script, end), size), first, last);
    step = near(script, step);
    Size spare =
        size_subtract(script, step, size_if_less(script, step, known(0), known(-1), known(1)));
    Size count =
        size_divide(script, size_add(script, size_subtract(script, end, start), spare), step);
    return take_range(script, x, axis, start, size_max(script, count, known(0)), step);
}

static Tensor translate_slice(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    Integers starts = node_integers(node, NULL, 1);
    Integers ends = node_integers(node, NULL, 2);
    Integers axes =
        node_input(node, 3) ? node_integers(node, NULL, 3) : (Integers){NULL, starts.count};
    Integers steps =
        node_input(node, 4) ? node_integers(node, NULL, 4) : (Integers){NULL, starts.count};
    require_count(script, ends, starts.count);
    require_count(script, axes, starts.count);
    require_count(script, steps, starts.count);
    Sizes flags = by_axis(script, x.shape.rank, axes, NULL, known(0));
    Sizes start = by_axis(script, x.shape.rank, axes, starts.at, known(0));
    Sizes end = by_axis(script, x.shape.rank, axes, ends.at, known(FAR));
    Sizes step = by_axis(script, x.shape.rank, axes, steps.at, known(1));
    for (int axis = 0; axis < x.shape.rank; axis++) {
        if (!size_is(flags.at[axis], 0)) {
            x = sliced(script, &x, axis, start.at[axis], end.at[axis], step.at[axis]);
        }
    }
    return x;
}

// Without sizes the parts are equal, except that the last may be shorter.
static Tensor translate_split(Node *node) {
    Script *script = node->script;
    const Tensor *x = node->inputs;
    int axis = node_axis(node, 0, x->shape.rank);
    int parts = node->output_count;
    Size total = x->shape.at[axis];
    Integers sizes = node_integers(node, "split", 1);
    size_require_equal(script, known(sizes.at ? sizes.count : node_int(node, "num_outputs", parts)),
                       known(parts));
    Size share = size_divide(script, size_add(script, total, known(parts - 1)), known(parts));
    Size start = known(0);
    for (int i = 0; i < parts; i++) {
        Size count =
            sizes.at ? sizes.at[i] : size_min(script, share, size_subtract(script, total, start));
        Size end = size_add(script, start, count);
        size_require_at_most(script, known(0), count);
        size_require_at_most(script, end, total);
        node->outputs[i] = take_range(script, x, axis, start, count, known(1));
        start = end;
    }
    size_require_equal(script, start, total);
    return node->outputs[0];
}

// Declines, with no type, unless the indexes are entries that need no matrix.
static Tensor gather_few(Script *script, const Tensor *x, int axis, const Tensor *indexes) {
    Size size = x->shape.at[axis];
    int count = tensor_length(script, indexes);
    Size positions[MAX_ENTRIES];
    for (int i = 0; i < count; i++) {
        positions[i] = from_start(script, indexes->cells->entries[i], size);
        size_require_at_most(script, known(0), positions[i]);
        size_require_at_most(script, size_add(script, positions[i], known(1)), size);
    }
    return count == 1 ? take_range(script, x, axis, positions[0], known(1), known(1))
                      : take_entries(script, x, axis, positions, count);
}

static const char *checked_positions(Script *script, const Tensor *indexes, Size size) {
    const char *matrix = tensor_as(script, indexes, indexes->type).cells->variable;
    return SPELL(script, "onnx::positions(%s, %s)", matrix, size_text(script, size));
}

static Tensor translate_gather(Node *node) {
    Script *script = node->script;
    const Tensor *x = &node->inputs[0];
    const Tensor *indexes = &node->inputs[1];
    int axis = node_axis(node, 0, x->shape.rank);
    Sizes shape = {0};
    for (int own = 0; own < x->shape.rank; own++) {
        for (int i = 0; i < (own == axis ? indexes->shape.rank : 1); i++) {
            sizes_append(script, &shape, own == axis ? indexes->shape.at[i] : x->shape.at[own]);
        }
    }
    Tensor taken = indexes->cells->entries ? gather_few(script, x, axis, indexes) : (Tensor){0};
    if (!taken.type) {
        taken = take(script, x, axis, checked_positions(script, indexes, x->shape.at[axis]),
                     tensor_cell_count(script, indexes));
    }
    return tensor_reshaped(script, &taken, &shape);
}

static Tensor translate_pad(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    const char *mode = node_string(node, "mode", "constant");
    Integers pads = node_integers(node, NULL, 1);
    Integers axes =
        node_input(node, 3) ? node_integers(node, NULL, 3) : (Integers){NULL, x.shape.rank};
    require_count(script, pads, 2 * axes.count);
    Sizes before = by_axis(script, x.shape.rank, axes, pads.at, known(0));
    Sizes after = by_axis(script, x.shape.rank, axes, pads.at + axes.count, known(0));
    Tensor value = node_input(node, 2) ? tensor_reshaped(script, &node->inputs[2], &(Sizes){0})
                                       : tensor_of_zero(script, x.type);
    for (int axis = 0; axis < x.shape.rank; axis++) {
        x = padded(script, &x, axis, before.at[axis], after.at[axis],
                   strcmp(mode, "constant") == 0 ? &value : NULL, mode);
    }
    return x;
}

typedef struct Zoom {
    Size count;
    const char *scale; // NULL if the axis stays as it is
} Zoom;

static Zoom zoom_by_scale(Script *script, Size size, const Tensor *scales, int index) {
    // Other runtimes multiply in float32, where 10 * 0.7 is not below 7.
    const double nudge = 1 + 0x1p-24;
    const char *scale = tensor_number(script, scales, index);
    double number = scales->cells->stored ? onnx_tensor_number(scales->cells->stored, index) : NAN;
    if (number >= 1 && number <= MAX_DIMENSION && number == floor(number)) {
        return (Zoom){size_multiply(script, size, known((int64_t)number)),
                      number == 1 ? NULL : scale};
    }
    double count = floor((double)size.factor * number * nudge);
    if (size_is_known(size) && count >= 0 && count <= MAX_DIMENSION) {
        return (Zoom){known((int64_t)count), scale};
    }
    const char *formula = SPELL(script, "as.integer(%s * %s * %s)", size_text(script, size), scale,
                                script_number(script, nudge));
    return (Zoom){size_of_expression(script, formula, ANY_COUNT), scale};
}

static Zoom zoom_to_size(Script *script, Size size, Size count) {
    const char *scale =
        SPELL(script, "%s / (%s)", size_text(script, count), size_text(script, size));
    return (Zoom){count, size_equals(size, count) ? NULL : scale};
}

// Gives all the axes the smallest or the largest of their scales.
static void keep_aspect_ratio(Script *script, const char *extreme, const Size *sizes, Zoom *zooms,
                              int count) {
    const char *scale = NULL;
    for (int i = 0; i < count; i++) {
        const char *own = zooms[i].scale ? zooms[i].scale : "1";
        scale = scale ? DEFINE(script, "%s(%s, %s)", extreme, scale, own) : own;
    }
    for (int i = 0; i < count; i++) {
        const char *formula =
            SPELL(script, "as.integer(round(%s * %s))", scale, size_text(script, sizes[i]));
        zooms[i] = (Zoom){size_of_expression(script, formula, ANY_COUNT), scale};
    }
}

static Tensor translate_resize(Node *node) {
    enum { SCALES = 2, SIZES };
    Script *script = node->script;
    Tensor x = node->inputs[0];
    Integers listed = node_integers(node, "axes", -1);
    Integers counts = node_integers(node, NULL, SIZES);
    int count = listed.at ? listed.count : x.shape.rank;
    if (counts.count == 0 && !node_input(node, SCALES)) {
        REFUSE(script, "it has neither scales nor sizes as in opset 11");
    }
    size_require_at_most(script, known(count), known(x.shape.rank));
    size_require_equal(
        script, known(counts.count ? counts.count : tensor_length(script, &node->inputs[SCALES])),
        known(count));
    int axes[MAX_AXES];
    Size sizes[MAX_AXES];
    Zoom zooms[MAX_AXES] = {0};
    for (int i = 0; i < count; i++) {
        axes[i] = listed.at ? (int)axis_within(script, listed.at[i], x.shape.rank).factor : i;
        sizes[i] = x.shape.at[axes[i]];
        zooms[i] = counts.count ? zoom_to_size(script, sizes[i], counts.at[i])
                                : zoom_by_scale(script, sizes[i], &node->inputs[SCALES], i);
    }
    const char *policy = node_string(node, "keep_aspect_ratio_policy", "stretch");
    if (counts.count && strcmp(policy, "stretch") != 0) {
        keep_aspect_ratio(script, strcmp(policy, "not_larger") == 0 ? "min" : "max", sizes, zooms,
                          count);
    }
    for (int i = count - 1; i >= 0; i--) {
        if (zooms[i].scale) {
            const char *positions = DEFINE(
                script, "onnx::nearest(%s, %s, %s, \"%s\", \"%s\")", size_text(script, sizes[i]),
                size_text(script, zooms[i].count), zooms[i].scale,
                node_string(node, "coordinate_transformation_mode", "half_pixel"),
                node_string(node, "nearest_mode", "round_prefer_floor"));
            x = take(script, &x, axes[i], positions, zooms[i].count);
        }
    }
    return x;
}

static Tensor translate_one_hot(Node *node) {
    Script *script = node->script;
    const Tensor *indexes = &node->inputs[0];
    const Tensor *values = &node->inputs[2];
    Sizes shape = indexes->shape;
    Size depth = tensor_entry(script, &node->inputs[1], 0);
    sizes_append(script, &shape, depth);
    int last = shape.rank - 1;
    const char *matrix = DEFINE(script, "ifelse(onnx::oneHot(%s, %s), %s, %s)",
                                tensor_split(script, indexes, last), size_text(script, depth),
                                tensor_number(script, values, 1), tensor_number(script, values, 0));
    Tensor hot = tensor_of_split(script, values->type, &shape, matrix, last);
    int axis = node_axis(node, -1, shape.rank);
    int axes[MAX_AXES];
    for (int i = 0; i < shape.rank; i++) {
        axes[i] = i == axis ? last : i - (i > axis);
    }
    return permuted(script, &hot, axes);
}

static Tensor translate_non_zero(Node *node) {
    Script *script = node->script;
    const Tensor *x = node->inputs;
    size_require_at_most(script, known(1), known(x->shape.rank));
    const char *matrix = DEFINE(script, "onnx::nonZero(%s, list(%s))",
                                tensor_split(script, x, MAX_AXES), sizes_text(script, &x->shape));
    Sizes shape = {2,
                   {known(x->shape.rank),
                    size_of_expression(script, SPELL(script, "ncol(%s)", matrix), ANY_COUNT)}};
    return tensor_of_split(script, onnx_type(ONNX_TYPE(INT64)), &shape, matrix, 1);
}

static Tensor translate_scatter_elements(Node *node) {
    Script *script = node->script;
    const Tensor *x = &node->inputs[0];
    const Tensor *indexes = &node->inputs[1];
    int axis = node_axis(node, 0, x->shape.rank);
    size_require_equal(script, known(indexes->shape.rank), known(x->shape.rank));
    for (int i = 0; i < x->shape.rank; i++) {
        size_require_at_most(script, i == axis ? known(0) : indexes->shape.at[i], x->shape.at[i]);
    }
    const char *targets =
        DEFINE(script, "onnx::targets(%s, list(%s), %d, list(%s))",
               checked_positions(script, indexes, x->shape.at[axis]),
               sizes_text(script, &indexes->shape), axis + 1, sizes_text(script, &x->shape));
    Tensor updates = tensor_reshaped(script, &node->inputs[2], &indexes->shape);
    const char *reduction = node_string(node, "reduction", "none");
    const char *column =
        DEFINE(script, "onnx::scatter(%s, %s, %s, \"%s\")", tensor_split(script, x, MAX_AXES),
               targets, tensor_split(script, &updates, MAX_AXES), reduction);
    Tensor result = tensor_of_split(script, x->type, &x->shape, column, MAX_AXES);
    return type_is_float(x->type)
               ? result
               : APPLY(script, x->type, type_is_integer(x->type) ? "floor($1)" : "$1 != 0", result);
}

const Operator selection_operators[] = {
    {"Slice", translate_slice, .required_inputs = 3},
    {"Split", translate_split, 1, .attributes = "axis split num_outputs"},
    {"Gather", translate_gather, 2, .attributes = "axis"},
    {"Pad", translate_pad, 2, .attributes = "mode=constant|edge|reflect|wrap"},
    {"Resize", translate_resize, 1,
     .attributes =
         "mode=nearest axes nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
         "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
         "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
         "align_corners|asymmetric|tf_half_pixel_for_nn "
         "antialias=0 cubic_coeff_a exclude_outside extrapolation_value"},
    {"OneHot", translate_one_hot, 3, "axis", .flags = MAY_OVERFLOW},
    {"NonZero", translate_non_zero, .required_inputs = 1},
    {"ScatterElements", translate_scatter_elements, 3, "axis reduction=none|add|mul|max|min|mean",
     .flags = MAY_OVERFLOW},
    {0},
};
