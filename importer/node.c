// Reading a node's inputs and attributes.
#include "importer/operators.h"

const Tensor *node_input(const Node *node, int index) {
    return index >= 0 && index < node->input_count && node->inputs[index].type
               ? &node->inputs[index]
               : NULL;
}

bool node_wants(const Node *node, int output) {
    return output < node->output_count && *node->proto->output[output];
}

OnnxAttribute *node_attribute(const Node *node, const char *name,
                              Onnx__AttributeProto__AttributeType type) {
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        OnnxAttribute *attribute = node->proto->attribute[i];
        if (strcmp(attribute->name, name) != 0) {
            continue;
        }
        if (attribute->type != type || (type == ONNX_ATTRIBUTE(TENSOR) && !attribute->t)) {
            REFUSE(node->script, "the attribute %s has the wrong type", name);
        }
        return attribute;
    }
    return NULL;
}

int64_t node_int(const Node *node, const char *name, int64_t absent) {
    const OnnxAttribute *attribute = node_attribute(node, name, ONNX_ATTRIBUTE(INT));
    return attribute ? attribute->i : absent;
}

double node_float(const Node *node, const char *name, float absent) {
    const OnnxAttribute *attribute = node_attribute(node, name, ONNX_ATTRIBUTE(FLOAT));
    return attribute ? attribute->f : absent;
}

const char *node_string(const Node *node, const char *name, const char *absent) {
    const OnnxAttribute *attribute = node_attribute(node, name, ONNX_ATTRIBUTE(STRING));
    return attribute ? SPELL(node->script, "%.*s", (int)attribute->s.len, attribute->s.data)
                     : absent;
}

Integers node_integers(const Node *node, const char *attribute, int input) {
    Script *script = node->script;
    const Tensor *tensor = node_input(node, input);
    const OnnxAttribute *list =
        attribute ? node_attribute(node, attribute, ONNX_ATTRIBUTE(INTS)) : NULL;
    if (!tensor && !list) {
        return (Integers){0};
    }
    int count = tensor ? tensor_length(script, tensor) : (int)list->n_ints;
    Size *sizes = NEW_ARRAY(&script->arena, Size, count);
    for (int i = 0; i < count; i++) {
        sizes[i] = tensor ? tensor_entry(script, tensor, i) : known(list->ints[i]);
    }
    return (Integers){sizes, count};
}

Size axis_within(Script *script, Size axis, int rank) {
    size_require_at_most(script, known(-rank), axis);
    size_require_at_most(script, axis, known(rank - 1));
    return size_if_less(script, axis, known(0), size_add(script, axis, known(rank)), axis);
}

int node_axis(const Node *node, int64_t absent, int rank) {
    return (int)axis_within(node->script, known(node_int(node, "axis", absent)), rank).factor;
}

Sizes by_axis(Script *script, int rank, Integers axes, const Size *values, Size absent) {
    size_require_at_most(script, known(axes.count), known(rank));
    Sizes sizes = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        sizes.at[axis] = absent;
        for (int i = 0; i < axes.count; i++) {
            Size listed = axes.at ? axis_within(script, axes.at[i], rank) : known(i);
            sizes.at[axis] = size_if_equal(script, listed, known(axis),
                                           values ? values[i] : known(1), sizes.at[axis]);
        }
    }
    return sizes;
}
