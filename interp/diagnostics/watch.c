#include "interp/diagnostics/watch.h"

#include "interp/convert.h"
#include "interp/gradient/trace.h"

#include <math.h>

// The index of the first stored value that is NaN or infinite, or -1.
static int64_t first_nonfinite(const Matrix *matrix) {
    for (int64_t i = 0, count = matrix_value_count(matrix); i < count; i++) {
        if (!isfinite(matrix_load(matrix, i))) {
            return i;
        }
    }
    return -1;
}

static bool has_cells(Value value) {
    return value.type == TYPE_MATRIX || value.type == TYPE_PENDING;
}

// Text, lists and frames count as not finite: a NaN that comes out of them was in the data.
static Status is_finite(Value value, bool *finite, Error *error) {
    if (has_cells(value)) {
        TRY(matrix_to_host(value.matrix, error));
        *finite = first_nonfinite(value.matrix) < 0;
    } else {
        *finite = value.type == TYPE_DOUBLE ? isfinite(value.real) : value.type < TYPE_STRING;
    }
    return STATUS_OK;
}

static const char *spelling(double number) {
    return isnan(number) ? "NaN" : number > 0 ? "infinity" : "-infinity";
}

static Status fail_at_nonfinite(Vm *vm, const Instruction *instruction, Value result) {
    if (result.type != TYPE_MATRIX) {
        error_set(&vm->error, "this makes %s out of finite values",
                  spelling(has_cells(result) ? matrix_load(result.matrix, 0) : result.real));
        return vm_fail_at(vm, instruction->site, vm->error.message);
    }
    const Matrix *matrix = result.matrix;
    int64_t index = first_nonfinite(matrix);
    int64_t row = matrix_is_sparse(matrix) ? 0 : index / matrix->shape.cols;
    while (matrix_is_sparse(matrix) && matrix_row_starts(matrix)[row + 1] <= index) {
        row++;
    }
    int64_t col =
        matrix_is_sparse(matrix) ? matrix_columns(matrix)[index] : index % matrix->shape.cols;
    error_set(&vm->error,
              "this makes %s out of finite values, first in cell [%" PRId64 ", %" PRId64 "] of %s",
              spelling(matrix_load(matrix, index)), row + 1, col + 1, value_describe(result).text);
    return vm_fail_at(vm, instruction->site, vm->error.message);
}

static Status see_results(Vm *vm, const Instruction *instruction, Value *registers) {
    const Watch *watch = vm->watch;
    for (int i = 0; i < instruction->result_count; i++) {
        Value result = trace_contents(registers[instruction->results[i]]);
        if (watch->profile && result.type == TYPE_MATRIX) {
            profile_add_result(watch->profile, result.matrix);
        }
        bool finite = true;
        if (watch->had_finite_operands && (result.type == TYPE_DOUBLE || has_cells(result))) {
            TRY(is_finite(result, &finite, &vm->error));
        }
        if (!finite) {
            return fail_at_nonfinite(vm, instruction, result);
        }
    }
    return STATUS_OK;
}

// The others only pass values on, and looking at a whole matrix for one cell would be slow.
static bool computes(const Instruction *instruction) {
    int opcode = instruction->opcode;
    return opcode >= OP_APPLY || opcode == OP_CELLS || opcode == OP_PRODUCT || opcode == OP_BUILTIN;
}

static Status see_operands(Vm *vm, const Instruction *instruction, Value *registers) {
    bool *finite = &vm->watch->had_finite_operands;
    *finite = vm->watch->stops_on_nan && instruction->result_count > 0 && computes(instruction);
    for (int i = 0; *finite && i < instruction->operand_count; i++) {
        TRY(is_finite(trace_contents(registers[instruction->operands[i].index]), finite,
                      &vm->error));
    }
    return STATUS_OK;
}

Status watch_instruction(Vm *vm, const Code *code, const Instruction *next, Value *registers) {
    Watch *watch = vm->watch;
    // An instruction that calls a function is followed by one with other registers.
    if (watch->previous && watch->previous + 1 == next && watch->registers == registers) {
        TRY(see_results(vm, watch->previous, registers));
    }
    watch->previous = computes(next) || next->opcode == OP_INDEX ? next : NULL;
    watch->registers = registers;
    if (watch->profile && profile_leaves_line(watch->profile, code, next)) {
        TRY(vm->context.placer ? placer_finish(vm->context.placer, &vm->error) : STATUS_OK);
        profile_enter_line(watch->profile);
    }
    return see_operands(vm, next, registers);
}
