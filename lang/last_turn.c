#include "lang/last_turn.h"

#include "lang/tree.h"

// No script can spell these names. An inner loop may reuse them, as the outer one is done by then.
#define FIRST "loop first"
#define STEP "loop step"
#define TURNS "loop turns"
#define LAST "loop last"

// Each level adds a copy of the innermost body, and a step another.
enum { MAX_SEPARATED_DEPTH = 4 };

static Statements separate(Arena *arena, Statements statements, int depth);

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
static Statement *shortened(Maker maker, const Statement *loop, int left_out) {
    Expression *step = make_variable(maker, STEP);
    Statement *copy = NEW(maker.arena, Statement);
    *copy = *loop;
    copy->from = make_variable(maker, FIRST);
    copy->to = make_binary(maker, make_variable(maker, LAST), CELL_SUBTRACT,
                           make_binary(maker, step, CELL_MULTIPLY, make_int(maker, left_out)));
    copy->step = loop->step ? step : NULL;
    Statement *guard = make_if(maker, make_binary(maker, make_variable(maker, TURNS), CELL_GREATER,
                                                  make_int(maker, left_out)));
    PUSH(maker.arena, guard->body, copy);
    return guard;
}

static Statement *separated(Maker maker, const Statement *loop, int depth) {
    Arena *arena = maker.arena;
    Statement *guard = make_if(maker, make_variable(maker, TURNS));
    PUSH(arena, guard->body, shortened(maker, loop, 1));
    PUSH(arena, guard->body,
         make_assignment(maker, loop->targets.items[0]->name, make_variable(maker, LAST)));
    Statements last_turn = separate(arena, loop->body, depth + 1);
    for (int i = 0; i < last_turn.count; i++) {
        PUSH(arena, guard->body, last_turn.items[i]);
    }
    return guard;
}

static void add_loop(Arena *arena, Statements *out, const Statement *loop, int depth) {
    Maker maker = {arena, loop->from->offset};
    Expression *step = make_variable(maker, STEP);
    Expression *further =
        make_binary(maker, make_variable(maker, TURNS), CELL_SUBTRACT, make_int(maker, 1));
    Expression *last = make_binary(maker, make_variable(maker, FIRST), CELL_ADD,
                                   make_binary(maker, further, CELL_MULTIPLY, step));
    PUSH(arena, *out, evaluate_range(maker, loop));
    PUSH(arena, *out, make_assignment(maker, LAST, last));
    if (!loop->step) {
        PUSH(arena, *out, separated(maker, loop, depth));
        return;
    }
    // A fractional step is added up turn by turn, so its last value cannot be computed ahead.
    Statement *choice =
        make_if(maker, make_binary(maker, step, CELL_REMAINDER, make_int(maker, 1)));
    PUSH(arena, choice->body, shortened(maker, loop, 0));
    PUSH(arena, choice->otherwise, separated(maker, loop, depth));
    PUSH(arena, *out, choice);
}

static Statements separate(Arena *arena, Statements statements, int depth) {
    Statements out = {0};
    for (int i = 0; i < statements.count; i++) {
        Statement *statement = statements.items[i];
        if (statement->kind == STATEMENT_FOR && !statement->is_parallel &&
            depth < MAX_SEPARATED_DEPTH && !jumps(statement->body)) {
            add_loop(arena, &out, statement, depth);
        } else {
            PUSH(arena, out, statement);
        }
    }
    return out;
}

Statements separate_last_turns(Arena *arena, Statements statements) {
    return separate(arena, statements, 0);
}
