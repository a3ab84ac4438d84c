#include "interp/keeper.h"

#include "interp/convert.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"

enum { FEW_CELLS = 64, MOST_TEMPORARY_CELLS = 1 << 20 };

// For each cell, what must pass between two copies for them to add only a few percent.
enum { WORK_TO_HOLD = 4, NANOSECONDS_TO_HOLD = 64, WORK_TO_HOLD_TWO = 256 };

static int64_t cells_of(Value value) {
    if (value.type == TYPE_STRING) {
        return (int64_t)(value.string->length / sizeof(double));
    }
    if (value.type == TYPE_MATRIX) {
        return matrix_value_count(value.matrix);
    }
    return 1 << value.type & MAY_BE_DATA ? shape_cells(value_shape(value)) : 0;
}

void kept_release(Kept *kept) {
    for (int i = 0; i < KEPT_VERSIONS; i++) {
        value_release(value_take(&kept->versions[i]));
    }
}

Kept *kept_new(int count) {
    Kept *kept = memory_allocate_zeroed((size_t)count + 1, sizeof(Kept));
    if (kept) {
        kept[count].is_end = true;
    }
    return kept;
}

void kept_free(Kept *kept) {
    for (int i = 0; !kept[i].is_end; i++) {
        kept_release(&kept[i]);
    }
    memory_free(kept);
}

// Work is cheaper to ask for than the time, but counts an rbind in place as a copy.
static bool is_due(Kept *kept, int64_t cells, int64_t work) {
    if ((work - kept->last_at) / WORK_TO_HOLD < cells) {
        return false;
    }
    int64_t now = clock_nanoseconds();
    bool is_late = (now - kept->last_nanoseconds) / NANOSECONDS_TO_HOLD >= cells;
    kept->last_nanoseconds = is_late ? now : kept->last_nanoseconds;
    return is_late;
}

void keep_operand(Vm *vm, const Instruction *instruction, const Value *registers) {
    Value value = registers[instruction->near[0].index];
    if (!vm->kept || value.type == TYPE_NONE) {
        return;
    }
    Kept *kept = &vm->kept[instruction->detail.keep.result];
    int64_t cells = cells_of(value);
    int64_t work = vm->context.work;
    bool may_be_edited = cells > FEW_CELLS && (kept->is_edited || value.type != TYPE_MATRIX);
    if (instruction->detail.keep.is_temporary ? cells > MOST_TEMPORARY_CELLS
                                              : may_be_edited && !is_due(kept, cells, work)) {
        return;
    }
    if ((work - kept->earlier_at) / WORK_TO_HOLD_TWO > cells) {
        value_put(&kept->versions[KEPT_EARLIER], value_take(&kept->versions[KEPT_LAST]));
        kept->earlier_at = work;
    }
    value_put(&kept->versions[KEPT_LAST], value_retain(value));
    kept->last_at = work;
}

void keep_note_edit(Vm *vm, const Matrix *target) {
    for (Kept *kept = vm->kept; kept && !kept->is_end; kept++) {
        Value held = kept->versions[KEPT_LAST];
        kept->is_edited |= held.type == TYPE_MATRIX && held.matrix == target;
    }
}

void keep_registers(Vm *vm, const Code *code, Value *registers) {
    for (int i = 0; vm->kept && i < code->result_homes.count; i++) {
        vm->kept[i].versions[KEPT_AT_FAILURE] = value_take(&registers[code->result_homes.items[i]]);
    }
}
