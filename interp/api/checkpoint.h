// Frees the tree and code of an input that has run, so that a session of any length stays small.
// The compiler's arena is rewound if the input left nothing there that a later one could use.
#ifndef GRAM_INTERP_API_CHECKPOINT_H
#define GRAM_INTERP_API_CHECKPOINT_H

#include "interp/api/interpreter.h"

typedef struct Checkpoint {
    Arena arena;
    Function *const *queue;
    int compiled_count;
    int64_t additions;
} Checkpoint;

Checkpoint checkpoint_take(const Gram *gram);

// After run_end. `input` is NULL if it could not be parsed.
void checkpoint_restore(Gram *gram, const Checkpoint *checkpoint, const Module *input);

#endif
