// Goes through a loop's body once, with terms in place of the values that change from turn to turn.
// The real matrices and numbers are at hand, so types, bounds and overlaps are known exactly.
//
// Functions that give a term's index give NO_TERM for what only the VM can do.
#include "interp/parallel/fused_loop.h"
#include "interp/parallel/results.h"
#include "lib/base/integers.h"

#include <string.h>

enum { MOST_REGISTERS = 8192, MOST_TERMS_OF_AN_INSTRUCTION = NEAR_OPERANDS + 1 };

// Below this, doubles divide as ints do.
static const double EXACT_QUOTIENTS = 0x1p31;

typedef struct Trace {
    const ActiveLoop *loop;
    FusedLoop *fused;
    LoopTerm *terms;
    int8_t *term_in; // by register, or NO_TERM
} Trace;

// In a matrix, of the cell that the first turn reaches, and from one turn's to the next.
typedef struct Place {
    int64_t first, slope;
} Place;

static double larger(double a, double b) {
    return a > b ? a : b;
}

// Field by field: copying a term that was only just built takes longer than a short loop.
static inline int add_term(Trace *trace, TermKind kind, TypeSet types, double bound) {
    LoopTerm *term = &trace->terms[trace->fused->count];
    memset(term, 0, sizeof *term);
    term->kind = kind;
    term->types = types;
    term->bound = bound;
    return trace->fused->count++;
}

static inline int add_value(Trace *trace, TermKind kind, Value value) {
    double bound = value.type == TYPE_INT ? fabs((double)value.integer) : 0;
    int index = add_term(trace, kind, (TypeSet)(1 << value.type), bound);
    trace->terms[index].first.type = value.type;
    trace->terms[index].first.integer = value.integer;
    return index;
}

static int add_ramp(Trace *trace, TypeSet types, double first, double slope) {
    double bound = fabs(first) + fabs(slope) * (double)trace->fused->turns;
    if (!(bound < EXACT_INTS)) {
        return NO_TERM;
    }
    int index = add_term(trace, TERM_RAMP, types, bound);
    trace->terms[index].first = int_value((int64_t)first);
    trace->terms[index].slope = (int64_t)slope;
    return index;
}

static int add_step(Trace *trace, CellFunction function, const int *operands, TypeSet types,
                    double bound) {
    int index = add_term(trace, TERM_STEP, types, bound);
    CellStep *step = &trace->terms[index].step;
    step->function = (uint8_t)function;
    for (int i = 0; i < cell_functions[function].arity; i++) {
        step->operands[i] = (uint8_t)operands[i];
        trace->terms[operands[i]].uses++;
    }
    return index;
}

static inline int read_register(Trace *trace, int home) {
    if (trace->term_in[home] == NO_TERM) {
        trace->term_in[home] = (int8_t)add_value(trace, TERM_FIXED, trace->loop->registers[home]);
    }
    return trace->term_in[home];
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

static int apply_to_ramps(Trace *trace, CellFunction function, const LoopTerm *x,
                          const LoopTerm *y) {
    TypeSet types = (x->types | y->types) == MAY_BE_INT ? MAY_BE_INT : MAY_BE_DOUBLE;
    double first[] = {value_real(x->first), value_real(y->first)};
    double slopes[] = {(double)x->slope, (double)y->slope};
    double slope = function == CELL_MULTIPLY ? first[0] * slopes[1] + slopes[0] * first[1]
                                             : cell_apply(function, slopes[0], slopes[1], 0);
    return add_ramp(trace, types, cell_apply(function, first[0], first[1], 0), slope);
}

// A bound on the size of an int result, or infinity if doubles might give another or it may fail.
static double whole_bound(CellFunction function, const LoopTerm *x, const LoopTerm *y) {
    double most = larger(x->bound, y->bound);
    switch (function) {
    case CELL_ADD:
    case CELL_SUBTRACT:
        return x->bound + y->bound;
    case CELL_MULTIPLY:
        return x->bound * y->bound;
    case CELL_QUOTIENT:
    case CELL_REMAINDER:
        return y->kind == TERM_FIXED && y->bound > 0 && most < EXACT_QUOTIENTS ? x->bound
                                                                               : INFINITY;
    case CELL_NEGATE:
    case CELL_MIN:
    case CELL_MAX:
        return most;
    default:
        return INFINITY;
    }
}

// To operands that are ints, or that ifelse may have made so.
static int apply_to_whole_numbers(Trace *trace, CellFunction function, const int *operands) {
    const LoopTerm *x = &trace->terms[operands[0]];
    const LoopTerm *y = &trace->terms[operands[1]];
    TypeSet types = (x->types | y->types) == MAY_BE_INT ? MAY_BE_INT : MAY_BE_INT | MAY_BE_DOUBLE;
    double bound = whole_bound(function, x, y);
    bool may_make_minus_zero = function == CELL_MULTIPLY || function == CELL_NEGATE;
    if (bound >= EXACT_INTS || (may_make_minus_zero && types != MAY_BE_INT)) {
        return NO_TERM;
    }
    int result = add_step(trace, function, operands, types, bound);
    if (!may_make_minus_zero) {
        return result;
    }
    int sum[] = {result, add_value(trace, TERM_FIXED, int_value(0)), result};
    return add_step(trace, CELL_ADD, sum, types, bound);
}

// Operands beyond the arity repeat the first.
static int apply(Trace *trace, CellFunction function, const int *operands) {
    const LoopTerm *x = &trace->terms[operands[0]];
    const LoopTerm *y = &trace->terms[operands[1]];
    const LoopTerm *z = &trace->terms[operands[2]];
    ScalarResult kind = cell_functions[function].result;
    if (((x->types | y->types | z->types) & ~MAY_BE_NUMBER) ||
        larger(larger(x->bound, y->bound), z->bound) >= EXACT_INTS) {
        return NO_TERM;
    }
    if (x->kind == TERM_FIXED && y->kind == TERM_FIXED && z->kind == TERM_FIXED) {
        Scalar value;
        bool succeeds = scalar_apply(function, kind, value_number(x->first), value_number(y->first),
                                     value_number(z->first), &value);
        return succeeds ? add_value(trace, TERM_FIXED, number_value(value)) : NO_TERM;
    }
    if (gives_ramp(function, x, y)) {
        return apply_to_ramps(trace, function, x, y);
    }
    if (function == CELL_IFELSE) {
        return add_step(trace, function, operands, y->types | z->types, larger(y->bound, z->bound));
    }
    if (kind == RESULT_WHOLE && (x->types & y->types & MAY_BE_INT)) {
        return apply_to_whole_numbers(trace, function, operands);
    }
    return add_step(trace, function, operands,
                    kind == RESULT_BOOLEAN ? MAY_BE_BOOLEAN : MAY_BE_DOUBLE, 0);
}

static int cast(Trace *trace, Type type, int operand) {
    if (type_is_number(type) && trace->terms[operand].types == declared_types(type)) {
        return operand;
    }
    int product[] = {operand, add_value(trace, TERM_FIXED, double_value(1)), operand};
    return type == TYPE_DOUBLE ? apply(trace, CELL_MULTIPLY, product) : NO_TERM;
}

// Adds the part of a place that one subscript gives, unless some turn would be out of range.
static inline bool locate(const Trace *trace, const LoopTerm *subscript, int64_t extent,
                          Place *place) {
    if (subscript->kind > TERM_RAMP || (subscript->types & ~MAY_BE_NUMBER)) {
        return false;
    }
    Value start = subscript->first;
    int64_t first = start.type == TYPE_DOUBLE ? truncate_to_int(start.real) : start.integer;
    int64_t last = first + subscript->slope * (trace->fused->turns - 1);
    if (min_int(first, last) < 1 || max_int(first, last) > extent) {
        return false;
    }
    place->first = place->first * extent + first - 1;
    place->slope = place->slope * extent + subscript->slope;
    return true;
}

static int add_load(Trace *trace, const Instruction *instruction, const int *operands) {
    const LoopTerm *target = &trace->terms[operands[INDEXED]];
    const LoopTerm *column = &trace->terms[operands[FIRST_COLUMN]];
    if (target->types != MAY_BE_MATRIX || matrix_is_sparse(target->first.matrix)) {
        return NO_TERM;
    }
    Matrix *matrix = target->first.matrix;
    bool has_no_column = instruction->near[FIRST_COLUMN].index < 0 &&
                         column->first.type == TYPE_NONE && matrix->shape.cols == 1;
    Place place = {0};
    if (!locate(trace, &trace->terms[operands[FIRST_ROW]], matrix->shape.rows, &place) ||
        !(has_no_column || locate(trace, column, matrix->shape.cols, &place))) {
        return NO_TERM;
    }
    int index = add_term(trace, TERM_LOAD, MAY_BE_DOUBLE, 0);
    trace->terms[index].first = int_value(place.first);
    trace->terms[index].slope = place.slope;
    trace->terms[index].matrix = matrix;
    return index;
}

// Gives the matrix.
static int add_store(Trace *trace, const Instruction *instruction, const int *operands) {
    LoopTerm *cell = &trace->terms[operands[INDEX_OPERANDS]];
    int index = add_load(trace, instruction, operands);
    if (index == NO_TERM || (cell->types & ~MAY_BE_NUMBER) ||
        !matrix_claim(trace->terms[index].matrix)) {
        return NO_TERM;
    }
    cell->uses++;
    trace->terms[index].kind = TERM_STORE;
    trace->terms[index].step.operands[0] = (uint8_t)operands[INDEX_OPERANDS];
    return operands[INDEXED];
}

static int trace_instruction(Trace *trace, const Instruction *instruction) {
    int operands[NEAR_OPERANDS] = {0};
    for (int i = 0; i < instruction->operand_count; i++) {
        operands[i] = read_register(trace, instruction->near[i].index);
    }
    for (int i = instruction->operand_count; i < 3; i++) {
        operands[i] = operands[0];
    }
    const LoopTerm *first = &trace->terms[operands[0]];
    switch (instruction->opcode) {
    case OP_MOVE: // a second name for a matrix would be a copy of it
        return !(first->types & ~MAY_BE_NUMBER) || instruction->near[0].is_last ? operands[0]
                                                                                : NO_TERM;
    case OP_CAST:
        return cast(trace, instruction->detail.cast.type, operands[0]);
    case OP_EXTENT: {
        Extent extent = (Extent)instruction->detail.builtin->variant;
        return first->types == MAY_BE_MATRIX
                   ? add_value(trace, TERM_FIXED,
                               int_value(shape_extent(first->first.matrix->shape, extent)))
                   : NO_TERM;
    }
    case OP_GET_CELL:
        return add_load(trace, instruction, operands);
    case OP_SET_CELL:
        return add_store(trace, instruction, operands);
    default:
        return apply(trace, (CellFunction)(instruction->opcode - OP_APPLY), operands);
    }
}

static Status trace_body(Trace *trace) {
    const ActiveLoop *loop = trace->loop;
    for (int at = loop->plan->start; at < loop->plan->end; at++) {
        const Instruction *instruction = &loop->code->instructions.items[at];
        if (instruction->opcode == OP_RELEASE) {
            continue;
        }
        bool has_room = trace->fused->count + MOST_TERMS_OF_AN_INSTRUCTION <= MAX_TERMS_IN_LOOP;
        int result = has_room ? trace_instruction(trace, instruction) : NO_TERM;
        if (result == NO_TERM) {
            return STATUS_DECLINED;
        }
        trace->term_in[instruction->result] = (int8_t)result;
    }
    return STATUS_OK;
}

// The first terms are the counter, and then the reduced variables.
static Status bind_variables(Trace *trace) {
    const ActiveLoop *loop = trace->loop;
    const LoopPlan *plan = loop->plan;
    Error *error = &loop->vm->error;
    const Value *counter = loop_state(loop, LOOP_COUNTER);
    double step = (double)loop_state(loop, LOOP_STEP)->integer;
    if (counter->type != TYPE_INT || plan->variables.count >= MAX_TERMS_IN_LOOP ||
        add_ramp(trace, MAY_BE_INT, (double)counter->integer, step) == NO_TERM) {
        return STATUS_DECLINED;
    }
    trace->term_in[counter - loop->registers] = 0;
    for (int i = 0; i < plan->inputs.count; i++) {
        Value *value = &loop->registers[plan->inputs.items[i]];
        TRY(is_stand_in(*value) ? STATUS_DECLINED : value_to_host(value, error));
    }
    for (int i = 0; i < plan->variables.count; i++) {
        const LoopVariable *variable = &plan->variables.items[i];
        Value *value = &loop->registers[variable->home];
        if (variable->role == ROLE_REDUCED) {
            TRY(value_to_host(value, error));
            trace->term_in[variable->home] = (int8_t)add_value(trace, TERM_CARRIED, *value);
        } else if (variable->role != ROLE_PRIVATE) {
            TRY(own_cells(value, error));
        }
    }
    return STATUS_OK;
}

Status trace_loop(const ActiveLoop *loop, int64_t turns, FusedLoop *fused) {
    int8_t term_in[MOST_REGISTERS];
    int constants = loop->code->constants.count;
    int registers = constants + loop->code->register_names.count;
    if (registers > MOST_REGISTERS) {
        return STATUS_DECLINED;
    }
    memset(term_in, NO_TERM, registers);
    Trace trace = {loop, fused, fused->terms, term_in + constants};
    fused->turns = turns;
    fused->count = fused->total_count = 0;
    TRY(bind_variables(&trace));
    TRY(trace_body(&trace));
    const LoopTerm *carried = &fused->terms[1];
    for (int i = 0; i < loop->plan->variables.count; i++) {
        const LoopVariable *variable = &loop->plan->variables.items[i];
        if (variable->role == ROLE_REDUCED) {
            int last = read_register(&trace, variable->home);
            fused->terms[last].uses++;
            TRY(fused_add_total(fused, last, carried++, &loop->registers[variable->home]));
        }
    }
    return fused_check_stores(fused);
}
