// How the body of a loop uses each variable. What usage.c, subscripts.c and dependence.c share.
#ifndef GRAM_LANG_USAGE_H
#define GRAM_LANG_USAGE_H

#include "lang/dependence.h"

typedef struct Access {
    const Expression *index; // NULL for the whole variable
    uint32_t offset;
    bool writes;
    bool steers; // is in a condition or in the bounds of a loop
} Access;

typedef struct Usage {
    const char *name;
    ARRAY(Access) accesses; // other than by +=
    int whole_writes, part_writes, accumulations;
    int reductions; // the whole writes that are as in s = s + x, all by one function
    CellFunction reduction;
    bool is_read;
    bool is_measured; // its size is asked for
    uint32_t first_write;
    const Statement *definition; // the last assignment or inner loop that sets it whole
    bool is_defined;             // on every path through the body to this point
    const Expression *early_use; // sees a value from outside the iteration
} Usage;

typedef struct Analysis {
    Arena *arena;
    const Module *module;
    const Statement *loop;
    Map usages_by_name;
    ARRAY(Usage *) usages;
    ARRAY(Usage *) defined;
    bool is_steering;
    int inner_loops; // around the statement at hand
    Dependences found;
} Analysis;

// usage.c
void note_statements(Analysis *analysis, Statements statements);
Usage *usage_of(Analysis *analysis, const char *name);
bool calls(const Analysis *analysis, const Expression *expression, const char *builtin);
bool asks_size(const Analysis *analysis, const Expression *expression);

// subscripts.c
typedef enum Separation {
    MAY_MEET,
    SEEM_APART, // if the sizes and strides are positive and whole, which cannot be checked
    STAY_APART, // given what `found` assumes
} Separation;

// Of two indexes into one variable, in different iterations.
Separation separation(Analysis *analysis, const Expression *a, const Expression *b);
bool has_fixed_subscripts(Analysis *analysis, const Expression *index);

#endif
