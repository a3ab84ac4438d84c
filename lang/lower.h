// From the tree to the graph. What the files lower*.c share.
#ifndef GRAM_LANG_LOWER_H
#define GRAM_LANG_LOWER_H

#include "lang/graph.h"

typedef struct Loop {
    Block *again, *done;
    int first_block;
    Block *before;
    bool is_parallel;
} Loop;

// One function's variables. An inlined call gets a scope of its own.
typedef struct Scope {
    const Function *function;
    const struct Scope *caller;
    const InlinedCall *inlined;
    Block *entry;
    Map variables_by_name;
    ARRAY(Variable *) variables;
    const Loop *loop;
    bool may_drop_results; // the caller need not use all that this computes
} Scope;

// A call to a function that can apply by cell.
typedef struct CellCall {
    const Expression *expression;
    Function *function;
    Node **casts; // for each parameter, of its argument to its type
    int result_count;
} CellCall;

typedef ARRAY(CellCall) CellCalls;

// While a function's body is being applied by cell.
typedef struct ByCell {
    Node *some_matrix; // one of the arguments
    int spanned;       // the block's nodes before this one have their `spans`
} ByCell;

// Two alternatives that give the same results.
typedef struct Choice {
    Block *second, *done;
    Variable **merged;
    int count;
} Choice;

typedef struct Lowering {
    Compiler *compiler;
    Arena *arena;
    Graph *graph;
    Block *block;
    Scope *scope;
    const Module *module; // the scope's, except in the default of a function from another file
    int inlined_tokens;
    int default_depth;
    int reads_by_defaults; // of the caller's variables, which no tree shows
    bool is_trial;
    CellCalls cell_calls; // the trial collects them in order, and the real pass takes them
    bool is_in_cell_function;
    ByCell *by_cell;
} Lowering;

#define LOWERING_FAIL(lowering, offset, ...) \
    FAIL_AT(&(lowering)->compiler->failure, lowering_site(lowering, offset), __VA_ARGS__)

// lower.c: building blocks and nodes.
Site lowering_site(const Lowering *lowering, uint32_t offset);
Node *add_node(Lowering *lowering, int opcode, uint32_t offset, int count, Node *const *operands);
Node *add_constant(Lowering *lowering, Scalar constant);
Node *add_cast(Lowering *lowering, Node *value, Type type, uint32_t offset, const char *role,
               const char *name, const char *owner);
Node *add_internal_call(Lowering *lowering, const char *builtin, uint32_t offset, int count,
                        Node *const *operands);
Node *add_result(Lowering *lowering, Node *producer, TypeSet types);
Block *new_block(Lowering *lowering);
void start_block(Lowering *lowering, Block *block);
void end_block(Lowering *lowering, int opcode, uint32_t offset, int count, Node *const *operands,
               Block *next, Block *other);
void jump_to(Lowering *lowering, Block *next);
// The first alternative follows, and runs if `test` holds. Ending the second gives the results.
Choice begin_choice(Lowering *lowering, Node *test, uint32_t offset, int result_count);
void end_alternative(Lowering *lowering, Choice *choice, Node **results);

// lower.c: variables.
Variable *new_variable(Lowering *lowering, const char *name);
Variable *named_variable(Lowering *lowering, const char *name);
Node *variable_value(Lowering *lowering, Variable *variable); // which may be unset
Node *read_variable(Lowering *lowering, const Expression *expression);
void assign_variable(Lowering *lowering, Variable *variable, Node *value);
void enter_scope(Lowering *lowering, Scope *scope);
Node *scope_result(Lowering *lowering, const Parameter *result);
void leave_scope(Lowering *lowering);

// lower_expression.c
Node *lower_expression(Lowering *lowering, const Expression *expression);
const char *command_line_value(const Lowering *lowering, const char *name); // NULL if unset
void lower_subscripts(Lowering *lowering, const Expression *index, Node *operands[INDEX_OPERANDS]);

// lower_call.c: gives the first `count` results.
void lower_call(Lowering *lowering, const Expression *call, int count, Node **results);
// The same, given an argument of the right type for each parameter.
void add_call(Lowering *lowering, const Expression *call, Function *function, Node **arguments,
              int count, Node **results);

// lower_cells.c
bool lower_cell_call(Lowering *lowering, const CellCall *call, Node **results); // or declines
void lower_if_by_cell(Lowering *lowering, const Statement *statement);
Node *convert_cells(Lowering *lowering, Node *value, Type type, uint32_t offset);

// lower_fork.c
Fork *add_fork(Lowering *lowering, const Statement *loop);
void lower_fork(Lowering *lowering, Fork *fork, Block *body, Block *done); // ends the block
// A parfor's script sees only what it would if the turns ran at once, on variables of their own.
// The first gives the values of what it writes, for the second.
Node **check_parfor(Lowering *lowering, const Statement *loop, const Fork *fork);
void leave_parfor(Lowering *lowering, const Statement *loop, const Fork *fork, Node **before);

// lower_statement.c
void lower_statements(Lowering *lowering, Statements statements);

#endif
