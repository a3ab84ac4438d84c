// Goes through a loop's body once, with terms in place of the values that change from turn to turn.
// The real matrices and numbers are at hand, so types, bounds and overlaps are known exactly.
#include "interp/parallel/fused_loop.h"
#include "interp/parallel/results.h"
#include "lib/base/integers.h"

#include <stdlib.h>

enum { NO_TERM = -1 };

// Up to here doubles add and multiply as ints do, and up to there they divide as ints do.
static const double EXACT_INTS = 0x1p53;
static const double EXACT_QUOTIENTS = 0x1p31;

typedef struct Binding {
    int home, term;
} Binding;

typedef struct Trace {
    const ActiveLoop *loop;
    int64_t turns;
    FusedLoop *fused;
    int binding_count;
    Binding bindings[MAX_FUSED_INSTRUCTIONS + MAX_TERMS_IN_LOOP];
} Trace;

static Status add_term(Trace *trace, LoopTerm term, int *index) {
    FusedLoop *fused = trace->fused;
    if (fused->count == MAX_TERMS_IN_LOOP) {
        return STATUS_DECLINED;
    }
    *index = fused->count++;
    fused->terms[*index] = term;
    return STATUS_OK;
}

static LoopTerm value_term(TermKind kind, Value value) {
    return (LoopTerm){kind, (TypeSet)(1 << value.type), .first = value,
                      .bound = value.type == TYPE_INT ? fabs((double)value.integer) : 0};
}

static Status add_ramp(Trace *trace, TypeSet types, double first, double slope, int *index) {
    double bound = fabs(first) + fabs(slope) * (double)trace->turns;
    if (!(bound < EXACT_INTS)) {
        return STATUS_DECLINED;
    }
    return add_term(trace,
                    (LoopTerm){TERM_RAMP, types, .first = int_value((int64_t)first),
                               .slope = (int64_t)slope, .bound = bound},
                    index);
}

static void bind(Trace *trace, int home, int term) {
    trace->bindings[trace->binding_count++] = (Binding){home, term};
}

static Status read_register(Trace *trace, int home, int *term) {
    for (int i = trace->binding_count - 1; i >= 0; i--) {
        if (trace->bindings[i].home == home) {
            *term = trace->bindings[i].term;
            return STATUS_OK;
        }
    }
    Value *value = &trace->loop->registers[home];
    TRY(value->type == TYPE_PENDING ? value_await(value, &trace->loop->vm->error) : STATUS_OK);
    TRY(add_term(trace, value_term(TERM_FIXED, *value), term));
    bind(trace, home, *term);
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
    if (number != floor(number) || (number == 0 && signbit(number))) {
        return false;
    }
    return function == CELL_ADD || function == CELL_SUBTRACT ||
           (function == CELL_NEGATE && are_ints) ||
           (function == CELL_MULTIPLY && fixed && (are_ints || number > 0));
}

static Status add_step(Trace *trace, CellFunction function, const int *operands, TypeSet types,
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
        return y->kind == TERM_FIXED && y->bound > 0 && fmax(x->bound, y->bound) < EXACT_QUOTIENTS
                   ? x->bound
                   : INFINITY;
    case CELL_NEGATE:
    case CELL_MIN:
    case CELL_MAX:
        return fmax(x->bound, y->bound);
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
        fmax(fmax(x->bound, y->bound), z->bound) >= EXACT_INTS) {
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
        return add_step(trace, function, operands, y->types | z->types, fmax(y->bound, z->bound),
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
    int product[] = {operand, 0};
    TRY(add_term(trace, value_term(TERM_FIXED, double_value(1)), &product[1]));
    return apply(trace, CELL_MULTIPLY, (int[]){product[0], product[1], product[0]}, result);
}

// Adds to an access the part of its place that one subscript gives.
static Status locate(const Trace *trace, const LoopTerm *subscript, int64_t extent,
                     LoopTerm *access) {
    if (subscript->kind > TERM_RAMP || (subscript->types & ~MAY_BE_NUMBER)) {
        return STATUS_DECLINED;
    }
    int64_t first = truncate_to_int(value_real(subscript->first));
    int64_t last = first + subscript->slope * (trace->turns - 1);
    if (min_int(first, last) < 1 || max_int(first, last) > extent) {
        return STATUS_DECLINED;
    }
    access->first.integer = access->first.integer * extent + first - 1;
    access->slope = access->slope * extent + subscript->slope;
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
    LoopTerm access = {TERM_LOAD, MAY_BE_DOUBLE, .matrix = matrix};
    TRY(locate(trace, &terms[operands[FIRST_ROW]], matrix->shape.rows, &access));
    bool has_column = instruction->near[FIRST_COLUMN].index >= 0 ||
                      terms[operands[FIRST_COLUMN]].first.type != TYPE_NONE;
    if (has_column || matrix->shape.cols != 1) {
        TRY(locate(trace, &terms[operands[FIRST_COLUMN]], matrix->shape.cols, &access));
    }
    TRY(matrix_to_host(matrix, &trace->loop->vm->error));
    if (matrix_is_sparse(matrix)) {
        return STATUS_DECLINED;
    }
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
        int operands[NEAR_OPERANDS];
        TRY(read_register(trace, instruction->near[0].index, &operands[0]));
        for (int i = 1; i < NEAR_OPERANDS; i++) {
            operands[i] = operands[0];
            if (i < instruction->operand_count) {
                TRY(read_register(trace, instruction->near[i].index, &operands[i]));
            }
        }
        int result = NO_TERM;
        TRY(trace_result(trace, instruction, operands, &result));
        bind(trace, instruction->result, result);
    }
    return STATUS_OK;
}

static bool is_same_place(const LoopTerm *a, const LoopTerm *b) {
    return a->matrix == b->matrix && a->first.integer == b->first.integer && a->slope == b->slope;
}

// Follows a chain such as s + a - b down to the term that `origin` describes, and gives that, or
// NO_TERM. The steps of the chain become totals. Nothing else may use them: no turn computes them.
static int make_totals(LoopTerm *terms, int index, const LoopTerm *origin, CellFunction joins) {
    LoopTerm *term = &terms[index];
    if (term->uses != 1) {
        return NO_TERM;
    }
    if (term == origin || (term->kind == TERM_LOAD && is_same_place(term, origin))) {
        return index;
    }
    bool subtracts = joins == CELL_ADD && term->step.function == CELL_SUBTRACT;
    if (term->kind != TERM_STEP || (term->step.function != joins && !subtracts)) {
        return NO_TERM;
    }
    uint8_t *operands = term->step.operands;
    for (int side = 0; side < 2 - subtracts; side++) {
        int start = make_totals(terms, operands[side], origin, joins);
        if (start != NO_TERM) {
            term->kind = TERM_TOTAL;
            term->step =
                (CellStep){term->step.function, .operands = {operands[side], operands[1 - side]}};
            return start;
        }
    }
    return NO_TERM;
}

static Status add_total(Trace *trace, int index, const LoopTerm *origin, Value *home) {
    FusedLoop *fused = trace->fused;
    const LoopTerm *last = &fused->terms[index];
    CellFunction joins = last->step.function == CELL_SUBTRACT ? CELL_ADD : last->step.function;
    bool is_typed = last->types == MAY_BE_DOUBLE ||
                    (last->types == MAY_BE_INT && last->bound * (double)trace->turns < EXACT_INTS);
    if (last->kind != TERM_STEP || !is_typed ||
        (joins != CELL_ADD && joins != CELL_MIN && joins != CELL_MAX)) {
        return STATUS_DECLINED;
    }
    int start = make_totals(fused->terms, index, origin, joins);
    fused->totals[fused->total_count++] = (LoopTotal){index, start, home};
    return start == NO_TERM ? STATUS_DECLINED : STATUS_OK;
}

// Whether two accesses can reach one cell in different turns.
static bool may_collide(const LoopTerm *a, const LoopTerm *b, int64_t turns) {
    int64_t gap = b->first.integer - a->first.integer;
    if (a->slope == b->slope && a->slope != 0) {
        return gap != 0 && gap % a->slope == 0 && llabs(gap / a->slope) < turns;
    }
    int64_t a_reach = a->slope * (turns - 1);
    int64_t b_reach = b->slope * (turns - 1);
    return gap + min_int(b_reach, 0) <= max_int(a_reach, 0) &&
           gap + max_int(b_reach, 0) >= min_int(a_reach, 0);
}

// A store to one cell must be a total, rounded as a variable's would be.
static Status check_store(Trace *trace, LoopTerm *store) {
    FusedLoop *fused = trace->fused;
    const LoopTerm *start = NULL;
    if (store->slope == 0) {
        TRY(store->matrix->precision == PRECISION_DOUBLE
                ? add_total(trace, store->step.operands[0], store, NULL)
                : STATUS_DECLINED);
        start = &fused->terms[fused->totals[fused->total_count - 1].start];
    }
    for (const LoopTerm *other = fused->terms; other < fused->terms + fused->count; other++) {
        if (other != store && other != start && other->matrix == store->matrix &&
            may_collide(store, other, trace->turns)) {
            return STATUS_DECLINED;
        }
    }
    matrix_claim(store->matrix);
    return STATUS_OK;
}

static Status bind_variables(Trace *trace) {
    const ActiveLoop *loop = trace->loop;
    const Value *counter = loop_state(loop, LOOP_COUNTER);
    int term = NO_TERM;
    TRY(counter->type == TYPE_INT ? add_ramp(trace, MAY_BE_INT, (double)counter->integer,
                                             (double)loop_state(loop, LOOP_STEP)->integer, &term)
                                  : STATUS_DECLINED);
    bind(trace, (int)(counter - loop->registers), term);
    for (int i = 0; i < loop->plan->variables.count; i++) {
        LoopVariable variable = loop->plan->variables.items[i];
        Value *value = &loop->registers[variable.home];
        if (variable.role == ROLE_REDUCED) {
            TRY(value_await(value, &loop->vm->error));
            TRY(add_term(trace, value_term(TERM_CARRIED, *value), &term));
            bind(trace, variable.home, term);
        } else if (variable.role != ROLE_PRIVATE) {
            TRY(own_cells(value, &loop->vm->error));
        }
    }
    return STATUS_OK;
}

Status trace_loop(const ActiveLoop *loop, int64_t turns, FusedLoop *fused) {
    Trace trace; // its bindings are too many to clear for every short loop
    trace.loop = loop;
    trace.turns = turns;
    trace.fused = fused;
    trace.binding_count = fused->count = fused->total_count = 0;
    TRY(bind_variables(&trace));
    int carried_end = trace.binding_count;
    TRY(trace_body(&trace));
    for (int i = 1; i < carried_end; i++) { // the counter comes first
        Binding carried = trace.bindings[i];
        int last = NO_TERM;
        TRY(read_register(&trace, carried.home, &last));
        fused->terms[last].uses++;
        TRY(add_total(&trace, last, &fused->terms[carried.term], &loop->registers[carried.home]));
    }
    for (int i = 0; i < fused->count; i++) {
        TRY(fused->terms[i].kind == TERM_STORE ? check_store(&trace, &fused->terms[i]) : STATUS_OK);
    }
    return STATUS_OK;
}
