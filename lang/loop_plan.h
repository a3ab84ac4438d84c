// What the compiler tells the VM about work that may be spread over threads.
#ifndef GRAM_LANG_LOOP_PLAN_H
#define GRAM_LANG_LOOP_PLAN_H

#include "lang/arena.h"
#include "lib/matrix/cell_functions.h"

// How the turns of a loop use a variable that they write.
typedef enum LoopRole {
    ROLE_PRIVATE,   // each sets it before reading it
    ROLE_REDUCED,   // they only add to it, or only take a minimum or a maximum with it
    ROLE_DIVIDED,   // each keeps to cells that no other writes
    ROLE_SCATTERED, // they write any cells, and read none
    ROLE_CARRIED,   // one may see what another wrote
} LoopRole;

typedef struct LoopVariable {
    const char *name;
    LoopRole role;
    CellFunction reduction;
    bool is_read; // some of its cells are
    int home;     // its register
} LoopVariable;

// Of some instructions and all that they call.
typedef struct Effects {
    bool prints;
    bool draws; // random numbers, perhaps
    // The names of builtins, or NULL.
    const char *other;       // has an effect that cannot be put back in order
    const char *on_terminal; // is one of those, and writes to the terminal
} Effects;

enum { MAX_FUSED_INSTRUCTIONS = 64, MAX_SECTIONS = 16 };

// With fewer turns than this, a light loop is through before anything else could be set up.
enum { FEWEST_FUSED_TURNS = 16 };

typedef ARRAY(int) Registers;

typedef struct LoopPlan {
    Site site;
    const char *counter_name;
    bool is_parfor;
    const char *obstacle; // why its turns must run in order, or NULL
    bool is_light;        // it has only scalar instructions, and no loop inside
    bool may_fuse;
    Effects effects;
    int turns_left; // the register that counts them
    int start, end; // the addresses of the body and of its OP_LOOP
    // OP_FORK's first operands must be whole numbers from 1 up, and the rest must have cells.
    int assumed_counts;
    ARRAY(LoopVariable) variables; // those that outlast the loop
    Registers inputs;              // the registers that it only reads
} LoopPlan;

// A call, and the instructions from `start` on that lead up to it.
typedef struct Section {
    int start, end;
    Registers inputs, changed;
} Section;

// Consecutive sections, of which none reads a register that an earlier one changes.
typedef struct CallGroup {
    ARRAY(Section) sections;
    int end; // of the last
    Effects effects;
} CallGroup;

#endif
