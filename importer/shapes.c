// Operators that make tensors, or give their cells another shape or order.
#include "importer/operators.h"

static Sizes sizes_of(Script *script, Integers list) {
    Sizes sizes = {0};
    for (int i = 0; i < list.count; i++) {
        sizes_append(script, &sizes, list.at[i]);
    }
    return sizes;
}

// A list attribute is stored as the tensor that it stands for.
static Tensor constant_of(Node *node, int type, void *cells, size_t count, bool is_list) {
    Arena *arena = &node->script->arena;
    OnnxTensor *stored = NEW(arena, OnnxTensor);
    stored->data_type = type;
    stored->n_dims = is_list;
    stored->dims = NEW(arena, int64_t);
    *stored->dims = (int64_t)count;
    stored->raw_data =
        (ProtobufCBinaryData){count * onnx_type(type)->bytes, count ? cells : NEW(arena, char)};
    return tensor_of_loaded(node->script, node->script->label, stored);
}

// A single number goes into the script, where training leaves it alone.
static Tensor constant_tensor(const Node *node, const OnnxAttribute *value) {
    Script *script = node->script;
    Tensor tensor = tensor_of_stored(script, script->label, value->t, node->folder);
    if (type_is_float(tensor.type) && size_is(tensor_cell_count(script, &tensor), 1)) {
        tensor.cells->scalar = tensor_number(script, &tensor, 0);
    }
    return tensor;
}

static Tensor translate_constant(Node *node) {
    OnnxAttribute *value = node_attribute(node, "value", ONNX_ATTRIBUTE(TENSOR));
    if (value) {
        return constant_tensor(node, value);
    }
    if ((value = node_attribute(node, "value_float", ONNX_ATTRIBUTE(FLOAT)))) {
        return constant_of(node, ONNX_TYPE(FLOAT), &value->f, 1, false);
    }
    if ((value = node_attribute(node, "value_floats", ONNX_ATTRIBUTE(FLOATS)))) {
        return constant_of(node, ONNX_TYPE(FLOAT), value->floats, value->n_floats, true);
    }
    if ((value = node_attribute(node, "value_int", ONNX_ATTRIBUTE(INT)))) {
        return constant_of(node, ONNX_TYPE(INT64), &value->i, 1, false);
    }
    if ((value = node_attribute(node, "value_ints", ONNX_ATTRIBUTE(INTS)))) {
        return constant_of(node, ONNX_TYPE(INT64), value->ints, value->n_ints, true);
    }
    REFUSE(node->script, "it has no value");
}

static Tensor translate_constant_of_shape(Node *node) {
    Script *script = node->script;
    const OnnxAttribute *attribute = node_attribute(node, "value", ONNX_ATTRIBUTE(TENSOR));
    Tensor value = attribute ? constant_tensor(node, attribute)
                             : tensor_of_zero(script, onnx_type(ONNX_TYPE(FLOAT)));
    Sizes shape = sizes_of(script, node_integers(node, NULL, 0));
    return fill(script, &value, &shape);
}

static Tensor translate_range(Node *node) {
    Script *script = node->script;
    const OnnxType *type = node->inputs->type;
    const char *start = tensor_number(script, &node->inputs[0], 0);
    const char *step = tensor_number(script, &node->inputs[2], 0);
    Sizes shape = {.rank = 1};
    if (type_is_integer(type) && size_is(tensor_entry(script, &node->inputs[2], 0), 1)) {
        Size span = size_subtract(script, tensor_entry(script, &node->inputs[1], 0),
                                  tensor_entry(script, &node->inputs[0], 0));
        shape.at[0] = size_max(script, span, known(0));
    } else {
        const char *count = SPELL(script, "as.integer(max(ceil((%s - %s) / %s), 0))",
                                  tensor_number(script, &node->inputs[1], 0), start, step);
        shape.at[0] = size_of_expression(script, count, ANY_COUNT);
    }
    const char *column =
        DEFINE(script, "onnx::range(%s, %s, %s)", start, size_text(script, shape.at[0]), step);
    return tensor_of_split(script, type, &shape, column, 1);
}

static int64_t clamped_axis(int64_t axis, int rank) {
    return min_int(max_int(axis < 0 ? axis + rank : axis, 0), rank);
}

static Tensor translate_shape(Node *node) {
    const Sizes *sizes = &node->inputs->shape;
    int64_t start = clamped_axis(node_int(node, "start", 0), sizes->rank);
    int64_t end = clamped_axis(node_int(node, "end", sizes->rank), sizes->rank);
    Sizes shape = {1, {known(max_int(end - start, 0))}};
    return tensor_of_entries(node->script, onnx_type(ONNX_TYPE(INT64)), &shape, sizes->at + start);
}

static Tensor translate_identity(Node *node) {
    return node->inputs[0];
}

// A 0 copies the input's size, and a -1 takes whatever is left.
static Tensor translate_reshape(Node *node) {
    Script *script = node->script;
    const Tensor *x = node->inputs;
    Sizes shape = sizes_of(script, node_integers(node, NULL, 1));
    Size given = known(1);
    for (int axis = 0; axis < shape.rank; axis++) {
        Size *size = &shape.at[axis];
        if (axis < x->shape.rank && !node_int(node, "allowzero", 0)) {
            *size = size_if_equal(script, *size, known(0), x->shape.at[axis], *size);
        }
        given =
            size_multiply(script, given, size_if_equal(script, *size, known(-1), known(1), *size));
    }
    Size rest =
        size_divide(script, tensor_cell_count(script, x), size_max(script, given, known(1)));
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.at[axis] = size_if_equal(script, shape.at[axis], known(-1), rest, shape.at[axis]);
    }
    return tensor_reshaped(script, x, &shape);
}

static Tensor translate_flatten(Node *node) {
    Script *script = node->script;
    const Sizes *sizes = &node->inputs->shape;
    int axis =
        node_int(node, "axis", 1) == sizes->rank ? sizes->rank : node_axis(node, 1, sizes->rank);
    Sizes shape = {
        2, {sizes_product(script, sizes, 0, axis), sizes_product(script, sizes, axis, MAX_AXES)}};
    return tensor_reshaped(script, node->inputs, &shape);
}

// Without axes, all sizes of 1 go, so any other must not turn out to be 1.
static Tensor translate_squeeze(Node *node) {
    Script *script = node->script;
    const Sizes *sizes = &node->inputs->shape;
    Integers axes = node_integers(node, "axes", 1);
    Sizes shape = {0};
    if (axes.at) {
        Sizes flags = by_axis(script, sizes->rank, axes, NULL, known(0));
        shape = sizes_without(script, sizes, &flags, axes.count);
    }
    for (int axis = 0; !axes.at && axis < sizes->rank; axis++) {
        if (!size_is_known(sizes->at[axis])) {
            size_require_at_most(script, known(2), sizes->at[axis]);
        }
        if (!size_is(sizes->at[axis], 1)) {
            sizes_append(script, &shape, sizes->at[axis]);
        }
    }
    return tensor_reshaped(script, node->inputs, &shape);
}

static Tensor translate_unsqueeze(Node *node) {
    Script *script = node->script;
    const Sizes *sizes = &node->inputs->shape;
    Integers axes = node_integers(node, "axes", 1);
    Sizes shape = *sizes;
    for (int i = 0; i < axes.count; i++) {
        sizes_append(script, &shape, known(1));
    }
    Sizes flags = by_axis(script, shape.rank, axes, NULL, known(0));
    Size next = known(0); // of the input's axes
    for (int axis = 0; axis < shape.rank; axis++) {
        Size size = known(1);
        for (int own = 0; own < sizes->rank; own++) {
            size = size_if_equal(script, next, known(own), sizes->at[own], size);
        }
        shape.at[axis] = size_if_equal(script, flags.at[axis], known(1), known(1), size);
        next = size_add(script, next, size_subtract(script, known(1), flags.at[axis]));
    }
    return tensor_reshaped(script, node->inputs, &shape);
}

static Tensor translate_transpose(Node *node) {
    int rank = node->inputs->shape.rank;
    Integers listed = node_integers(node, "perm", -1);
    size_require_equal(node->script, known(listed.at ? listed.count : rank), known(rank));
    int axes[MAX_AXES];
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        axes[i] =
            listed.at ? (int)axis_within(node->script, listed.at[i], rank).factor : rank - 1 - i;
        seen |= 1U << axes[i];
    }
    if (seen + 1 != 1U << rank) {
        REFUSE(node->script, "it lists an axis twice");
    }
    return permuted(node->script, node->inputs, axes);
}

static Size block_size(const Node *node) {
    Size block = known(node_int(node, "blocksize", 0));
    size_require_at_most(node->script, known(1), block);
    size_require_equal(node->script, known(node->inputs->shape.rank), known(4));
    return block;
}

static bool has_channels_first(const Node *node) {
    return strcmp(node_string(node, "mode", "DCR"), "CRD") == 0;
}

static Tensor rearranged(Node *node, const Sizes *cut, const int *axes, const Sizes *shape) {
    Tensor x = tensor_reshaped(node->script, node->inputs, cut);
    x = permuted(node->script, &x, axes);
    return tensor_reshaped(node->script, &x, shape);
}

static Tensor translate_depth_to_space(Node *node) {
    Script *script = node->script;
    Size block = block_size(node);
    const Size *in = node->inputs->shape.at;
    Size channels = size_divide(script, in[1], size_multiply(script, block, block));
    Sizes shape = {4,
                   {in[0], channels, size_multiply(script, in[2], block),
                    size_multiply(script, in[3], block)}};
    return has_channels_first(node)
               ? rearranged(node, &(Sizes){6, {in[0], channels, block, block, in[2], in[3]}},
                            (int[]){0, 1, 4, 2, 5, 3}, &shape)
               : rearranged(node, &(Sizes){6, {in[0], block, block, channels, in[2], in[3]}},
                            (int[]){0, 3, 4, 1, 5, 2}, &shape);
}

static Tensor translate_space_to_depth(Node *node) {
    Script *script = node->script;
    Size block = block_size(node);
    const Size *in = node->inputs->shape.at;
    Size height = size_divide(script, in[2], block);
    Size width = size_divide(script, in[3], block);
    Size channels = size_multiply(script, in[1], size_multiply(script, block, block));
    return rearranged(node, &(Sizes){6, {in[0], in[1], height, block, width, block}},
                      has_channels_first(node) ? (int[]){0, 1, 3, 5, 2, 4}
                                               : (int[]){0, 3, 5, 1, 2, 4},
                      &(Sizes){4, {in[0], channels, height, width}});
}

static Tensor translate_concat(Node *node) {
    for (int i = 0; i < node->input_count; i++) {
        if (!node_input(node, i) || node->inputs[i].type != node->inputs->type) {
            REFUSE(node->script, "its inputs are not all tensors of one type");
        }
    }
    return concatenated(node->script, node->inputs, node->input_count,
                        node_axis(node, 0, node->inputs->shape.rank));
}

static Tensor translate_expand(Node *node) {
    Script *script = node->script;
    const Sizes *own = &node->inputs->shape;
    Sizes wanted = sizes_of(script, node_integers(node, NULL, 1));
    Sizes shape = own->rank > wanted.rank ? *own : wanted;
    for (int i = 1; i <= min_int(own->rank, wanted.rank); i++) {
        Size size = own->at[own->rank - i];
        Size asked = wanted.at[wanted.rank - i];
        shape.at[shape.rank - i] =
            size_is(size, 1) ? asked : size_if_equal(script, asked, known(1), size, asked);
    }
    return expand(script, node->inputs, &shape);
}

static Tensor translate_tile(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    Sizes times = sizes_of(script, node_integers(node, NULL, 1));
    size_require_equal(script, known(times.rank), known(x.shape.rank));
    for (int axis = times.rank - 1; axis >= 0; axis--) {
        Sizes shape = x.shape;
        shape.at[axis] = size_multiply(script, shape.at[axis], times.at[axis]);
        x = repeat(script, &x, axis, times.at[axis], &shape);
    }
    return x;
}

const Operator shape_operators[] = {
    {"Constant", translate_constant, 0,
     .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", translate_constant_of_shape, 1, .attributes = "value"},
    {"Range", translate_range, 3, .flags = MAY_OVERFLOW},
    {"Shape", translate_shape, 1, .attributes = "start end"},
    {"Identity", translate_identity, .required_inputs = 1},
    {"Reshape", translate_reshape, 2, .attributes = "allowzero"},
    {"Flatten", translate_flatten, 1, .attributes = "axis"},
    {"Squeeze", translate_squeeze, 1, .attributes = "axes"},
    {"Unsqueeze", translate_unsqueeze, 1, .attributes = "axes"},
    {"Transpose", translate_transpose, 1, .attributes = "perm"},
    {"DepthToSpace", translate_depth_to_space, 1, .attributes = "blocksize mode=DCR|CRD"},
    {"SpaceToDepth", translate_space_to_depth, 1, .attributes = "blocksize mode=DCR|CRD"},
    {"Concat", translate_concat, 1, .attributes = "axis"},
    {"Expand", translate_expand, .required_inputs = 2},
    {"Tile", translate_tile, .required_inputs = 2},
    {0},
};
