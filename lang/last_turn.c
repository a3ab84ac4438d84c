#include "lang/last_turn.h"

#include "lang/tree.h"

// No script can spell these names. An inner loop may reuse them, as the outer one is done by then.
#define FIRST "loop first"
#define STEP "loop step"
#define TURNS "loop turns"

// Each level doubles the innermost body, or with a step triples it.
enum { MAX_SEPARATED_DEPTH = 4 };

// This one is still needed after the inner loops have run.
static const char *const lasts[MAX_SEPARATED_DEPTH] = {"loop last", "loop last 2", "loop last 3",
                                                       "loop last 4"};

// `repeats`: the statements are in a loop that is not at its last turn.
static Statements separate(Arena *arena, Statements statements, int depth, bool repeats);

static void note_matrix_work(void *found, Expression *expression) {
    *(bool *)found |= expression->kind == EXPRESSION_PRODUCT || expression->alias;
}

// If not, it may be a short loop of scalars, which would feel the few further instructions.
static bool has_matrix_work(Statements body) {
    bool found = false;
    walk_statements(&(Walker){NULL, note_matrix_work, &found}, body);
    return found;
}

static Statement *with_inner_loops_separated(Arena *arena, const Statement *statement, int depth,
                                             bool repeats) {
    Statement *copy = NEW(arena, Statement);
    *copy = *statement;
    copy->body = separate(arena, statement->body, depth, repeats);
    copy->otherwise = separate(arena, statement->otherwise, depth, repeats);
    return copy;
}

// Whether a break or continue belongs to the loop whose body this is.
static bool jumps(Statements body) {
    for (int i = 0; i < body.count; i++) {
        const Statement *statement = body.items[i];
        if (statement->kind == STATEMENT_BREAK || statement->kind == STATEMENT_CONTINUE ||
            (statement->kind == STATEMENT_IF &&
             (jumps(statement->body) || jumps(statement->otherwise)))) {
            return true;
        }
    }
    return false;
}

// [FIRST, STEP, TURNS] = the loop's range
static Statement *evaluate_range(Maker maker, const Statement *loop) {
    Expression *range = make_call(maker, "loop range");
    PUSH(maker.arena, range->operands, loop->from);
    PUSH(maker.arena, range->operands, loop->to);
    if (loop->step) {
        PUSH(maker.arena, range->operands, loop->step);
    }
    Statement *assignment = make_assignment(maker, FIRST, range);
    PUSH(maker.arena, assignment->targets, make_variable(maker, STEP));
    PUSH(maker.arena, assignment->targets, make_variable(maker, TURNS));
    return assignment;
}

// if (TURNS > left_out), the loop without its last `left_out` turns
static Statement *shortened(Maker maker, const Statement *loop, int left_out, int depth) {
    Expression *step = make_variable(maker, STEP);
    Statement *copy = with_inner_loops_separated(maker.arena, loop, depth + 1, true);
    copy->from = make_variable(maker, FIRST);
    copy->to = make_binary(maker, make_variable(maker, lasts[depth]), CELL_SUBTRACT,
                           make_binary(maker, step, CELL_MULTIPLY, make_int(maker, left_out)));
    copy->step = loop->step ? step : NULL;
    Statement *guard = make_if(maker, make_binary(maker, make_variable(maker, TURNS), CELL_GREATER,
                                                  make_int(maker, left_out)));
    PUSH(maker.arena, guard->body, copy);
    return guard;
}

static Statement *separated(Maker maker, const Statement *loop, int depth, bool repeats) {
    Arena *arena = maker.arena;
    Statement *guard = make_if(maker, make_variable(maker, TURNS));
    PUSH(arena, guard->body, shortened(maker, loop, 1, depth));
    PUSH(arena, guard->body,
         make_assignment(maker, loop->targets.items[0]->name, make_variable(maker, lasts[depth])));
    Statements last_turn = separate(arena, loop->body, depth + 1, repeats);
    for (int i = 0; i < last_turn.count; i++) {
        PUSH(arena, guard->body, last_turn.items[i]);
    }
    return guard;
}

static void add_loop(Arena *arena, Statements *out, const Statement *loop, int depth,
                     bool repeats) {
    Maker maker = {arena, loop->from->offset};
    Expression *step = make_variable(maker, STEP);
    Expression *further =
        make_binary(maker, make_variable(maker, TURNS), CELL_SUBTRACT, make_int(maker, 1));
    Expression *last = make_binary(maker, make_variable(maker, FIRST), CELL_ADD,
                                   make_binary(maker, further, CELL_MULTIPLY, step));
    PUSH(arena, *out, evaluate_range(maker, loop));
    PUSH(arena, *out, make_assignment(maker, lasts[depth], last));
    if (!loop->step) {
        PUSH(arena, *out, separated(maker, loop, depth, repeats));
        return;
    }
    // A fractional step is added up turn by turn, so its last value cannot be computed ahead.
    Statement *choice =
        make_if(maker, make_binary(maker, step, CELL_REMAINDER, make_int(maker, 1)));
    PUSH(arena, choice->body, shortened(maker, loop, 0, depth));
    PUSH(arena, choice->otherwise, separated(maker, loop, depth, repeats));
    PUSH(arena, *out, choice);
}

static Statements separate(Arena *arena, Statements statements, int depth, bool repeats) {
    Statements out = {0};
    for (int i = 0; i < statements.count; i++) {
        Statement *statement = statements.items[i];
        if (statement->kind == STATEMENT_ASSIGN || statement->is_parallel ||
            depth >= MAX_SEPARATED_DEPTH) {
            PUSH(arena, out, statement);
        } else if (statement->kind == STATEMENT_FOR && !jumps(statement->body) &&
                   (!repeats || has_matrix_work(statement->body))) {
            add_loop(arena, &out, statement, depth, repeats);
        } else {
            Statement *copy = with_inner_loops_separated(
                arena, statement, depth, repeats || statement->kind != STATEMENT_IF);
            PUSH(arena, out, copy);
        }
    }
    return out;
}

Statements separate_last_turns(Arena *arena, Statements statements) {
    return separate(arena, statements, 0, false);
}
