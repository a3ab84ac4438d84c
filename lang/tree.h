// Walking over trees, and making them without a parser.
#ifndef GRAM_LANG_TREE_H
#define GRAM_LANG_TREE_H

#include "lang/syntax.h"

// Sees each node before its parts. Either function may be NULL.
typedef struct Walker {
    void (*statement)(void *context, Statement *statement);
    void (*expression)(void *context, Expression *expression);
    void *context;
} Walker;

void walk_expression(const Walker *walker, Expression *expression); // accepts NULL
void walk_statements(const Walker *walker, Statements statements);
void walk_module(const Walker *walker, const Module *module); // its own statements and functions

// What is made has its place at `offset`.
typedef struct Maker {
    Arena *arena;
    uint32_t offset;
} Maker;

Expression *make_int(Maker maker, int64_t integer);
Expression *make_variable(Maker maker, const char *name);
Expression *make_binary(Maker maker, Expression *left, CellFunction function, Expression *right);
Expression *make_call(Maker maker, const char *name);        // with no arguments yet
Expression *make_named_call(Arena *arena, const char *name); // "f" or "alias::f"; it is copied
Statement *make_assignment(Maker maker, const char *name, Expression *value); // NULL: no target
Statement *make_if(Maker maker, Expression *condition);

#endif
