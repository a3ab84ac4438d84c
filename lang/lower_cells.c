// A function of numbers, applied to matrices. Its body is expanded with every `if` turned into
// ifelse, so that it fuses like any other expression.
//
// Which calls get matrices is known only once types are inferred. So a function with such calls is
// lowered twice: first as a trial, in which each is a stand-in that passes its arguments' types on.
#include "lang/cell_function.h"
#include "lang/lower.h"

// One bit of Node.spans for each.
enum { MAX_CELL_PARAMETERS = 64 };

static Node *apply(Lowering *lowering, CellFunction function, uint32_t offset, Node *x, Node *y,
                   Node *z) {
    return add_node(lowering, OP_APPLY + (int)function, offset, cell_functions[function].arity,
                    (Node *[]){x, y, z});
}

static Node *add_double(Lowering *lowering, double real) {
    return add_constant(lowering, (Scalar){TYPE_DOUBLE, .real = real});
}

Node *convert_cells(Lowering *lowering, Node *value, Type type, uint32_t offset) {
    if (type == TYPE_BOOLEAN) {
        return apply(lowering, CELL_NOT_EQUAL, offset, value, add_double(lowering, 0), NULL);
    }
    if (type != TYPE_INT) {
        return value;
    }
    Node *whole = apply(lowering, CELL_QUOTIENT, offset, value, add_double(lowering, 1), NULL);
    whole = apply(lowering, CELL_MIN, offset, whole, add_double(lowering, 0x1p63), NULL);
    whole = apply(lowering, CELL_MAX, offset, whole, add_double(lowering, -0x1p63), NULL);
    return apply(lowering, CELL_REPLACE, offset, whole, add_double(lowering, NAN),
                 add_double(lowering, 0));
}

// The matrix arguments whose shape a value is sure to have taken on.
static uint64_t spans(Lowering *lowering, const Node *value) {
    Nodes nodes = lowering->block->nodes;
    for (int *next = &lowering->by_cell->spanned; *next < nodes.count; ++*next) {
        Node *node = nodes.items[*next];
        for (int i = 0; i < node->operands.count; i++) {
            node->spans |= operand(node, i)->spans;
        }
        if (node->opcode == OP_APPLY + CELL_IFELSE && !operand(node, 0)->spans) {
            node->spans = operand(node, 1)->spans & operand(node, 2)->spans;
        }
    }
    return value->spans;
}

static Node *spread(Lowering *lowering, Node *value, Node *over, uint32_t offset) {
    return apply(lowering, CELL_IFELSE, offset, over, value, value);
}

// NULL for each of the scope's variables that has not been assigned.
static Nodes current_values(Lowering *lowering) {
    Nodes values = {0};
    for (int i = 0; i < lowering->scope->variables.count; i++) {
        const Variable *variable = lowering->scope->variables.items[i];
        PUSH(lowering->arena, values, variable->is_assigned ? variable->value : NULL);
    }
    return values;
}

// A variable that only one side sets is never read afterwards, so it may keep that value.
void lower_if_by_cell(Lowering *lowering, const Statement *statement) {
    uint32_t offset = statement->value->offset;
    Node *test = lower_expression(lowering, statement->value);
    if (!spans(lowering, test)) { // an ifelse with a scalar test would not be fused
        test = spread(lowering, test, lowering->by_cell->some_matrix, offset);
    }
    Nodes before = current_values(lowering);
    lower_statements(lowering, statement->body);
    Nodes chosen = current_values(lowering);
    for (int i = 0; i < before.count; i++) {
        if (before.items[i]) {
            assign_variable(lowering, lowering->scope->variables.items[i], before.items[i]);
        }
    }
    lower_statements(lowering, statement->otherwise);
    for (int i = 0; i < chosen.count; i++) {
        Variable *variable = lowering->scope->variables.items[i];
        if (chosen.items[i] && chosen.items[i] != variable->value) {
            assign_variable(
                lowering, variable,
                apply(lowering, CELL_IFELSE, offset, test, chosen.items[i], variable->value));
        }
    }
}

static Node *recast(Lowering *lowering, const Node *cast, Node *value, Type type) {
    return add_cast(lowering, value, type, cast->site.offset, cast->detail.cast.role,
                    cast->detail.cast.name, cast->detail.cast.owner);
}

// The value that was given for a parameter, and its conversion to the parameter's own type.
static Node *given(const CellCall *call, int index) {
    return operand(call->casts[index], 0);
}

static Node *as_declared(Lowering *lowering, const CellCall *call, int index) {
    return recast(lowering, call->casts[index], given(call, index),
                  call->casts[index]->detail.cast.type);
}

// Scalars become doubles, as int arithmetic could fail on the side of an `if` that is not taken.
static void expand_by_cell(Lowering *lowering, const CellCall *call, uint64_t matrices,
                           Node **results) {
    int count = call->function->parameters.count;
    Node **arguments = NEW_ARRAY(lowering->arena, Node *, count);
    Node **converted = NEW_ARRAY(lowering->arena, Node *, count);
    ByCell by_cell = {0};
    for (int i = 0; i < count; i++) {
        uint64_t bit = matrices & (uint64_t)1 << i;
        arguments[i] =
            bit ? recast(lowering, call->casts[i], given(call, i), TYPE_MATRIX)
                : recast(lowering, call->casts[i], as_declared(lowering, call, i), TYPE_DOUBLE);
        arguments[i]->spans = bit;
        by_cell.some_matrix = bit && !by_cell.some_matrix ? arguments[i] : by_cell.some_matrix;
    }
    by_cell.spanned = lowering->block->nodes.count;
    lowering->by_cell = &by_cell;
    uint32_t offset = call->expression->offset;
    for (int i = 0; i < count; i++) {
        Type type = arguments[i]->spans ? call->function->parameters.items[i].type : TYPE_DOUBLE;
        converted[i] = convert_cells(lowering, arguments[i], type, offset);
    }
    add_call(lowering, call->expression, call->function, converted, call->result_count, results);
    for (int r = 0; r < call->result_count; r++) {
        for (int i = 0; i < count; i++) {
            if (arguments[i]->spans & ~spans(lowering, results[r])) {
                results[r] = spread(lowering, results[r], arguments[i], offset);
            }
        }
    }
    lowering->by_cell = NULL;
}

// Neither form counts against the budget for inlining, so that what follows is as in the trial.
static void expand(Lowering *lowering, const CellCall *call, uint64_t matrices, Node **results) {
    int inlined_tokens = lowering->inlined_tokens;
    lowering->is_in_cell_function = true;
    if (matrices) {
        expand_by_cell(lowering, call, matrices, results);
    } else {
        Node **arguments = NEW_ARRAY(lowering->arena, Node *, call->function->parameters.count);
        for (int i = 0; i < call->function->parameters.count; i++) {
            arguments[i] = as_declared(lowering, call, i);
        }
        add_call(lowering, call->expression, call->function, arguments, call->result_count,
                 results);
    }
    lowering->is_in_cell_function = false;
    lowering->inlined_tokens = inlined_tokens;
}

static void expand_both_ways(Lowering *lowering, const CellCall *call, uint64_t doubtful,
                             Node **results) {
    uint32_t offset = call->expression->offset;
    Node *are_scalars = NULL;
    for (int i = 0; i < call->function->parameters.count; i++) {
        if (doubtful >> i & 1) {
            Node *value = given(call, i);
            Node *test = add_internal_call(lowering, "is scalar", offset, 1, &value);
            are_scalars =
                are_scalars ? apply(lowering, CELL_AND, offset, are_scalars, test, NULL) : test;
        }
    }
    Choice choice = begin_choice(lowering, are_scalars, offset, call->result_count);
    expand(lowering, call, 0, results);
    end_alternative(lowering, &choice, results);
    expand(lowering, call, doubtful, results);
    end_alternative(lowering, &choice, results);
}

// X[i, j] is how a script hands over one number.
static bool is_single_cell(const CellCall *call, int index) {
    for (int i = 0; i < call->expression->operands.count; i++) {
        const Expression *argument = call->expression->operands.items[i];
        if (argument->offset == call->casts[index]->site.offset &&
            argument->kind == EXPRESSION_INDEX) {
            Expression *const *subscripts = argument->operands.items;
            return subscripts[FIRST_ROW] && subscripts[FIRST_COLUMN] && !subscripts[LAST_ROW] &&
                   !subscripts[LAST_COLUMN];
        }
    }
    return false;
}

static void add_stand_in(Lowering *lowering, const CellCall *call, Node **results) {
    Node *stand_in = add_double(lowering, 1);
    for (int i = 0; i < call->function->parameters.count; i++) {
        stand_in = apply(lowering, CELL_DIVIDE, 0, stand_in,
                         is_single_cell(call, i) ? call->casts[i] : given(call, i), NULL);
    }
    stand_in->is_required = true;
    for (int i = 0; i < call->result_count; i++) {
        results[i] = stand_in;
    }
    PUSH(lowering->arena, lowering->cell_calls, *call);
}

static void expand_as_tried(Lowering *lowering, const CellCall *call, const CellCall *tried,
                            Node **results) {
    uint64_t may_be_matrices = 0;
    bool has_matrix = false;
    for (int i = 0; i < call->function->parameters.count; i++) {
        TypeSet types = is_single_cell(call, i) ? MAY_BE_DOUBLE : given(tried, i)->types;
        may_be_matrices |= (uint64_t)((types & MAY_BE_MATRIX) != 0) << i;
        has_matrix |= types == MAY_BE_MATRIX;
    }
    if (has_matrix || !may_be_matrices) {
        expand(lowering, call, may_be_matrices, results);
    } else {
        expand_both_ways(lowering, call, may_be_matrices, results);
    }
}

static void explain_to_casts(Lowering *lowering, const CellCall *call, const char *obstacle) {
    const char *advice =
        arena_format(&lowering->compiler->arena, "; %s cannot apply by cell, as %s",
                     call->function->name, obstacle);
    for (int i = 0; i < call->function->parameters.count; i++) {
        call->casts[i]->detail.cast.advice = advice;
    }
}

bool lower_cell_call(Lowering *lowering, const CellCall *call, Node **results) {
    if (lowering->is_in_cell_function || !maps_numbers_to_numbers(call->function)) {
        return false;
    }
    for (int i = 0; i < call->function->parameters.count; i++) {
        if (call->casts[i]->opcode != OP_CAST) { // a result that was never set
            return false;
        }
    }
    const char *obstacle =
        call->function->parameters.count > MAX_CELL_PARAMETERS
            ? arena_format(lowering->arena, "it has over %d parameters", MAX_CELL_PARAMETERS)
            : obstacle_to_cells(lowering->compiler, call->function);
    if (obstacle) {
        explain_to_casts(lowering, call, obstacle);
    } else if (lowering->is_trial) {
        add_stand_in(lowering, call, results);
    } else {
        expand_as_tried(lowering, call, lowering->cell_calls.items++, results);
    }
    return !obstacle;
}
