// A for or parfor loop at work. What the files that spread and fuse its turns share.
#ifndef GRAM_INTERP_PARALLEL_LOOP_H
#define GRAM_INTERP_PARALLEL_LOOP_H

#include "interp/vm.h"

typedef struct ActiveLoop {
    Vm *vm;
    const Code *code;
    const LoopPlan *plan;
    Value *registers;
    // If it draws random numbers, each turn has a stream that follows from this and its counter.
    uint64_t seed;
} ActiveLoop;

enum { LOOP_COUNTER, LOOP_STEP, LOOP_TURNS_LEFT };

enum { FUSED_SPEEDUP = 16 }; // roughly, over the VM

static inline Value *loop_state(const ActiveLoop *loop, int which) {
    return &loop->registers[loop->code->instructions.items[loop->plan->end].near[which].index];
}

// fork.c: runs the next `count` turns on the loop's own Vm and registers.
Status loop_run_turns(const ActiveLoop *loop, int64_t count);
void loop_skip_turns(const ActiveLoop *loop, int64_t count);
// Adds to the report of a failure which iteration of a parfor it was.
Status loop_fail_in_turn(Vm *vm, const LoopPlan *plan, Value counter);

// spread.c: runs all the turns that are left on workers, as at most `chunks` runs of turns, or
// declines. The result depends on `chunks`, and not on the workers.
Status loop_spread(const ActiveLoop *loop, int64_t chunks);

// fused_loop.c: does the work of the next `count` turns, a strip at a time, or declines. It sets
// neither the counter nor the variables that each turn sets afresh.
Status loop_run_fused(const ActiveLoop *loop, int64_t count);

#endif
