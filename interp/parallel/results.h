// How workers write parts of a variable that they share: through a loan of its cells, or into a
// journal that is replayed in order.
#ifndef GRAM_INTERP_PARALLEL_RESULTS_H
#define GRAM_INTERP_PARALLEL_RESULTS_H

#include "interp/parallel/worker.h"

// Leaves a dense matrix on the host, and fit to be written in place; declines anything else.
Status own_cells(Value *value, Error *error);

// A matrix over the cells of one that own_cells has prepared, which must outlast it. Assignments
// to it never copy. It has its own reference counts.
Status lend_cells(Value owner, Value *loan, Error *error);

// Has only the size of `value`. Assignments to it go into the worker's journal.
Status new_stand_in(Value value, Value *stand_in, Error *error);
bool is_stand_in(Value value);

typedef struct JournalEntry {
    const Instruction *instruction;
    Value counter;
    Value arguments[INDEX_OPERANDS + 1];
} JournalEntry;

typedef struct Journal {
    const Value *counter; // the register that says which turn is at work
    JournalEntry *entries;
    int64_t count, capacity;
} Journal;

// Makes the entry's assignment, to `target` instead of the stand-in.
Status journal_replay(Vm *vm, JournalEntry *entry, Value *target);
void journal_free(Journal *journal);

// For run_assign. The second declines unless the target is a loan that would be copied.
Status assign_to_stand_in(Call *call);
Status assign_to_loan(Call *call, Operation *assign);

#endif
