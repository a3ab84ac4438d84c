// What a session's variables had reached when a statement failed. See lang/lasting.c.
#ifndef GRAM_INTERP_KEEPER_H
#define GRAM_INTERP_KEEPER_H

#include "interp/vm.h"

// The older ones stand in for a promise that cannot be kept.
enum { KEPT_AT_FAILURE, KEPT_LAST, KEPT_EARLIER, KEPT_VERSIONS };

// There is one for each result of the statement, and then one that only marks the end.
typedef struct Kept {
    Value versions[KEPT_VERSIONS];
    int64_t last_at, earlier_at; // in the context's work
    int64_t last_nanoseconds;
    bool is_edited; // holding it has forced a copy
    bool is_end;
} Kept;

Kept *kept_new(int count); // NULL if memory runs out
void kept_free(Kept *kept);
void kept_release(Kept *kept); // the versions of one result

// OP_KEEP. A value that is held must be copied before a part of it changes. So one that the loop
// changes in parts is held only as often as such a copy goes unnoticed.
void keep_operand(Vm *vm, const Instruction *instruction, const Value *registers);

void keep_note_edit(Vm *vm, const Matrix *target); // of an assignment or rbind

// If this is the code of a session's statement, takes what its registers still have.
void keep_registers(Vm *vm, const Code *code, Value *registers);

#endif
