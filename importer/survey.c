// Finds all that is not supported before anything is translated, so that one message lists it.
#include "importer/operators.h"

typedef struct Survey {
    Script *script;
    Map listed;
    Text *refusals;
} Survey;

static bool is_standard(const char *domain) {
    return !domain || !*domain || strcmp(domain, "ai.onnx") == 0;
}

int64_t model_opset(const OnnxModel *model) {
    for (size_t i = 0; i < model->n_opset_import; i++) {
        if (is_standard(model->opset_import[i]->domain)) {
            return model->opset_import[i]->version;
        }
    }
    return 0;
}

const Operator *operator_find(const OnnxNode *node) {
    static const Operator *const tables[] = {cell_operators,      shape_operators,
                                             selection_operators, reduction_operators,
                                             product_operators,   window_operators};
    for (int i = 0; i < COUNT_OF(tables) && node->op_type && is_standard(node->domain); i++) {
        for (const Operator *row = tables[i]; row->name; row++) {
            if (strcmp(row->name, node->op_type) == 0) {
                return row;
            }
        }
    }
    return NULL;
}

static void refuse(Survey *survey, char *what) {
    if (!map_get(&survey->listed, what)) {
        map_set(&survey->script->arena, &survey->listed, what, what);
        text_format(survey->refusals, "%s%s", survey->refusals->length ? ", " : "", what);
    }
}

static void survey_type(Survey *survey, int64_t data_type) {
    if (onnx_type(data_type)) {
        return;
    }
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(
        &onnx__tensor_proto__data_type__descriptor, (int)min_int(max_int(data_type, 0), INT32_MAX));
    refuse(survey, value ? SPELL(survey->script, "the type %s", value->name)
                         : SPELL(survey->script, "the type with code %" PRId64, data_type));
}

static bool is_listed(Span list, char separator, Span word) {
    while (span_length(list) > 0) {
        Span item = span_take_until(&list, separator);
        if (span_length(item) == span_length(word) &&
            memcmp(item.begin, word.begin, span_length(word)) == 0) {
            return true;
        }
    }
    return false;
}

static void survey_attribute(Survey *survey, const Operator *row, const OnnxAttribute *attribute) {
    Script *script = survey->script;
    const char *name = attribute->name ? attribute->name : "?";
    if (attribute->t) {
        survey_type(survey, attribute->t->data_type);
    }
    if (strcmp(name, "to") == 0) {
        survey_type(survey, attribute->i);
    }
    for (Span rest = span_of(row->attributes ? row->attributes : ""); span_length(rest) > 0;) {
        Span values = span_take_until(&rest, ' ');
        if (!span_equals(span_take_until(&values, '='), name)) {
            continue;
        }
        const char *value = attribute->type == ONNX_ATTRIBUTE(STRING)
                                ? SPELL(script, "%.*s", (int)attribute->s.len, attribute->s.data)
                                : SPELL(script, "%" PRId64, attribute->i);
        if (span_length(values) > 0 && !is_listed(values, '|', span_of(value))) {
            refuse(survey, SPELL(script, "%s with %s=%s", row->name, name, value));
        }
        return;
    }
    refuse(survey, SPELL(script, "%s with %s", row->name, name));
}

static void survey_node(Survey *survey, const OnnxNode *node) {
    const Operator *row = operator_find(node);
    if (!row) {
        const char *name = node->op_type && *node->op_type ? node->op_type : "?";
        refuse(survey, is_standard(node->domain)
                           ? SPELL(survey->script, "%s", name)
                           : SPELL(survey->script, "%s.%s", node->domain, name));
    }
    for (size_t i = 0; row && i < node->n_attribute; i++) {
        survey_attribute(survey, row, node->attribute[i]);
    }
}

static void survey_input(Survey *survey, const OnnxValue *input) {
    if (!input->type || input->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE) {
        refuse(survey, SPELL(survey->script, "inputs that are not tensors"));
        return;
    }
    survey_type(survey, input->type->tensor_type->elem_type);
    if (!input->type->tensor_type->shape) {
        refuse(survey, SPELL(survey->script, "inputs without a shape"));
    }
}

void survey_model(Script *script, const OnnxModel *model, Text *refusals) {
    Survey survey = {script, .refusals = refusals};
    const OnnxGraph *graph = model->graph;
    int64_t opset = model_opset(model);
    if (opset < OLDEST_OPSET || opset > NEWEST_OPSET) {
        refuse(&survey, SPELL(script, "opset %" PRId64 " (only %d to %d)", opset, OLDEST_OPSET,
                              NEWEST_OPSET));
    }
    for (size_t i = 0; i < graph->n_node; i++) {
        survey_node(&survey, graph->node[i]);
    }
    for (size_t i = 0; i < graph->n_input; i++) {
        survey_input(&survey, graph->input[i]);
    }
    for (size_t i = 0; i < graph->n_initializer; i++) {
        survey_type(&survey, graph->initializer[i]->data_type);
    }
    if (graph->n_sparse_initializer > 0) {
        refuse(&survey, SPELL(script, "sparse initializers"));
    }
}
