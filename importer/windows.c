// Convolution and pooling. The builtins take plain windows over one or two axes. All others are
// copied out first: see onnx::windows.
#include "importer/operators.h"

// Each list has a size for each axis after the batch and the channels.
typedef struct Windows {
    int rank;
    Sizes size, window, stride, dilation, before, after, count;
    bool is_dilated, may_overhang; // the padding
    bool is_plain;
} Windows;

// Part `part` of an attribute that has `parts` values for each axis.
static Sizes listed_sizes(const Node *node, const char *name, int rank, int part, int parts,
                          int64_t absent) {
    Script *script = node->script;
    Integers list = node_integers(node, name, -1);
    size_require_equal(script, known(list.at ? list.count : rank * parts),
                       known((int64_t)rank * parts));
    Sizes sizes = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        sizes.at[axis] = list.at ? list.at[part * rank + axis] : known(absent);
        size_require_at_most(script, known(parts == 1), sizes.at[axis]);
        size_require_at_most(script, sizes.at[axis], known(MAX_DIMENSION));
    }
    return sizes;
}

static Size divided_up(Script *script, Size a, Size b) {
    return size_divide(script, size_add(script, a, size_subtract(script, b, known(1))), b);
}

// So that there is a window for each stride that starts inside the input.
static void pad_to_same(Script *script, Windows *w, int axis, Size reach, bool favours_end) {
    Size size = w->size.at[axis];
    Size stride = w->stride.at[axis];
    Size covered = size_multiply(script, divided_up(script, size, stride), stride);
    Size total = size_add(script, size_subtract(script, covered, size),
                          size_subtract(script, reach, stride));
    total = size_max(script, total, known(0));
    Size half = size_divide(script, total, known(2));
    Size rest = size_subtract(script, total, half);
    w->before.at[axis] = favours_end ? half : rest;
    w->after.at[axis] = favours_end ? rest : half;
}

static void count_windows(const Node *node, Windows *w, int axis) {
    Script *script = node->script;
    Size stride = w->stride.at[axis];
    Size gaps = size_subtract(script, w->window.at[axis], known(1));
    Size reach = size_add(script, size_multiply(script, gaps, w->dilation.at[axis]), known(1));
    const char *mode = node_string(node, "auto_pad", "NOTSET");
    if (strncmp(mode, "SAME", strlen("SAME")) == 0) {
        pad_to_same(script, w, axis, reach, strcmp(mode, "SAME_UPPER") == 0);
    } else if (strcmp(mode, "VALID") == 0) {
        w->before.at[axis] = w->after.at[axis] = known(0);
    }
    Size spare =
        size_subtract(script, size_add(script, w->before.at[axis], w->after.at[axis]), reach);
    Size room = size_add(script, w->size.at[axis], size_add(script, spare, stride));
    Size count = w->count.at[axis] = size_divide(script, room, stride);
    if (node_int(node, "ceil_mode", 0) && strcmp(mode, "NOTSET") == 0) {
        // No window starts in the padding at the end.
        Size starts =
            divided_up(script, size_add(script, w->size.at[axis], w->before.at[axis]), stride);
        w->count.at[axis] = size_min(script, divided_up(script, room, stride), starts);
    }
    w->is_dilated |= !size_is(w->dilation.at[axis], 1);
    w->may_overhang |= !size_equals(w->count.at[axis], count);
}

static Sizes after_channels(Script *script, const Tensor *tensor) {
    size_require_at_most(script, known(3), known(tensor->shape.rank));
    Sizes sizes = {0};
    for (int axis = 2; axis < tensor->shape.rank; axis++) {
        sizes_append(script, &sizes, tensor->shape.at[axis]);
    }
    return sizes;
}

static Windows windows_of(const Node *node, const Tensor *filters) {
    Script *script = node->script;
    Windows w = {.size = after_channels(script, node->inputs)};
    int rank = w.rank = w.count.rank = w.size.rank;
    w.window = filters ? after_channels(script, filters)
                       : listed_sizes(node, "kernel_shape", rank, 0, 1, 0);
    size_require_equal(script, known(w.window.rank), known(rank));
    w.stride = listed_sizes(node, "strides", rank, 0, 1, 1);
    w.dilation = listed_sizes(node, "dilations", rank, 0, 1, 1);
    w.before = listed_sizes(node, "pads", rank, 0, 2, 0);
    w.after = listed_sizes(node, "pads", rank, 1, 2, 0);
    for (int axis = 0; axis < rank; axis++) {
        count_windows(node, &w, axis);
    }
    w.is_plain = rank <= 2 && !w.is_dilated && !w.may_overhang;
    return w;
}

static bool pads_evenly(const Windows *w, int axis) {
    return size_equals(w->before.at[axis], w->after.at[axis]);
}

static Sizes result_shape(Script *script, const Tensor *x, Size channels, const Windows *w) {
    Sizes shape = {2, {x->shape.at[0], channels}};
    for (int axis = 0; axis < w->rank; axis++) {
        sizes_append(script, &shape, w->count.at[axis]);
    }
    return shape;
}

// Down and across. A single axis lies across.
static const char *pair(Script *script, const Sizes *sizes, int absent) {
    const char *text = sizes_text(script, sizes);
    return sizes->rank == 2 ? text : SPELL(script, "%d, %s", absent, text);
}

static const char *image_arguments(Script *script, const Tensor *x, const Windows *w) {
    return SPELL(script, "input_shape=[%s, %s, %s], stride=[%s], padding=[%s]",
                 size_text(script, x->shape.at[0]), size_text(script, x->shape.at[1]),
                 pair(script, &w->size, 1), pair(script, &w->stride, 1),
                 pair(script, &w->before, 0));
}

static const char *window_positions(Script *script, const Windows *w) {
    return DEFINE(
        script,
        "onnx::windows(size=list(%s), window=list(%s), stride=list(%s), dilation=list(%s), "
        "before=list(%s), after=list(%s), count=list(%s))",
        sizes_text(script, &w->size), sizes_text(script, &w->window),
        sizes_text(script, &w->stride), sizes_text(script, &w->dilation),
        sizes_text(script, &w->before), sizes_text(script, &w->after),
        sizes_text(script, &w->count));
}

static Tensor convolve_plainly(Node *node, Windows *w, const Sizes *shape) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    const Tensor *filters = &node->inputs[1];
    Tensor zero = tensor_of_zero(script, x.type);
    for (int axis = 0; axis < w->rank; axis++) {
        if (!pads_evenly(w, axis)) {
            x = padded(script, &x, axis + 2, w->before.at[axis], w->after.at[axis], &zero, NULL);
            w->size.at[axis] = x.shape.at[axis + 2];
            w->before.at[axis] = known(0);
        }
    }
    const char *images = tensor_split(script, &x, 1);
    const char *weights = tensor_split(script, filters, 1);
    const char *bias = node_input(node, 2)
                           ? SPELL(script, ", bias=%s",
                                   tensor_matrix(script, &node->inputs[2], shape->at[1], known(1)))
                           : "";
    const char *maps =
        DEFINE(script, "conv2d(%s, %s%s, filter_shape=[%s, %s, %s], %s)", images, weights, bias,
               size_text(script, shape->at[1]), size_text(script, filters->shape.at[1]),
               pair(script, &w->window, 1), image_arguments(script, &x, w));
    return tensor_of_split(script, x.type, shape, maps, 1);
}

static Tensor translate_conv(Node *node) {
    Script *script = node->script;
    const Tensor *x = &node->inputs[0];
    const Tensor *filters = &node->inputs[1];
    Windows w = windows_of(node, filters);
    Size groups = known(node_int(node, "group", 1));
    size_require_equal(script, x->shape.at[1], size_multiply(script, groups, filters->shape.at[1]));
    Sizes shape = result_shape(script, x, filters->shape.at[0], &w);
    if (w.is_plain) {
        return convolve_plainly(node, &w, &shape);
    }
    const char *maps = DEFINE(script, "onnx::convolve(%s, %s, %s, images=%s, groups=%s)",
                              tensor_split(script, x, 2), tensor_split(script, filters, 1),
                              window_positions(script, &w), size_text(script, shape.at[0]),
                              size_text(script, groups));
    Tensor result = tensor_of_split(script, x->type, &shape, maps, 2);
    if (!node_input(node, 2)) {
        return result;
    }
    Sizes channels = flags_from(0, MAX_AXES, shape.rank);
    channels.at[1] = shape.at[1];
    return APPLY(script, x->type, "$1 + $2", result,
                 tensor_reshaped(script, &node->inputs[2], &channels));
}

static Tensor translate_pool(Node *node) {
    Script *script = node->script;
    const Tensor *x = node->inputs;
    Windows w = windows_of(node, NULL);
    Sizes shape = result_shape(script, x, x->shape.at[1], &w);
    bool averages = strcmp(node->row->name, "AveragePool") == 0;
    bool counts_padding = node_int(node, "count_include_pad", 0);
    for (int axis = 0; axis < w.rank; axis++) {
        w.is_plain &=
            pads_evenly(&w, axis) && (!averages || counts_padding || size_is(w.before.at[axis], 0));
    }
    if (counts_padding && w.is_dilated && w.may_overhang) {
        REFUSE(script, "runtimes disagree on count_include_pad with both dilations and ceil_mode");
    }
    if (!averages && node_wants(node, 1)) {
        bool by_column = node_int(node, "storage_order", 0);
        const char *places = DEFINE(script, "onnx::maximumPlaces(%s, %s, list(%s), %s)",
                                    tensor_split(script, x, 2), window_positions(script, &w),
                                    sizes_text(script, &w.size), by_column ? "TRUE" : "FALSE");
        node->outputs[1] =
            tensor_of_split(script, onnx_type(ONNX_TYPE(INT64)), &shape, places, MAX_AXES);
    }
    if (w.is_plain) {
        const char *maps = DEFINE(script, "%s_pool(%s, pool_size=[%s], %s)",
                                  averages ? "avg" : "max", tensor_split(script, x, 1),
                                  pair(script, &w.window, 1), image_arguments(script, x, &w));
        return tensor_of_split(script, x->type, &shape, maps, 1);
    }
    const char *planes = tensor_split(script, x, 2);
    const char *positions = window_positions(script, &w);
    const char *maps = averages
                           ? DEFINE(script, "onnx::averagePool(%s, %s, %s)", planes, positions,
                                    counts_padding ? "TRUE" : "FALSE")
                           : DEFINE(script, "rowMaxs(onnx::candidates(%s, %s))", planes, positions);
    return tensor_of_split(script, x->type, &shape, maps, averages ? 2 : MAX_AXES);
}

#define WINDOWS "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides "

const Operator window_operators[] = {
    {"Conv", translate_conv, 2, .attributes = WINDOWS "group"},
    {"MaxPool", translate_pool, 1, .attributes = WINDOWS "ceil_mode storage_order"},
    {"AveragePool", translate_pool, 1, .attributes = WINDOWS "ceil_mode count_include_pad"},
    {0},
};
