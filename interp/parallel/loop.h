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

// For a variable that is reduced: whether its value allows that, what a share of it starts from,
// and adding a share, which that takes over.
static inline bool is_reducible(Value value) {
    return value.type == TYPE_MATRIX || value.type == TYPE_INT || value.type == TYPE_DOUBLE;
}
Status start_partial(Vm *worker, CellFunction reduction, Value whole, Value *partial);
Status merge_partial(Vm *vm, const LoopPlan *plan, CellFunction reduction, Value *merged,
                     Value *partial);

// distributed/distribute.c: has each rank of a job `run` its share of the turns, or declines.
typedef Status LoopRunner(ActiveLoop *loop);
Status loop_distribute(ActiveLoop *loop, LoopRunner *run);

// fused_loop.c: does the work of the next `count` turns, a strip at a time, or declines. It sets
// neither the counter nor the variables that each turn sets afresh.
Status loop_run_fused(const ActiveLoop *loop, int64_t count);

#endif
