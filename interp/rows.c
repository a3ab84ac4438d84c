// The instruction that offers a device several fused instructions as one. Unlike the others it
// only borrows its operands, as those instructions need them if the device declines.
#include "interp/vm.h"
#include "lib/base/clock.h"

// An operand that is still wanted gets a second reference, which keeps it from being overwritten.
static Status run_on_device(Vm *vm, const Instruction *instruction, const Value *operands,
                            Matrix **outputs) {
    const FusedCells *cells = instruction->detail.cells;
    int count = instruction->operand_count;
    Matrix *inputs[MAX_CELL_INPUTS];
    double scalars[MAX_CELL_INPUTS];
    split_operands(operands, count, inputs, scalars);
    for (int i = 0; i < count; i++) {
        if (!instruction->operands[i].is_last) {
            value_retain(operands[i]);
        }
    }
    Operation chain = {OPERATION_CELL, vm->context.precision,
                       count,          inputs,
                       outputs,        .cell = {&cells->program, scalars}};
    Status status = placer_run_rows(vm->context.placer, &chain, cells->row_aggregates, &vm->error);
    for (int i = 0; i < count; i++) {
        if (!instruction->operands[i].is_last) {
            value_release(operands[i]);
        }
    }
    return status;
}

static Status run_rows(Vm *vm, const Instruction *instruction, Value *registers) {
    Value operands[MAX_CELL_INPUTS];
    for (int i = 0; i < instruction->operand_count; i++) {
        operands[i] = registers[instruction->operands[i].index];
    }
    if (!is_all_matrix_work(instruction->detail.cells, operands)) {
        return STATUS_DECLINED;
    }
    Matrix *outputs[MAX_CELL_OUTPUTS] = {0};
    TRY(run_on_device(vm, instruction, operands, outputs));
    for (int i = 0; i < instruction->operand_count; i++) {
        if (instruction->operands[i].is_last) {
            value_release(value_take(&registers[instruction->operands[i].index]));
        }
    }
    for (int i = 0; i < instruction->result_count; i++) {
        value_put(&registers[instruction->results[i]], matrix_value(outputs[i]));
    }
    return STATUS_OK;
}

Status offer_rows(Vm *vm, const Instruction *instruction, Value *registers) {
    Placer *placer = vm->context.placer;
    if (!placer || vm->context.ranks || !placer_has_device(placer)) {
        return STATUS_DECLINED;
    }
    Stats *stats = vm->stats;
    if (!stats) {
        return run_rows(vm, instruction, registers);
    }
    int64_t start = clock_nanoseconds() - stats->counted_nanoseconds;
    TRY(run_rows(vm, instruction, registers));
    TRY(placer_finish(placer, &vm->error));
    stats_add(stats, instruction_name(instruction), placer_device_name(placer), 1,
              clock_nanoseconds() - stats->counted_nanoseconds - start);
    return STATUS_OK;
}
