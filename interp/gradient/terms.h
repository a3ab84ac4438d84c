// Expressions of cell functions and aggregates, of any size, over values that are at hand. Nothing
// is computed until the end, and then in as few fused programs as their limits allow.
#ifndef GRAM_INTERP_GRADIENT_TERMS_H
#define GRAM_INTERP_GRADIENT_TERMS_H

#include "interp/vm.h"

// Enough for the backward pass of the largest program: no value of it needs 32 terms.
enum { MAX_TERMS = 32 * MAX_CELL_VALUES, NO_TERM = -1 };

typedef struct Term {
    Value value; // nothing until it is computed
    Shape shape;
    bool is_scalar;
    bool is_stored; // computed once, before what reads it
    bool is_wanted, is_needed;
    uint8_t function;          // CellFunction, unless it aggregates
    uint8_t aggregate, margin; // of its one operand
    uint8_t number;            // in the program being built
    int arity, operands[3];
    int visit;
} Term;

// A term is named by its position, and follows its operands.
typedef struct Terms {
    Vm *vm;
    int count, visit;
    Term items[MAX_TERMS];
} Terms;

// Takes over the value. With nothing in its place, the term may be used only for its shape.
int term_of(Terms *terms, Value value, Shape shape);
int term_number(Terms *terms, double number);

// Operands stretch to a common shape; those beyond the arity are ignored.
int term_apply(Terms *terms, CellFunction function, int x, int y, int z);
int term_aggregate(Terms *terms, Aggregate aggregate, Margin margin, int x);

// Gives a value to each term that `is_wanted`.
Status terms_compute(Terms *terms);
void terms_clear(Terms *terms);

#endif
