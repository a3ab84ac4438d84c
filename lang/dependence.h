// Whether the iterations of a loop are independent, judged from its tree.
#ifndef GRAM_LANG_DEPENDENCE_H
#define GRAM_LANG_DEPENDENCE_H

#include "lang/loop_plan.h"
#include "lang/name_set.h"
#include "lang/syntax.h"

typedef enum WriteKind {
    WRITE_LOCAL,       // first set in the body
    WRITE_WHOLE,       // an outer variable is replaced
    WRITE_ACCUMULATES, // only by +=
    WRITE_PARTS,       // only through subscripts
} WriteKind;

typedef struct LoopWrite {
    // What parfor's check makes of it.
    WriteKind kind;
    const char *conflict; // how iterations depend on each other through it, or NULL
    uint32_t offset;      // of the conflict, or else of the first write
    // The conflict is only with conditions or loop bounds. SystemDS does not check those, and its
    // library relies on that, so such a loop is accepted and has to run in order.
    bool is_tolerated;

    // What is proved of it.
    LoopVariable variable;
    const char *obstacle; // why it is ROLE_CARRIED
    bool may_fuse;        // the cells that it really touches may yet allow a fused loop
} LoopWrite;

typedef struct Dependences {
    ARRAY(LoopWrite) writes; // every variable that the body sets, but for the loop's own
    // The proofs hold if these are whole numbers from 1 up, and those have rows and columns.
    Names counts, sized;
    bool breaks;
} Dependences;

// `is_outer` says which variables are set before the loop.
Dependences analyze_loop(Arena *arena, const Module *module, const Statement *loop,
                         bool (*is_outer)(void *context, const char *name), void *context);

#endif
