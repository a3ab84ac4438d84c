// After a statement has failed, gives a session the values that interp/keeper.c has held.
#include "interp/api/interpreter.h"
#include "interp/keeper.h"

static Value newest_version(Kept *kept) {
    for (Value *version = kept->versions; version < kept->versions + KEPT_VERSIONS; version++) {
        Error ignored;
        if (version->type != TYPE_NONE && value_fetch(version, &ignored) == STATUS_OK) {
            return value_take(version);
        }
    }
    return (Value){0};
}

// Says whether the variable got a value.
static bool rescue(Gram *gram, Kept *kept, const char *name) {
    Error ignored;
    Value value = newest_version(kept);
    kept_release(kept);
    bool is_set =
        value.type != TYPE_NONE && session_set(&gram->session, name, value, &ignored) == STATUS_OK;
    value_release(value);
    return is_set;
}

void rescue_variables(Gram *gram, const Function *statement, Value *arguments, Value *results) {
    Vm *vm = &gram->vm;
    // What was put off is completed, unless there is another interrupt.
    bool was_interrupted = interrupt_clear(&gram->interrupt);
    Text unchanged = {0};
    for (int i = 0; i < statement->results.count; i++) {
        const char *name = statement->results.items[i].name;
        int parameter = find_parameter(statement->parameters, name);
        Value *outside = parameter >= 0 && arguments[parameter].type != TYPE_NONE
                             ? &arguments[parameter]
                             : &results[i];
        if (outside->type != TYPE_NONE) {
            value_put(&vm->kept[i].versions[KEPT_AT_FAILURE], value_take(outside));
        }
        if (!rescue(gram, &vm->kept[i], name)) {
            text_format(&unchanged, "%s%s", unchanged.length ? ", " : "", name);
        }
    }
    if (unchanged.length > 0 && vm->report.length > 0) {
        text_format(&vm->report, "  left as before this statement: %s\n", text_string(&unchanged));
    }
    text_free(&unchanged);
    if (was_interrupted) {
        gram_interrupt(gram);
    }
}
