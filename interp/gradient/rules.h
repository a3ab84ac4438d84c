// How each instruction is differentiated.
#ifndef GRAM_INTERP_GRADIENT_RULES_H
#define GRAM_INTERP_GRADIENT_RULES_H

#include "interp/gradient/tape.h"

// Every call has a rule, though it may only report that there is no derivative.
const Rule *rule_for(const Call *call);

extern const Rule cell_rule; // cell_rule.c: cell functions, and fused programs of them
extern const Rule einsum_rule;
extern const Rule library_rule; // library_rule.c: builtins whose derivatives are written in DML

void derivatives_free(struct Derivative *derivatives);

// Runs an instruction as run_detached does, and adds its result to an operand's gradient.
Status contribute(Tape *tape, const Link *operand, Instruction instruction, Value *arguments,
                  int count);

// `argument` may be NULL.
Status fail_without_derivative(Tape *tape, const Record *record, const char *argument);

#endif
