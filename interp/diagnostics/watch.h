// --profile and --stop-on-nan. The VM shows a watch each instruction before it runs; without a
// watch it dispatches through another table, and pays nothing.
#ifndef GRAM_INTERP_DIAGNOSTICS_WATCH_H
#define GRAM_INTERP_DIAGNOSTICS_WATCH_H

#include "interp/vm.h"

typedef struct Watch {
    struct Profile *profile; // NULL unless it is wanted
    bool stops_on_nan;
    const Instruction *previous; // whose results are still to be seen, or NULL
    const Value *registers;      // where those are
    bool had_finite_operands;
} Watch;

Status watch_instruction(Vm *vm, const Code *code, const Instruction *next, Value *registers);

// profile.c: time and memory by source line. After running out of memory it counts nothing more.
typedef struct Profile Profile;

Profile *profile_new(void); // NULL if out of memory
void profile_free(Profile *profile);
// Whether `next` is on another line than the one that the clock is running for.
bool profile_leaves_line(Profile *profile, const Code *code, const Instruction *next);
void profile_enter_line(Profile *profile); // the line of that instruction
void profile_pause(Profile *profile);
void profile_add_result(Profile *profile, const Matrix *matrix);
// Moves the time of work that was put off to the lines that asked for it.
void profile_add_deferred(Profile *profile, const DeferredWork *work);
void profile_report(Profile *profile, Text *out); // and starts afresh

#endif
