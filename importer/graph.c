#include "importer/graph.h"

#include "importer/operators.h"

typedef Onnx__TensorShapeProto__Dimension Dimension;

static const char *name_of(const char *name) {
    return name ? name : "";
}

static void set_tensor(Translation *t, const char *name, Tensor tensor) {
    Tensor *kept = NEW(&t->script.arena, Tensor);
    *kept = tensor;
    map_set(&t->script.arena, &t->tensors, name, kept);
}

// An initializer is loaded when it is first read.
static Tensor get_tensor(Translation *t, const char *name) {
    if (!map_get(&t->tensors, name)) {
        OnnxTensor *stored = map_get(&t->initializers, name);
        if (!stored) {
            REFUSE(&t->script, "the tensor '%s' is read before it is computed", name);
        }
        set_tensor(t, name, tensor_of_stored(&t->script, name, stored, t->folder));
    }
    return *(Tensor *)map_get(&t->tensors, name);
}

// NULL if the size has no name that others could share.
static const char *free_name(const Dimension *dimension) {
    bool is_named = dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                    *dimension->dim_param && strcmp(dimension->dim_param, "?") != 0;
    return is_named ? dimension->dim_param : NULL;
}

// Gives false for a free size that has not come up yet.
static bool find_size(const Translation *t, const Dimension *dimension, Size *size) {
    if (dimension->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dimension->dim_value >= 0) {
        *size = known(dimension->dim_value);
        return true;
    }
    const Size *found = free_name(dimension) ? map_get(&t->free_sizes, free_name(dimension)) : NULL;
    *size = found ? *found : known(1);
    return found != NULL;
}

// Without an expression for it, the size is a parameter.
static void add_free_size(Translation *t, const Dimension *dimension, const char *expression,
                          Size *size) {
    Script *script = &t->script;
    const char *name = free_name(dimension);
    const char *variable = expression ? script_define(script, name ? name : "size", expression)
                                      : script_name(script, name ? name : "size");
    if (!expression) {
        PUSH(&script->arena, t->size_parameters, variable);
    }
    Size *kept = NEW(&script->arena, Size);
    *size = *kept = size_of_variable(script, variable, (Bounds){1, MAX_DIMENSION});
    if (name) {
        map_set(&script->arena, &t->free_sizes, name, kept);
    }
    script_do(script, SPELL(script, "assert(%s > 0)", variable));
}

// The rows tell the first size, and the columns one other.
static Sizes input_shape(Translation *t, const char *matrix,
                         const Onnx__TensorShapeProto *declared) {
    Script *script = &t->script;
    Sizes shape = {0};
    int unknown = 0;
    for (size_t axis = 0; axis < declared->n_dim; axis++) {
        Size size;
        bool is_found = find_size(t, declared->dim[axis], &size);
        if (!is_found && axis == 0) {
            add_free_size(t, declared->dim[0], SPELL(script, "nrow(%s)", matrix), &size);
        }
        unknown += !is_found && axis > 0;
        sizes_append(script, &shape, size);
    }
    Size others = sizes_product(script, &shape, 1, MAX_AXES);
    const char *share = size_is(others, 1) ? SPELL(script, "ncol(%s)", matrix)
                                           : SPELL(script, "ncol(%s) %%/%% (%s)", matrix,
                                                   size_text(script, others));
    for (int axis = 1; axis < shape.rank; axis++) {
        if (!find_size(t, declared->dim[axis], &shape.at[axis])) {
            add_free_size(t, declared->dim[axis],
                          unknown == 1 && !size_is(others, 0) ? share : NULL, &shape.at[axis]);
        }
    }
    return shape;
}

static void add_input(Translation *t, const OnnxValue *input) {
    Script *script = &t->script;
    Port port = {script_name(script, name_of(input->name)),
                 .type = onnx_type(input->type->tensor_type->elem_type)};
    port.shape = input_shape(t, port.variable, input->type->tensor_type->shape);
    PUSH(&script->arena, t->inputs, port);
    Tensor tensor = tensor_of_split(script, port.type, &port.shape, port.variable, 1);
    script_do(script,
              SPELL(script, "onnx::expect(%s, \"%s\", %s, %s)", port.variable, port.variable,
                    size_text(script, tensor.cells->rows), size_text(script, tensor.cells->cols)));
    script->label = port.variable;
    tensor = port.type->digits == 1 ? APPLY(script, port.type, "$1 != 0", tensor)
                                    : tensor_checked(script, &tensor);
    set_tensor(t, name_of(input->name), tensor);
}

// PyTorch ends most names with this.
static const char *without_suffix(Script *script, const char *name) {
    const char *suffix = strstr(name, "_output_0");
    return suffix ? arena_copy(&script->arena, name, suffix - name) : name;
}

static void translate_node(Translation *t, const OnnxNode *proto, int64_t opset) {
    Script *script = &t->script;
    Tensor *inputs = NEW_ARRAY(&script->arena, Tensor, proto->n_input);
    Node node = {script,
                 proto,
                 operator_find(proto),
                 opset,
                 t->folder,
                 inputs,
                 (int)proto->n_input,
                 NEW_ARRAY(&script->arena, Tensor, proto->n_output),
                 (int)proto->n_output};
    for (int i = 0; i < node.input_count; i++) {
        inputs[i] = *proto->input[i] ? get_tensor(t, proto->input[i]) : (Tensor){0};
    }
    for (int i = 0; i < node.row->required_inputs; i++) {
        if (!node_input(&node, i)) {
            REFUSE(script, "it lacks input %d", i + 1);
        }
    }
    if (node.output_count == 0) {
        return;
    }
    script->label = without_suffix(script, proto->output[0]);
    Tensor first = node.row->translate(&node);
    node.outputs[0] = node.row->flags & MAY_OVERFLOW ? tensor_checked(script, &first) : first;
    for (int i = 0; i < node.output_count; i++) {
        if (node_wants(&node, i) && !node.outputs[i].type) {
            REFUSE(script, "output %d is not supported", i + 1);
        }
        if (node_wants(&node, i)) {
            set_tensor(t, proto->output[i], node.outputs[i]);
        }
    }
}

static void finish_output(Translation *t, Port *port, const char *name) {
    Script *script = &t->script;
    script->label = port->variable;
    Tensor tensor = get_tensor(t, name);
    port->type = tensor.type;
    port->shape = tensor.shape;
    script_do(script, SPELL(script, "%s = %s", port->variable, tensor_split(script, &tensor, 1)));
}

void translate_graph(Translation *t, const OnnxModel *model) {
    Script *script = &t->script;
    const OnnxGraph *graph = model->graph;
    if (graph->n_output == 0) {
        REFUSE(script, "the model has no output");
    }
    for (size_t i = 0; i < graph->n_initializer; i++) {
        map_set(&script->arena, &t->initializers, name_of(graph->initializer[i]->name),
                graph->initializer[i]);
    }
    for (size_t i = 0; i < graph->n_output; i++) {
        PUSH(&script->arena, t->outputs,
             (Port){.variable = script_name(script, name_of(graph->output[i]->name))});
    }
    for (size_t i = 0; i < graph->n_input; i++) {
        if (!map_get(&t->initializers, name_of(graph->input[i]->name))) {
            add_input(t, graph->input[i]);
        }
    }
    int64_t opset = model_opset(model);
    for (size_t i = 0; i < graph->n_node; i++) {
        t->node = graph->node[i];
        translate_node(t, t->node, opset);
    }
    t->node = NULL;
    for (int i = 0; i < t->outputs.count; i++) {
        finish_output(t, &t->outputs.items[i], name_of(graph->output[i]->name));
    }
    script_prune(script);
}
