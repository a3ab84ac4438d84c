#include "importer/module.h"

static void add_string(Text *text, const char *string) {
    text_add(text, "\"");
    for (; *string; string++) {
        text_format(text,
                    *string == '\n'                     ? "\\n"
                    : *string == '"' || *string == '\\' ? "\\%c"
                                                        : "%c",
                    *string);
    }
    text_add(text, "\"");
}

// Each variable in `form`, with `separator` before all but the first.
static void add_ports(Text *text, const Port *ports, int count, const char *separator,
                      const char *form) {
    for (int i = 0; i < count; i++) {
        text_add(text, i > 0 ? separator : "");
        text_format(text, form, ports[i].variable, ports[i].variable, ports[i].variable);
    }
}

static void add_size_parameters(Text *text, const Translation *t, const char *form) {
    for (int i = 0; i < t->size_parameters.count; i++) {
        text_format(text, form, t->size_parameters.items[i]);
    }
}

static void describe_ports(Text *text, Script *script, const char *role, const Port *ports,
                           int count) {
    for (int i = 0; i < count; i++) {
        text_format(text, "#   %s %s: %s [%s]\n", role, ports[i].variable, ports[i].type->name,
                    sizes_text(script, &ports[i].shape));
    }
}

static void add_header(Text *text, const Translation *t, const char *name) {
    text_format(text, "%s = function(list[unknown] weights", name);
    add_ports(text, t->inputs.items, t->inputs.count, "", ", matrix[double] %s");
    add_size_parameters(text, t, ", int %s");
    text_add(text, ")\n    return (");
    add_ports(text, t->outputs.items, t->outputs.count, ", ", "matrix[double] %s");
    text_add(text, ") {\n");
}

static bool is_for_one_item(const Port *ports, int count) {
    for (int i = 0; i < count; i++) {
        if (ports[i].shape.rank < 2 || !size_is(ports[i].shape.at[0], 1)) {
            return false;
        }
    }
    return count > 0;
}

static void add_item_call(Text *text, const Translation *t, const char *result_form,
                          const char *input_form) {
    text_add(text, "[");
    add_ports(text, t->outputs.items, t->outputs.count, ", ", result_form);
    text_add(text, "] = forwardItem(weights");
    add_ports(text, t->inputs.items, t->inputs.count, "", input_form);
    add_size_parameters(text, t, ", %s");
    text_add(text, ")\n");
}

// No variable of the script has a dot in its name, so `next.` clashes with none.
static void add_item_loop(Text *text, const Translation *t) {
    const char *first = t->inputs.items[0].variable;
    text_add(text, "# The model fixes the batch size at 1, so it runs once for each row.\n");
    add_header(text, t, "forward");
    for (int i = 1; i < t->inputs.count; i++) {
        text_format(text, "  assert(nrow(%s) == nrow(%s))\n", t->inputs.items[i].variable, first);
    }
    text_add(text, "  ");
    add_item_call(text, t, "%s", ", %s[1, ]");
    text_format(text, "  for (item in seq(2, nrow(%s), 1)) {\n    ", first);
    add_item_call(text, t, "next.%s", ", %s[item, ]");
    add_ports(text, t->outputs.items, t->outputs.count, "", "    %s = rbind(%s, next.%s)\n");
    text_add(text, "  }\n}\n\n");
}

void module_write(Translation *t, const char *weights_path, Text *text) {
    Script *script = &t->script;
    text_add(text, MODULE_BANNER "\n"
                                 "source(\"onnx/tensor.dml\") as onnx\n\n"
                                 "# The model's weights, as a list of matrices by name.\n"
                                 "load = function(string file = ");
    add_string(text, weights_path);
    text_add(text, ")\n    return (list[unknown] weights) {\n  weights = read(file)\n}\n\n");
    bool loops = is_for_one_item(t->inputs.items, t->inputs.count) &&
                 is_for_one_item(t->outputs.items, t->outputs.count);
    if (loops) {
        add_item_loop(text, t);
    }
    text_add(text, "# Each tensor is a matrix with a row for each index of its first axis.\n");
    describe_ports(text, script, "takes", t->inputs.items, t->inputs.count);
    describe_ports(text, script, "gives", t->outputs.items, t->outputs.count);
    add_header(text, t, loops ? "forwardItem" : "forward");
    for (int i = 0; i < script->lines.count; i++) {
        if (script->lines.items[i].is_needed) {
            text_format(text, "  %s\n", script->lines.items[i].text);
        }
    }
    text_add(text, "}\n");
}
