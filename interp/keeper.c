#include "interp/keeper.h"

#include "interp/convert.h"
#include "lib/base/memory.h"

enum {
    FEW_CELLS = 1 << 12,
    MOST_TEMPORARY_CELLS = 1 << 20,
    CELLS_PER_WORK = 8,          // at most, in a turn that computes every cell anew
    WORK_PER_CELL_TO_HOLD = 4,   // after this, a copy adds a few percent
    WORK_PER_CELL_TO_SAVE = 256, // after this, it adds nothing that could be measured
};

static int64_t cells_of(Value value) {
    if (value.type == TYPE_STRING) {
        return (int64_t)(value.string->length / sizeof(double));
    }
    if (value.type == TYPE_MATRIX) {
        return matrix_value_count(value.matrix);
    }
    return 1 << value.type & MAY_BE_DATA ? shape_cells(value_shape(value)) : 0;
}

static void release_versions(Kept *kept) {
    for (int i = 0; i < KEPT_VERSIONS; i++) {
        value_release(value_take(&kept->versions[i]));
    }
}

void keep_operand(Vm *vm, const Instruction *instruction, const Value *registers) {
    Value value = registers[instruction->near[0].index];
    if (!vm->kept || value.type == TYPE_NONE) {
        return;
    }
    Kept *kept = &vm->kept[instruction->detail.keep.result];
    int64_t cells = cells_of(value);
    int64_t work = vm->context.work;
    int64_t turn = work - kept->seen_at;
    kept->seen_at = work;
    if (instruction->detail.keep.is_temporary) {
        if (cells > MOST_TEMPORARY_CELLS) {
            return;
        }
    } else if (cells > FEW_CELLS && turn < cells / CELLS_PER_WORK &&
               (work - kept->last_at) / WORK_PER_CELL_TO_HOLD < cells) {
        return;
    }
    if ((work - kept->earlier_at) / WORK_PER_CELL_TO_SAVE > cells) {
        value_put(&kept->versions[KEPT_EARLIER], value_take(&kept->versions[KEPT_LAST]));
        kept->earlier_at = work;
    }
    value_put(&kept->versions[KEPT_LAST], value_retain(value));
    kept->last_at = work;
}

void keep_registers(Vm *vm, const Code *code, Value *registers) {
    for (int i = 0; vm->kept && i < code->result_homes.count; i++) {
        vm->kept[i].versions[KEPT_AT_FAILURE] = value_take(&registers[code->result_homes.items[i]]);
    }
}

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
    release_versions(kept);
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

void kept_free(Kept *kept, int count) {
    for (int i = 0; i < count; i++) {
        release_versions(&kept[i]);
    }
    memory_free(kept);
}
