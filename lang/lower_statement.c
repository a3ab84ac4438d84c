#include "lang/lower.h"

// `value` is assigned, or added if the statement accumulates.
static void assign_target(Lowering *lowering, const Statement *statement, const Expression *target,
                          Node *value) {
    bool is_indexed = target->kind == EXPRESSION_INDEX;
    const Expression *name = without_subscripts(target);
    Node *operands[INDEX_OPERANDS + 1] = {0};
    if (is_indexed) {
        lower_subscripts(lowering, target, operands);
    }
    if (is_indexed || statement->accumulates) {
        operands[INDEXED] = read_variable(lowering, name);
    }
    if (statement->accumulates) {
        Node *old = is_indexed
                        ? add_node(lowering, OP_INDEX, target->offset, INDEX_OPERANDS, operands)
                        : operands[INDEXED];
        value =
            add_node(lowering, OP_APPLY + CELL_ADD, statement->offset, 2, (Node *[]){old, value});
    }
    if (is_indexed) {
        operands[INDEX_OPERANDS] = value;
        value = add_node(lowering, OP_ASSIGN, target->offset, INDEX_OPERANDS + 1, operands);
        value->patched = named_variable(lowering, name->name);
    }
    // One of several results may go unused, as the gradient for a first layer's input does.
    value->is_required |= statement->targets.count == 1 && !lowering->scope->may_drop_results;
    assign_variable(lowering, named_variable(lowering, name->name), value);
}

static void lower_assignment(Lowering *lowering, const Statement *assignment) {
    int count = assignment->targets.count;
    Node **values = NEW_ARRAY(lowering->arena, Node *, count);
    if (count == 1) {
        values[0] = lower_expression(lowering, assignment->value);
    } else {
        lower_call(lowering, assignment->value, count, values);
    }
    for (int i = 0; i < count; i++) {
        assign_target(lowering, assignment, assignment->targets.items[i], values[i]);
    }
}

static void branch_on(Lowering *lowering, const Expression *condition, Block *yes, Block *no) {
    Node *value = lower_expression(lowering, condition);
    end_block(lowering, OP_BRANCH, condition->offset, 1, &value, yes, no);
}

static void lower_if(Lowering *lowering, const Statement *statement) {
    Block *then = new_block(lowering);
    Block *done = new_block(lowering);
    Block *otherwise = statement->otherwise.count ? new_block(lowering) : done;
    branch_on(lowering, statement->value, then, otherwise);
    start_block(lowering, then);
    lower_statements(lowering, statement->body);
    jump_to(lowering, done);
    if (otherwise != done) {
        start_block(lowering, otherwise);
        lower_statements(lowering, statement->otherwise);
        jump_to(lowering, done);
    }
    start_block(lowering, done);
}

// Starts the block for the loop's invariants, and then the first one of its body.
static Block *enter_loop(Lowering *lowering, Block *entry, Loop *loop, Fork *fork) {
    Block *body = new_block(lowering);
    start_block(lowering, entry);
    lower_fork(lowering, fork, body, loop->done);
    loop->before = entry;
    loop->first_block = lowering->graph->blocks.count;
    start_block(lowering, body);
    return body;
}

// Ends in the block that decides whether to go round again.
static void lower_loop_body(Lowering *lowering, const Statement *statement, const Loop *loop) {
    const Loop *outer = lowering->scope->loop;
    lowering->scope->loop = loop;
    lower_statements(lowering, statement->body);
    lowering->scope->loop = outer;
    jump_to(lowering, loop->again);
    start_block(lowering, loop->again);
}

static void leave_loop(Lowering *lowering, const Loop *loop) {
    Graph *graph = lowering->graph;
    PUSH(lowering->arena, graph->loops,
         (LoopBlocks){loop->first_block, graph->blocks.count - 1, loop->before});
    start_block(lowering, loop->done);
}

static void lower_while(Lowering *lowering, const Statement *statement) {
    Loop loop = {.again = new_block(lowering), .done = new_block(lowering)};
    Block *entry = new_block(lowering);
    branch_on(lowering, statement->value, entry, loop.done);
    Block *body = enter_loop(lowering, entry, &loop, add_fork(lowering, statement));
    lower_loop_body(lowering, statement, &loop);
    branch_on(lowering, statement->value, body, loop.done);
    leave_loop(lowering, &loop);
}

// The loop counts in variables of its own, so assigning to the script's changes nothing.
static void lower_for(Lowering *lowering, const Statement *statement, Fork *fork) {
    enum { COUNTER, STEP, TURNS, STATE_COUNT };
    Node *nodes[STATE_COUNT];
    nodes[0] = lower_expression(lowering, statement->from);
    nodes[1] = lower_expression(lowering, statement->to);
    nodes[2] = statement->step ? lower_expression(lowering, statement->step)
                               : add_constant(lowering, (Scalar){0});
    Node *range = add_internal_call(lowering, "loop range", statement->from->offset, 3, nodes);
    Variable *state[STATE_COUNT];
    for (int i = 0; i < STATE_COUNT; i++) {
        bool may_be_fractional = statement->step && i != TURNS;
        state[i] = new_variable(lowering, NULL);
        nodes[i] =
            add_result(lowering, range, MAY_BE_INT | (may_be_fractional ? MAY_BE_DOUBLE : 0));
        assign_variable(lowering, state[i], nodes[i]);
    }
    Loop loop = {new_block(lowering), new_block(lowering), .is_parallel = statement->is_parallel};
    Block *entry = new_block(lowering);
    end_block(lowering, OP_BRANCH, statement->offset, 1, &nodes[TURNS], entry, loop.done);
    Block *body = enter_loop(lowering, entry, &loop, fork);
    assign_variable(lowering, named_variable(lowering, statement->targets.items[0]->name),
                    variable_value(lowering, state[COUNTER]));
    int reads_by_defaults = lowering->reads_by_defaults;
    lower_loop_body(lowering, statement, &loop);
    if (lowering->reads_by_defaults != reads_by_defaults) {
        fork->plan->obstacle = "the default of a function that it calls reads a variable";
        fork->plan->may_fuse = false;
    }
    for (int i = 0; i < STATE_COUNT; i++) {
        nodes[i] = variable_value(lowering, state[i]);
    }
    end_block(lowering, OP_LOOP, statement->offset, STATE_COUNT, nodes, loop.done, body);
    leave_loop(lowering, &loop);
}

static void lower_parfor(Lowering *lowering, const Statement *statement) {
    Fork *fork = add_fork(lowering, statement);
    Node **before = check_parfor(lowering, statement, fork);
    lower_for(lowering, statement, fork);
    leave_parfor(lowering, statement, fork, before);
}

static void lower_jump(Lowering *lowering, const Statement *statement) {
    const Loop *loop = lowering->scope->loop;
    bool breaks = statement->kind == STATEMENT_BREAK;
    if (!loop) {
        LOWERING_FAIL(lowering, statement->offset, "%s is outside any loop",
                      breaks ? "break" : "continue");
    }
    if (breaks && loop->is_parallel) {
        LOWERING_FAIL(lowering, statement->offset, "break cannot end a parfor loop");
    }
    jump_to(lowering, breaks ? loop->done : loop->again);
    start_block(lowering, new_block(lowering));
}

void lower_statements(Lowering *lowering, Statements statements) {
    for (int i = 0; i < statements.count; i++) {
        const Statement *statement = statements.items[i];
        switch (statement->kind) {
        case STATEMENT_ASSIGN:
            lower_assignment(lowering, statement);
            break;
        case STATEMENT_IF:
            (lowering->by_cell ? lower_if_by_cell : lower_if)(lowering, statement);
            break;
        case STATEMENT_WHILE:
            lower_while(lowering, statement);
            break;
        case STATEMENT_FOR:
            if (statement->is_parallel) {
                lower_parfor(lowering, statement);
            } else {
                lower_for(lowering, statement, add_fork(lowering, statement));
            }
            break;
        case STATEMENT_BREAK:
        case STATEMENT_CONTINUE:
            lower_jump(lowering, statement);
            break;
        }
    }
}
