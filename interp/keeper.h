// What a session's variables had reached when a statement failed. See lang/lasting.c.
#ifndef GRAM_INTERP_KEEPER_H
#define GRAM_INTERP_KEEPER_H

#include "interp/interpreter.h"

// The older ones stand in for a promise that cannot be kept.
enum { KEPT_AT_FAILURE, KEPT_LAST, KEPT_EARLIER, KEPT_VERSIONS };

// There is one for each result of the statement, and it starts zeroed.
typedef struct Kept {
    Value versions[KEPT_VERSIONS];
    int64_t seen_at, last_at, earlier_at; // in the context's work
} Kept;

// OP_KEEP. Holding a value prevents an update in place, so it is not held where the copy would cost
// much more than the turn does.
void keep_operand(Vm *vm, const Instruction *instruction, const Value *registers);

// If this is the code of a session's statement, takes what its registers still have.
void keep_registers(Vm *vm, const Code *code, Value *registers);

// Sets each variable that a failed statement assigns to the newest value that can be completed. The
// statement may not have got as far as taking its arguments, or as far as giving results.
void rescue_variables(Gram *gram, const Function *statement, Value *arguments, Value *results);

void kept_free(Kept *kept, int count);

#endif
