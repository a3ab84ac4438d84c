// Goes through a loop's body once, with terms in place of the values that change from turn to turn.
// The real matrices and numbers are at hand, so types, bounds and overlaps are known exactly.
#include "interp/parallel/fused_loop.h"
#include "interp/parallel/results.h"
#include "lib/base/integers.h"

#include <string.h>

enum { MOST_REGISTERS = 8192 };

// Below this, doubles divide as ints do.
static const double EXACT_QUOTIENTS = 0x1p31;

static double larger(double a, double b) {
    return a > b ? a : b;
}

typedef struct Trace {
    const ActiveLoop *loop;
    FusedLoop *fused;
    int8_t *term_in; // by register, or NO_TERM
} Trace;

// Short loops are traced by the million, so the term must be built where it goes.
SPECIALIZED Status add_term(Trace *trace, LoopTerm term, int *index) {
    FusedLoop *fused = trace->fused;
    if (fused->count == MAX_TERMS_IN_LOOP) {
        return STATUS_DECLINED;
    }
    *index = fused->count++;
    fused->terms[*index] = term;
    return STATUS_OK;
}

SPECIALIZED LoopTerm value_term(TermKind kind, Value value) {
    return (LoopTerm){kind, (TypeSet)(1 << value.type), .first = value,
                      .bound = value.type == TYPE_INT ? fabs((double)value.integer) : 0};
}

static Status add_ramp(Trace *trace, TypeSet types, double first, double slope, int *index) {
    double bound = fabs(first) + fabs(slope) * (double)trace->fused->turns;
    if (!(bound < EXACT_INTS)) {
        return STATUS_DECLINED;
    }
    return add_term(trace,
                    (LoopTerm){TERM_RAMP, types, .first = int_value((int64_t)first),
                               .slope = (int64_t)slope, .bound = bound},
                    index);
}

SPECIALIZED Status read_register(Trace *trace, int home, int *term) {
    if ((*term = trace->term_in[home]) != NO_TERM) {
        return STATUS_OK;
    }
    Value *value = &trace->loop->registers[home];
    TRY(value->type == TYPE_PENDING ? value_await(value, &trace->loop->vm->error) : STATUS_OK);
    TRY(add_term(trace, value_term(TERM_FIXED, *value), term));
    trace->term_in[home] = (int8_t)*term;
    return STATUS_OK;
}

// Whether a function of these is a ramp again, as subscripts must be. Whole doubles take part
// where they cannot make -0.
static bool gives_ramp(CellFunction function, const LoopTerm *x, const LoopTerm *y) {
    if (x->kind > TERM_RAMP || y->kind > TERM_RAMP || ((x->types | y->types) & MAY_BE_BOOLEAN)) {
        return false;
    }
    bool are_ints = (x->types | y->types) == MAY_BE_INT;
    const LoopTerm *fixed = x->kind == TERM_FIXED ? x : y->kind == TERM_FIXED ? y : NULL;
    double number = fixed ? value_real(fixed->first) : 1;
    if (number != (double)truncate_to_int(number) || (number == 0 && signbit(number))) {
        return false;
    }
    return function == CELL_ADD || function == CELL_SUBTRACT ||
           (function == CELL_NEGATE && are_ints) ||
           (function == CELL_MULTIPLY && fixed && (are_ints || number > 0));
}

SPECIALIZED Status add_step(Trace *trace, CellFunction function, const int *operands, TypeSet types,
                            double bound, int *index) {
    LoopTerm term = {TERM_STEP, types, {.function = (uint8_t)function}, .bound = bound};
    for (int i = 0; i < cell_functions[function].arity; i++) {
        term.step.operands[i] = (uint8_t)operands[i];
        trace->fused->terms[operands[i]].uses++;
    }
    return add_term(trace, term, index);
}

// A bound on the size of an int result, or infinity if doubles might give another or it may fail.
static double whole_bound(CellFunction function, const LoopTerm *x, const LoopTerm *y) {
    switch (function) {
    case CELL_ADD:
    case CELL_SUBTRACT:
        return x->bound + y->bound;
    case CELL_MULTIPLY:
        return x->bound * y->bound;
    case CELL_QUOTIENT:
    case CELL_REMAINDER:
        return y->kind == TERM_FIXED && y->bound > 0 && larger(x->bound, y->bound) < EXACT_QUOTIENTS
                   ? x->bound
                   : INFINITY;
    case CELL_NEGATE:
    case CELL_MIN:
    case CELL_MAX:
        return larger(x->bound, y->bound);
    default:
        return INFINITY;
    }
}

static Status apply_to_ints_by_strip(Trace *trace, CellFunction function, const int *operands,
                                     int *result) {
    const LoopTerm *x = &trace->fused->terms[operands[0]];
    const LoopTerm *y = &trace->fused->terms[operands[1]];
    bool is_certain = (x->types | y->types) == MAY_BE_INT;
    double bound = whole_bound(function, x, y);
    bool may_make_minus_zero = function == CELL_MULTIPLY || function == CELL_NEGATE;
    if (bound >= EXACT_INTS || (may_make_minus_zero && !is_certain)) {
        return STATUS_DECLINED;
    }
    TRY(add_step(trace, function, operands, is_certain ? MAY_BE_INT : MAY_BE_INT | MAY_BE_DOUBLE,
                 bound, result));
    int sum[] = {*result, 0};
    if (may_make_minus_zero) { // which no int is
        TRY(add_term(trace, value_term(TERM_FIXED, int_value(0)), &sum[1]));
        TRY(add_step(trace, CELL_ADD, sum, MAY_BE_INT, bound, result));
    }
    return STATUS_OK;
}

static Status apply_to_ramps(Trace *trace, CellFunction function, const LoopTerm *x,
                             const LoopTerm *y, int *result) {
    TypeSet types = (x->types | y->types) == MAY_BE_INT ? MAY_BE_INT : MAY_BE_DOUBLE;
    double first[] = {value_real(x->first), value_real(y->first)};
    double slope[] = {(double)x->slope, (double)y->slope};
    double new_slope = function == CELL_MULTIPLY ? first[0] * slope[1] + slope[0] * first[1]
                                                 : cell_apply(function, slope[0], slope[1], 0);
    return add_ramp(trace, types, cell_apply(function, first[0], first[1], 0), new_slope, result);
}

static Status apply(Trace *trace, CellFunction function, const int *operands, int *result) {
    const LoopTerm *x = &trace->fused->terms[operands[0]];
    const LoopTerm *y = &trace->fused->terms[operands[1]];
    const LoopTerm *z = &trace->fused->terms[operands[2]];
    ScalarResult kind = cell_functions[function].result;
    if (((x->types | y->types | z->types) & ~MAY_BE_NUMBER) ||
        larger(larger(x->bound, y->bound), z->bound) >= EXACT_INTS) {
        return STATUS_DECLINED;
    }
    if (x->kind == TERM_FIXED && y->kind == TERM_FIXED && z->kind == TERM_FIXED) {
        Scalar value;
        return scalar_apply(function, kind, value_number(x->first), value_number(y->first),
                            value_number(z->first), &value)
                   ? add_term(trace, value_term(TERM_FIXED, number_value(value)), result)
                   : STATUS_DECLINED;
    }
    if (gives_ramp(function, x, y)) {
        return apply_to_ramps(trace, function, x, y, result);
    }
    if (function == CELL_IFELSE) {
        return add_step(trace, function, operands, y->types | z->types, larger(y->bound, z->bound),
                        result);
    }
    if (kind == RESULT_WHOLE && (x->types & y->types & MAY_BE_INT)) {
        return apply_to_ints_by_strip(trace, function, operands, result);
    }
    return add_step(trace, function, operands,
                    kind == RESULT_BOOLEAN ? MAY_BE_BOOLEAN : MAY_BE_DOUBLE, 0, result);
}

static Status cast(Trace *trace, const Detail *detail, int operand, int *result) {
    LoopTerm term = trace->fused->terms[operand];
    Type type = detail->cast.type;
    if (term.types == declared_types(type)) {
        *result = operand;
        return STATUS_OK;
    }
    if (type != TYPE_DOUBLE || (term.types & ~MAY_BE_NUMBER) || term.bound >= EXACT_INTS) {
        return STATUS_DECLINED;
    }
    int product[] = {operand, NO_TERM, operand};
    TRY(add_term(trace, value_term(TERM_FIXED, double_value(1)), &product[1]));
    return apply(trace, CELL_MULTIPLY, product, result);
}

typedef struct Place {
    int64_t first, slope;
} Place;

// Adds the part of a cell's place that one subscript gives.
SPECIALIZED Status locate(const Trace *trace, const LoopTerm *subscript, int64_t extent,
                          Place *place) {
    if (subscript->kind > TERM_RAMP || (subscript->types & ~MAY_BE_NUMBER)) {
        return STATUS_DECLINED;
    }
    Value start = subscript->first;
    int64_t first = start.type == TYPE_DOUBLE ? truncate_to_int(start.real) : start.integer;
    int64_t last = first + subscript->slope * (trace->fused->turns - 1);
    if (min_int(first, last) < 1 || max_int(first, last) > extent) {
        return STATUS_DECLINED;
    }
    place->first = place->first * extent + first - 1;
    place->slope = place->slope * extent + subscript->slope;
    return STATUS_OK;
}

static Status add_access(Trace *trace, const Instruction *instruction, const int *operands,
                         int *result) {
    const LoopTerm *terms = trace->fused->terms;
    Value target = terms[operands[INDEXED]].first;
    if (terms[operands[INDEXED]].types != MAY_BE_MATRIX || is_stand_in(target)) {
        return STATUS_DECLINED;
    }
    Matrix *matrix = target.matrix;
    Place place = {0};
    TRY(locate(trace, &terms[operands[FIRST_ROW]], matrix->shape.rows, &place));
    bool has_column = instruction->near[FIRST_COLUMN].index >= 0 ||
                      terms[operands[FIRST_COLUMN]].first.type != TYPE_NONE;
    if (has_column || matrix->shape.cols != 1) {
        TRY(locate(trace, &terms[operands[FIRST_COLUMN]], matrix->shape.cols, &place));
    }
    TRY(matrix_to_host(matrix, &trace->loop->vm->error));
    if (matrix_is_sparse(matrix)) {
        return STATUS_DECLINED;
    }
    LoopTerm access = {TERM_LOAD, MAY_BE_DOUBLE, .first = int_value(place.first),
                       .slope = place.slope, .matrix = matrix};
    if (instruction->opcode == OP_GET_CELL) {
        return add_term(trace, access, result);
    }
    LoopTerm *cell = &trace->fused->terms[operands[INDEX_OPERANDS]];
    if ((cell->types & ~MAY_BE_NUMBER) || !matrix_is_exclusive(matrix)) {
        return STATUS_DECLINED;
    }
    cell->uses++;
    access.kind = TERM_STORE;
    access.step.operands[0] = (uint8_t)operands[INDEX_OPERANDS];
    *result = operands[INDEXED];
    return add_term(trace, access, &(int){0});
}

static Status trace_result(Trace *trace, const Instruction *instruction, const int *operands,
                           int *result) {
    const LoopTerm *first = &trace->fused->terms[operands[0]];
    switch (instruction->opcode) {
    case OP_MOVE:
        *result = operands[0];
        return type_is_number(first->first.type) || first->kind != TERM_FIXED ||
                       instruction->near[0].is_last
                   ? STATUS_OK
                   : STATUS_DECLINED;
    case OP_CAST:
        return first->types == MAY_BE_MATRIX
                   ? STATUS_DECLINED
                   : cast(trace, &instruction->detail, operands[0], result);
    case OP_EXTENT:
        if (first->types != MAY_BE_MATRIX) {
            return STATUS_DECLINED;
        }
        Value extent = int_value(
            shape_extent(first->first.matrix->shape, (Extent)instruction->detail.builtin->variant));
        return add_term(trace, value_term(TERM_FIXED, extent), result);
    case OP_GET_CELL:
    case OP_SET_CELL:
        return add_access(trace, instruction, operands, result);
    default:
        return apply(trace, (CellFunction)(instruction->opcode - OP_APPLY), operands, result);
    }
}

static Status trace_body(Trace *trace) {
    const ActiveLoop *loop = trace->loop;
    for (int at = loop->plan->start; at < loop->plan->end; at++) {
        const Instruction *instruction = &loop->code->instructions.items[at];
        if (instruction->opcode == OP_RELEASE) {
            continue;
        }
        int operands[NEAR_OPERANDS] = {0};
        for (int i = 0; i < instruction->operand_count; i++) {
            TRY(read_register(trace, instruction->near[i].index, &operands[i]));
        }
        for (int i = instruction->operand_count; i < 3; i++) { // as scalar_apply takes them
            operands[i] = operands[0];
        }
        int result = NO_TERM;
        TRY(trace_result(trace, instruction, operands, &result));
        trace->term_in[instruction->result] = (int8_t)result;
    }
    return STATUS_OK;
}

static Status bind_variables(Trace *trace) {
    const ActiveLoop *loop = trace->loop;
    const Value *counter = loop_state(loop, LOOP_COUNTER);
    int term = NO_TERM;
    TRY(counter->type == TYPE_INT ? add_ramp(trace, MAY_BE_INT, (double)counter->integer,
                                             (double)loop_state(loop, LOOP_STEP)->integer, &term)
                                  : STATUS_DECLINED);
    trace->term_in[counter - loop->registers] = (int8_t)term;
    for (int i = 0; i < loop->plan->variables.count; i++) {
        LoopVariable variable = loop->plan->variables.items[i];
        Value *value = &loop->registers[variable.home];
        if (variable.role == ROLE_REDUCED) {
            TRY(value_await(value, &loop->vm->error));
            TRY(add_term(trace, value_term(TERM_CARRIED, *value), &term));
            trace->term_in[variable.home] = (int8_t)term;
        } else if (variable.role != ROLE_PRIVATE) {
            TRY(own_cells(value, &loop->vm->error));
        }
    }
    return STATUS_OK;
}

Status trace_loop(const ActiveLoop *loop, int64_t turns, FusedLoop *fused) {
    int8_t terms[MOST_REGISTERS];
    int constants = loop->code->constants.count;
    int registers = constants + loop->code->register_names.count;
    if (registers > MOST_REGISTERS) {
        return STATUS_DECLINED;
    }
    memset(terms, NO_TERM, registers);
    Trace trace = {loop, fused, terms + constants};
    fused->turns = turns;
    fused->count = fused->total_count = 0;
    TRY(bind_variables(&trace));
    TRY(trace_body(&trace));
    for (int i = 0, carried = 1; i < loop->plan->variables.count; i++) { // term 0 is the counter
        LoopVariable variable = loop->plan->variables.items[i];
        if (variable.role == ROLE_REDUCED) {
            int last = trace.term_in[variable.home];
            fused->terms[last].uses++;
            TRY(fused_add_total(fused, last, &fused->terms[carried++],
                                &loop->registers[variable.home]));
        }
    }
    return fused_check_stores(fused);
}
