// From a draft to protobuf's messages, and to a file.
#include "interp/export/draft.h"
#include "lib/io/sink.h"
#include "lib/onnx/model.h"

enum { IR_VERSION = 7, OPSET = 13 }; // old enough for any runtime in use

#define MESSAGE(arena, Type, stem)               \
    ({                                           \
        __auto_type message_ = NEW(arena, Type); \
        onnx__##stem##__init(message_);          \
        message_;                                \
    })

// No DML name has a colon, so the others cannot collide with those of inputs and outputs.
static char *name_of(Arena *arena, const Item *item) {
    if (item->kind == ITEM_INPUT || item->kind == ITEM_OUTPUT) {
        return (char *)item->name;
    }
    return arena_format(arena, "%s:%d", item->name ? item->name : "constant", item->id);
}

static OnnxValue *value_message(Arena *arena, const Item *item) {
    Onnx__TensorShapeProto *shape = MESSAGE(arena, Onnx__TensorShapeProto, tensor_shape_proto);
    shape->n_dim = (size_t)item->numbers.count;
    shape->dim = NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, shape->n_dim);
    for (size_t i = 0; i < shape->n_dim; i++) {
        Onnx__TensorShapeProto__Dimension *size = shape->dim[i] =
            MESSAGE(arena, Onnx__TensorShapeProto__Dimension, tensor_shape_proto__dimension);
        if (item->numbers.items[i] == SIZE_OF_BATCH) {
            size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            size->dim_param = "batch";
        } else if (item->numbers.items[i] != SIZE_UNKNOWN) {
            size->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            size->dim_value = item->numbers.items[i];
        }
    }
    OnnxValue *value = MESSAGE(arena, OnnxValue, value_info_proto);
    value->name = name_of(arena, item);
    value->type = MESSAGE(arena, Onnx__TypeProto, type_proto);
    value->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    Onnx__TypeProto__Tensor *type = value->type->tensor_type =
        MESSAGE(arena, Onnx__TypeProto__Tensor, type_proto__tensor);
    type->has_elem_type = true;
    type->elem_type = ONNX_TYPE(FLOAT);
    type->shape = shape;
    return value;
}

static OnnxTensor *tensor_message(Arena *arena, Item *item) {
    OnnxTensor *tensor = MESSAGE(arena, OnnxTensor, tensor_proto);
    tensor->name = name_of(arena, item);
    tensor->has_data_type = true;
    if (item->kind == ITEM_INTEGERS) {
        tensor->data_type = ONNX_TYPE(INT64);
        tensor->n_dims = 1;
        tensor->dims = &item->numbers.count;
        tensor->n_int64_data = (size_t)item->numbers.count;
        tensor->int64_data = (int64_t *)item->numbers.items;
    } else {
        tensor->data_type = ONNX_TYPE(FLOAT);
        tensor->n_dims = (size_t)item->numbers.count;
        tensor->dims = (int64_t *)item->numbers.items;
        tensor->n_float_data = (size_t)integers_product(item->numbers);
        tensor->float_data = (float *)item->cells;
    }
    return tensor;
}

static OnnxAttribute *attribute_message(Arena *arena, const Attribute *attribute) {
    OnnxAttribute *message = MESSAGE(arena, OnnxAttribute, attribute_proto);
    message->name = (char *)attribute->name;
    message->has_type = true;
    if (attribute->kind == ATTRIBUTE_FLOAT) {
        message->type = ONNX_ATTRIBUTE(FLOAT);
        message->has_f = true;
        message->f = attribute->real;
    } else if (attribute->kind == ATTRIBUTE_INT) {
        message->type = ONNX_ATTRIBUTE(INT);
        message->has_i = true;
        message->i = attribute->integers.items[0];
    } else {
        message->type = ONNX_ATTRIBUTE(INTS);
        message->n_ints = (size_t)attribute->integers.count;
        message->ints = (int64_t *)attribute->integers.items;
    }
    return message;
}

static OnnxNode *node_message(Arena *arena, const Item *item) {
    OnnxNode *node = MESSAGE(arena, OnnxNode, node_proto);
    node->op_type = item->kind == ITEM_OUTPUT ? "Identity" : (char *)item->name;
    node->output = NEW(arena, char *);
    node->output[node->n_output++] = name_of(arena, item);
    node->input = NEW_ARRAY(arena, char *, item->inputs.count);
    for (int i = 0; i < item->inputs.count; i++) {
        node->input[node->n_input++] = name_of(arena, item->inputs.items[i]);
    }
    node->attribute = NEW_ARRAY(arena, OnnxAttribute *, item->attributes.count);
    for (int i = 0; i < item->attributes.count; i++) {
        node->attribute[node->n_attribute++] = attribute_message(arena, &item->attributes.items[i]);
    }
    return node;
}

static OnnxGraph *graph_message(const Draft *draft) {
    Arena *arena = draft->arena;
    int count = draft->items.count;
    const bool *is_needed = draft_needed(draft);
    OnnxGraph *graph = MESSAGE(arena, OnnxGraph, graph_proto);
    graph->input = NEW_ARRAY(arena, OnnxValue *, count);
    graph->output = NEW_ARRAY(arena, OnnxValue *, count);
    graph->initializer = NEW_ARRAY(arena, OnnxTensor *, count);
    graph->node = NEW_ARRAY(arena, OnnxNode *, count);
    for (int id = 0; id < count; id++) {
        Item *item = draft->items.items[id];
        if (item->kind == ITEM_INPUT) {
            graph->input[graph->n_input++] = value_message(arena, item);
        } else if (item->kind == ITEM_OUTPUT) {
            graph->output[graph->n_output++] = value_message(arena, item);
        }
        if (is_needed[id] && item->inputs.count > 0) {
            graph->node[graph->n_node++] = node_message(arena, item);
        } else if (is_needed[id] && item->kind != ITEM_INPUT) {
            graph->initializer[graph->n_initializer++] = tensor_message(arena, item);
        }
    }
    return graph;
}

Status draft_write(const Draft *draft, const char *name, const char *path, Error *error) {
    Arena *arena = draft->arena;
    Onnx__OperatorSetIdProto *opset =
        MESSAGE(arena, Onnx__OperatorSetIdProto, operator_set_id_proto);
    opset->domain = "";
    opset->has_version = true;
    opset->version = OPSET;
    OnnxModel *model = MESSAGE(arena, OnnxModel, model_proto);
    model->has_ir_version = true;
    model->ir_version = IR_VERSION;
    model->producer_name = "gram";
    model->producer_version = GRAM_VERSION;
    model->n_opset_import = 1;
    model->opset_import = &opset;
    model->graph = graph_message(draft);
    model->graph->name = (char *)name;

    size_t size = onnx__model_proto__get_packed_size(model);
    if (size > MAX_MODEL_BYTES) {
        return FAIL(error, "an ONNX file is limited to 2 GB, and this model has %zu bytes", size);
    }
    uint8_t *bytes = NEW_ARRAY(arena, uint8_t, size);
    onnx__model_proto__pack(model, bytes);
    return sink_write_file(path, (const char *)bytes, size, error);
}
