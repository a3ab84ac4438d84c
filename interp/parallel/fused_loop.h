// A loop over cells as one program over strips of turns. fused_trace.c makes it from the body's
// instructions and the values that the loop starts with, and fused_loop.c runs it.
#ifndef GRAM_INTERP_PARALLEL_FUSED_LOOP_H
#define GRAM_INTERP_PARALLEL_FUSED_LOOP_H

#include "interp/parallel/loop.h"

typedef enum TermKind {
    TERM_FIXED,   // `first` in every turn
    TERM_RAMP,    // the whole number first + slope * turn
    TERM_CARRIED, // what a reduced variable holds as the turn begins; at first, `first`
    TERM_LOAD,    // element first + slope * turn of `matrix`
    TERM_STORE,   // puts operands[0] there
    TERM_STEP,    // a cell function of earlier terms
    TERM_TOTAL,   // operands[0] of every turn, joined by a cell function
} TermKind;

typedef struct LoopTerm {
    TermKind kind;
    TypeSet types;
    CellStep step;
    int uses;
    Value first;
    int64_t slope;
    Matrix *matrix;
    double bound; // on its size, if it may be an int
} LoopTerm;

enum { MAX_TERMS_IN_LOOP = 64, NO_TERM = -1 };

// Below this, doubles add and multiply as ints do.
#define EXACT_INTS 0x1p53

// When all turns are over, a register or a cell gets `start` joined with the total `term`.
typedef struct LoopTotal {
    int term, start;
    Value *home; // NULL for the cell that `start` loads
} LoopTotal;

typedef struct FusedLoop {
    int64_t turns;
    int count, total_count;
    LoopTerm terms[MAX_TERMS_IN_LOOP];
    LoopTotal totals[MAX_TERMS_IN_LOOP];
} FusedLoop;

// Declines unless the next `turns` turns cannot fail, and strips of them give what they would.
Status trace_loop(const ActiveLoop *loop, int64_t turns, FusedLoop *fused);

// fused_totals.c, for that. Each declines if strips would give another result.
// Term `index` goes to `home`, or else to a cell, and must be a total that starts from `origin`.
Status fused_add_total(FusedLoop *fused, int index, const LoopTerm *origin, Value *home);
Status fused_check_stores(FusedLoop *fused);

#endif
