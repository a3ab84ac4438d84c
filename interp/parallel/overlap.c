// OP_OVERLAP: runs independent calls at the same time, each on registers of its own.
#include "include/gram.h"
#include "interp/parallel/crew.h"
#include "lib/base/memory.h"
#include "lib/base/threads.h"

// A call on more cells than this is likely to fill the cores by itself.
enum { MOST_CELLS = 1 << 19 };

typedef struct Overlap {
    const Code *code;
    const CallGroup *group;
    Value *registers;
    Value *frames[MAX_SECTIONS];
    uint64_t seed;
} Overlap;

static Status run_section(void *context, int64_t index, Vm *worker, int seat) {
    (void)seat;
    Overlap *overlap = context;
    const Section *section = &overlap->group->sections.items[index];
    TRY(share_registers(overlap->code, overlap->registers, section->inputs, &overlap->frames[index],
                        &worker->error));
    worker->context.seed_state = hash_more(overlap->seed, &index, sizeof index);
    if (vm_run_part(worker, overlap->code, overlap->frames[index], section->start, section->end) !=
        STATUS_OK) {
        registers_free(overlap->code, overlap->frames[index]); // while its promises can be dropped
        overlap->frames[index] = NULL;
        return STATUS_FAILED;
    }
    return context_finish(&worker->context, &worker->error);
}

static Status settle_inputs(Vm *vm, const Overlap *overlap) {
    for (int s = 0; s < overlap->group->sections.count; s++) {
        Registers inputs = overlap->group->sections.items[s].inputs;
        for (int i = 0; i < inputs.count; i++) {
            Value *value = &overlap->registers[inputs.items[i]];
            if (value->type == TYPE_MATRIX && matrix_value_count(value->matrix) > MOST_CELLS) {
                return STATUS_DECLINED;
            }
            TRY(settle_value(value, &vm->error));
        }
    }
    return STATUS_OK;
}

static Status run_together(Vm *vm, Overlap *overlap) {
    const CallGroup *group = overlap->group;
    TRY(settle_inputs(vm, overlap));
    overlap->seed = group->effects.draws ? (uint64_t)context_seed(&vm->context, -1) : 0;
    Status status = crew_run(vm, &(Job){group->sections.count, true, run_section, NULL, overlap});
    for (int s = 0; s < group->sections.count; s++) {
        Registers changed = group->sections.items[s].changed;
        for (int i = 0; status == STATUS_OK && i < changed.count; i++) {
            int home = changed.items[i];
            value_put(&overlap->registers[home], value_take(&overlap->frames[s][home]));
        }
        registers_free(overlap->code, overlap->frames[s]);
    }
    // Nothing has changed, and one after the other they may find the memory that they lacked.
    if (status != STATUS_OK && !group->effects.prints) {
        vm_forget_failure(vm);
        return STATUS_DECLINED;
    }
    return status;
}

Status run_overlap(Vm *vm, const Code *code, const Instruction *instruction, Value *registers) {
    const CallGroup *group = instruction->detail.calls;
    // Workers cannot use a GPU, and under -seed the calls must draw what they would in order.
    if (vm->worker || vm->context.placer || vm_sees_each_instruction(vm) || group->effects.other ||
        (group->effects.draws && vm->options->has_seed) || parallel_width() == 1) {
        return STATUS_DECLINED;
    }
    Context before = vm->context;
    Status status = vm_found_futile(vm, group)
                        ? STATUS_DECLINED
                        : run_together(vm, &(Overlap){code, group, registers, .seed = 0});
    if (status == STATUS_OK) {
        vm_explain_at(vm, "overlapped calls on the cpu", instruction->site);
    } else if (status == STATUS_DECLINED) {
        status = vm_run_part(vm, code, registers, group->sections.items[0].start, group->end);
    }
    vm_note_futility(vm, group,
                     vm->context.work - before.work < WORK_TO_SPREAD ||
                         is_mostly_wide(&vm->context, &before));
    return status;
}
