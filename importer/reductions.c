// Aggregates along axes, and the operators that normalize by them.
#include "importer/operators.h"

Sizes flags_from(int first, int end, int rank) {
    Sizes flags = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        flags.at[axis] = known(axis >= first && axis < end);
    }
    return flags;
}

Sizes sizes_without(Script *script, const Sizes *sizes, const Sizes *flags, int flag_count) {
    Sizes kept = flags_from(0, MAX_AXES, sizes->rank - flag_count);
    Size place = known(0); // a flagged axis takes it only until the next one does
    for (int axis = 0; axis < sizes->rank; axis++) {
        for (int i = 0; i < kept.rank; i++) {
            kept.at[i] = size_if_equal(script, place, known(i), sizes->at[axis], kept.at[i]);
        }
        place = size_add(script, place, size_subtract(script, known(1), flags->at[axis]));
    }
    return kept;
}

// Over the middle axis of three. The result has the given shape.
static Tensor reduced_middle(Script *script, const Tensor *tensor, const Sizes *three,
                             const char *aggregate, const Sizes *shape) {
    Size outer = three->at[0];
    Size inner = three->at[2];
    Tensor x = tensor_reshaped(script, tensor, three);
    if (size_is(outer, 1) && !size_is(inner, 1)) {
        const char *row = DEFINE(script, "col%s(%s)", aggregate, tensor_split(script, &x, 2));
        return tensor_of_matrix(script, x.type, shape, row, outer, inner);
    }
    x = permuted(script, &x, (int[]){0, 2, 1});
    const char *column = DEFINE(script, "row%s(%s)", aggregate, tensor_split(script, &x, 2));
    return tensor_of_matrix(script, x.type, shape, column, size_multiply(script, outer, inner),
                            known(1));
}

// `aggregate` is "Sums", "Means", "Maxs" or "Mins". The flagged axes stay, with size 1.
static Tensor reduced(Script *script, const Tensor *tensor, const Sizes *flags,
                      const char *aggregate) {
    Tensor x = *tensor;
    for (int end = x.shape.rank, first = end - 1; end > 0; end = first--) {
        Size flag = flags->at[first];
        if (size_is(flag, 0)) {
            continue;
        }
        while (first > 0 && size_equals(flags->at[first - 1], flag)) {
            first--;
        }
        Sizes shape = x.shape;
        for (int axis = first; axis < end; axis++) {
            shape.at[axis] = size_if_equal(script, flag, known(1), known(1), shape.at[axis]);
        }
        Size middle = size_if_equal(script, flag, known(1),
                                    sizes_product(script, &x.shape, first, end), known(1));
        Sizes three = {3,
                       {sizes_product(script, &shape, 0, end), middle,
                        sizes_product(script, &shape, end, MAX_AXES)}};
        x = reduced_middle(script, &x, &three, aggregate, &shape);
    }
    return x;
}

static Tensor translate_reduce(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    int rank = x.shape.rank;
    Integers axes = node_integers(node, "axes", 1);
    if (axes.count == 0 && node_int(node, "noop_with_empty_axes", 0)) {
        return x;
    }
    axes = axes.count == 0 ? (Integers){NULL, rank} : axes;
    Sizes flags = by_axis(script, rank, axes, NULL, known(0));
    x = reduced(script, &x, &flags, node->row->pattern);
    if (x.type->digits == 1) {
        x = APPLY(script, x.type, "$1 > 0", x); // over no cells it was infinite
    }
    Sizes shape = node_int(node, "keepdims", 1)
                      ? x.shape
                      : sizes_without(script, &x.shape, &flags, axes.count);
    return tensor_reshaped(script, &x, &shape);
}

static Tensor translate_global_pool(Node *node) {
    Sizes flags = flags_from(2, MAX_AXES, node->inputs->shape.rank);
    return reduced(node->script, node->inputs, &flags, node->row->pattern);
}

// Before opset 13 the axis was the first of all that remain.
static Tensor translate_softmax(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    bool is_one_axis = node->opset >= 13;
    int axis = node_axis(node, is_one_axis ? -1 : 1, x.shape.rank);
    Sizes flags = flags_from(axis, is_one_axis ? axis + 1 : MAX_AXES, x.shape.rank);
    Tensor shifted = APPLY(script, x.type, "$1 - $2", x, reduced(script, &x, &flags, "Maxs"));
    Tensor powers = APPLY(script, x.type, "exp($1)", shifted);
    Tensor sums = reduced(script, &powers, &flags, "Sums");
    return strcmp(node->row->name, "Softmax") == 0
               ? APPLY(script, x.type, "$1 / $2", powers, sums)
               : APPLY(script, x.type, "$1 - $2", shifted, APPLY(script, x.type, "log($1)", sums));
}

typedef struct Moments {
    Tensor mean, centred, variance;
} Moments;

static Moments moments_of(Script *script, const Tensor *x, const Sizes *flags) {
    Moments moments = {.mean = reduced(script, x, flags, "Means")};
    moments.centred = APPLY(script, x->type, "$1 - $2", *x, moments.mean);
    Tensor squares = APPLY(script, x->type, "$1 ^ 2", moments.centred);
    moments.variance = reduced(script, &squares, flags, "Means");
    return moments;
}

static Tensor inverse_deviation(const Node *node, const Tensor *variance) {
    Script *script = node->script;
    const char *epsilon = script_number(script, node_float(node, "epsilon", 1e-5F));
    return apply(script, variance->type, SPELL(script, "1 / sqrt($1 + %s)", epsilon), variance, 1);
}

static void give(Node *node, int output, Tensor tensor) {
    if (node_wants(node, output)) {
        node->outputs[output] = tensor;
    }
}

static Tensor translate_layer_normalization(Node *node) {
    Script *script = node->script;
    Tensor x = node->inputs[0];
    Sizes flags = flags_from(node_axis(node, -1, x.shape.rank), MAX_AXES, x.shape.rank);
    Moments moments = moments_of(script, &x, &flags);
    Tensor inverse = inverse_deviation(node, &moments.variance);
    give(node, 1, moments.mean);
    give(node, 2, inverse);
    x = APPLY(script, x.type, "$1 * $2", moments.centred, inverse);
    return node_input(node, 2)
               ? APPLY(script, x.type, "$1 * $2 + $3", x, node->inputs[1], node->inputs[2])
               : APPLY(script, x.type, "$1 * $2", x, node->inputs[1]);
}

static void give_running_mean(Node *node, int output, Tensor running, Tensor batch) {
    Script *script = node->script;
    double momentum = node_float(node, "momentum", 0.9F);
    const char *pattern = SPELL(script, "%s * $1 + %s * $2", script_number(script, momentum),
                                script_number(script, 1 - momentum));
    Tensor updated = APPLY(script, running.type, pattern, running, batch);
    give(node, output, tensor_reshaped(script, &updated, &node->inputs[3].shape));
}

static Tensor translate_batch_normalization(Node *node) {
    enum { GAMMA = 1, BETA, MEAN, VARIANCE, INPUTS };
    Script *script = node->script;
    Tensor x = node->inputs[0];
    size_require_at_most(script, known(2), known(x.shape.rank));
    Sizes channels = flags_from(0, MAX_AXES, x.shape.rank);
    Sizes others = channels;
    channels.at[1] = x.shape.at[1];
    others.at[1] = known(0);
    Tensor each[INPUTS];
    for (int i = GAMMA; i < INPUTS; i++) {
        each[i] = tensor_reshaped(script, &node->inputs[i], &channels);
        // The running values are measured, not learnt.
        each[i] = i >= MEAN ? tensor_through(script, &each[i], "stopGradient", "") : each[i];
    }
    if (node_int(node, "training_mode", 0)) {
        Moments batch = moments_of(script, &x, &others);
        give_running_mean(node, 1, each[MEAN], batch.mean);
        give_running_mean(node, 2, each[VARIANCE], batch.variance);
        each[MEAN] = batch.mean;
        each[VARIANCE] = batch.variance;
    }
    Tensor scale =
        APPLY(script, x.type, "$1 * $2", each[GAMMA], inverse_deviation(node, &each[VARIANCE]));
    Tensor shift = APPLY(script, x.type, "$1 - $2 * $3", each[BETA], each[MEAN], scale);
    return APPLY(script, x.type, "$1 * $2 + $3", x, scale, shift);
}

#define REDUCE(aggregate) \
    translate_reduce, 1, "axes keepdims noop_with_empty_axes", MAY_OVERFLOW, .pattern = (aggregate)

const Operator reduction_operators[] = {
    {"ReduceMax", REDUCE("Maxs")},
    {"ReduceMean", REDUCE("Means")},
    {"ReduceMin", REDUCE("Mins")},
    {"ReduceSum", REDUCE("Sums")},
    {"GlobalAveragePool", translate_global_pool, 1, .pattern = "Means"},
    {"GlobalMaxPool", translate_global_pool, 1, .pattern = "Maxs"},
    {"Softmax", translate_softmax, 1, .attributes = "axis"},
    {"LogSoftmax", translate_softmax, 1, .attributes = "axis"},
    {"LayerNormalization", translate_layer_normalization, 2,
     .attributes = "axis epsilon stash_type"},
    {"BatchNormalization", translate_batch_normalization, 5,
     .attributes = "epsilon momentum training_mode spatial=1"},
    {0},
};
