#include "interp/builtins/invocation.h"

#include "interp/convert.h"

#include <string.h>

static Status visit_one(Call *call, Invocation *invocation, Value name, const char *option,
                        ArgumentVisitor *visit, void *context) {
    const Function *function = invocation->function;
    if (name.type != TYPE_STRING) {
        return FAIL(call->error, "%s must hold names of parameters, not %s", option,
                    value_describe(name).text);
    }
    for (int i = 0; i < function->parameters.count; i++) {
        if (strcmp(function->parameters.items[i].name, name.string->chars) == 0) {
            return visit(call, invocation, i, context);
        }
    }
    return FAIL(call->error, "%s has no parameter named '%s'", function->name, name.string->chars);
}

Status invocation_visit_named(Call *call, Invocation *invocation, Value names, const char *option,
                              ArgumentVisitor *visit, void *context) {
    if (names.type != TYPE_LIST) {
        return visit_one(call, invocation, names, option, visit, context);
    }
    const Entry *entries = names.list->entries;
    for (int64_t i = 0; i < names.list->count; i++) {
        Value name = entries[i].value;
        for (int64_t j = 0; j < i && name.type == TYPE_STRING; j++) {
            if (strcmp(entries[j].value.string->chars, name.string->chars) == 0) {
                return FAIL(call->error, "%s names '%s' twice", option, name.string->chars);
            }
        }
        TRY(visit_one(call, invocation, name, option, visit, context));
    }
    return STATUS_OK;
}
