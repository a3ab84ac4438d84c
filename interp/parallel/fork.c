// OP_FORK: decides how a loop's turns run. Every choice that can change rounding follows from
// counted work, never from a clock, so it is the same in each run and for any number of threads.
#include "include/gram.h"
#include "interp/convert.h"
#include "interp/parallel/loop.h"
#include "interp/parallel/worker.h"
#include "lib/base/hash.h"
#include "lib/base/integers.h"
#include "lib/base/threads.h"

#include <math.h>

enum {
    // With the root of work / this many chunks, their cost and the wait for the last are alike.
    WORK_OF_A_CHUNK = 400,
    MOST_CHUNKS = 1024,
    SAMPLE_GROWTH = 4,
};

Status loop_fail_in_turn(Vm *vm, const LoopPlan *plan, Value counter) {
    vm_fail_at(vm, plan->site, vm->error.message);
    if (plan->is_parfor) {
        text_format(&vm->report, "  in the parfor at %s:%d, where %s = %.15g\n",
                    plan->site.source->path, site_line(plan->site), plan->counter_name,
                    value_real(counter));
    }
    return STATUS_FAILED;
}

void loop_skip_turns(const ActiveLoop *loop, int64_t count) {
    Value *counter = loop_state(loop, LOOP_COUNTER);
    Value step = *loop_state(loop, LOOP_STEP);
    if (counter->type == TYPE_INT) { // it may wrap once the last turn is over
        counter->integer =
            (int64_t)((uint64_t)counter->integer + (uint64_t)count * (uint64_t)step.integer);
    } else {
        counter->real += (double)count * step.real;
    }
    loop_state(loop, LOOP_TURNS_LEFT)->integer -= count;
}

static Status interpret_turns(const ActiveLoop *loop, int64_t count) {
    Value *left = loop_state(loop, LOOP_TURNS_LEFT);
    int64_t afterwards = left->integer - count;
    left->integer = count;
    if (vm_run_part(loop->vm, loop->code, loop->registers, loop->plan->start, loop->plan->end) !=
        STATUS_OK) {
        return loop_fail_in_turn(loop->vm, loop->plan, *loop_state(loop, LOOP_COUNTER));
    }
    left->integer = afterwards + 1; // OP_LOOP leaves the counter at the last turn
    loop_skip_turns(loop, 1);
    return STATUS_OK;
}

static bool may_fuse(const ActiveLoop *loop, int64_t turns) {
    return loop->plan->may_fuse && turns >= FEWEST_FUSED_TURNS &&
           !vm_sees_each_instruction(loop->vm);
}

// Leaves one turn, which sets the variables as the whole loop would have.
static Status fuse_all_but_last(const ActiveLoop *loop, int64_t count) {
    TRY(may_fuse(loop, count) ? loop_run_fused(loop, count - 1) : STATUS_DECLINED);
    loop_skip_turns(loop, count - 1);
    return STATUS_OK;
}

Status loop_run_turns(const ActiveLoop *loop, int64_t count) {
    if (!loop->seed) {
        Status status = fuse_all_but_last(loop, count);
        return status == STATUS_FAILED ? status
                                       : interpret_turns(loop, status == STATUS_OK ? 1 : count);
    }
    for (int64_t turn = 0; turn < count; turn++) {
        const int64_t *counter = &loop_state(loop, LOOP_COUNTER)->integer;
        loop->vm->context.seed_state = hash_more(loop->seed, counter, sizeof *counter);
        TRY(interpret_turns(loop, 1));
    }
    return STATUS_OK;
}

static bool assumptions_hold(const Instruction *fork, Value *registers) {
    bool hold = true;
    for (int i = 0; i < fork->operand_count; i++) {
        Value value = registers[fork->operands[i].index];
        if (i < fork->detail.loop->assumed_counts) {
            double real = type_is_number(value.type) ? value_real(value) : 0;
            hold &= real >= 1 && real == floor(real);
        } else {
            hold &= (1 << value.type & MAY_BE_DATA) && shape_cells(value_shape(value)) > 0;
        }
        if (fork->operands[i].is_last) {
            value_release(value_take(&registers[fork->operands[i].index]));
        }
    }
    return hold;
}

// Cut into chunks, these round otherwise than in one run, so they are cut even for one thread.
static bool rounds_by_chunk(const LoopPlan *plan) {
    bool reduces = false;
    for (int i = 0; i < plan->variables.count; i++) {
        reduces |= plan->variables.items[i].role == ROLE_REDUCED;
    }
    return reduces || plan->may_fuse;
}

#define IN_ORDER(reason) "loop in order, as " reason

static Status decline(const ActiveLoop *loop, const char *why) {
    vm_explain_at(loop->vm, why, loop->plan->site);
    return STATUS_DECLINED;
}

static bool may_spread(const ActiveLoop *loop) {
    const LoopPlan *plan = loop->plan;
    // Under -seed a plain loop must draw what it would in order.
    bool draws_in_order = plan->effects.draws && !plan->is_parfor && loop->vm->options->has_seed;
    // A worker is out of step with the other ranks, so each of them would write, or read its clock.
    bool acts_on_world = plan->effects.other && loop->vm->context.ranks;
    const char *why = draws_in_order  ? IN_ORDER("it draws random numbers under -seed")
                      : acts_on_world ? IN_ORDER("it has effects that the ranks must have in step")
                      : loop_state(loop, LOOP_COUNTER)->type != TYPE_INT
                          ? IN_ORDER("its step is a fraction")
                      : !vm_may_use_workers(loop->vm)
                          ? IN_ORDER("a named device, a gradient or a watch needs that")
                          : NULL;
    if (why && !plan->obstacle) {
        decline(loop, why);
    }
    return !why && !plan->obstacle && (parallel_width() > 1 || rounds_by_chunk(plan));
}

static Status spread(const ActiveLoop *loop, int64_t chunks) {
    Status status = loop_spread(loop, chunks);
    return status != STATUS_DECLINED
               ? status
               : decline(loop, IN_ORDER("workers cannot share one of its values"));
}

static Status spread_if_worthwhile(const ActiveLoop *loop, double work_per_turn) {
    int64_t turns = loop_state(loop, LOOP_TURNS_LEFT)->integer;
    double work = work_per_turn * (double)turns;
    if (work < WORK_TO_SPREAD || turns < 2) {
        return decline(loop, IN_ORDER("it has too little work"));
    }
    return spread(loop, (int64_t)fmin(sqrt(work / WORK_OF_A_CHUNK), MOST_CHUNKS));
}

// Runs ever more turns in order, until they show that the rest is worth spreading.
static Status sample_then_spread(const ActiveLoop *loop) {
    const Context *context = &loop->vm->context;
    const Value *left = loop_state(loop, LOOP_TURNS_LEFT);
    Status status = STATUS_DECLINED;
    for (int64_t sample = 1; status == STATUS_DECLINED && left->integer > sample + 1;
         sample = min_int(sample * SAMPLE_GROWTH, INT32_MAX)) {
        Context before = *context;
        TRY(loop_run_turns(loop, sample));
        if (!is_mostly_wide(context, &before) || (loop->plan->is_parfor && !context->placer)) {
            status =
                spread_if_worthwhile(loop, (double)(context->work - before.work) / (double)sample);
        } else {
            status = decline(loop, IN_ORDER("its operations fill the cores"));
        }
    }
    return status;
}

static Status try_spreading(const ActiveLoop *loop) {
    const LoopPlan *plan = loop->plan;
    const Placer *placer = loop->vm->context.placer;
    int64_t turns = loop_state(loop, LOOP_TURNS_LEFT)->integer;
    if (plan->is_light) {
        double work = WORK_OF_AN_INSTRUCTION * (plan->end - plan->start + 1);
        return spread_if_worthwhile(loop, plan->may_fuse ? work / FUSED_SPEEDUP : work);
    }
    if (!plan->is_parfor || turns > MOST_CHUNKS || (placer && placer_has_device(placer)) ||
        vm_found_futile(loop->vm, plan)) {
        return sample_then_spread(loop);
    }
    return turns > 1 ? spread(loop, turns) : STATUS_DECLINED; // too few to spare a sample
}

// Runs all the turns, on workers if `spreads` and if that pays.
static Status run_whole_loop(ActiveLoop *loop, bool spreads) {
    Vm *vm = loop->vm;
    const LoopPlan *plan = loop->plan;
    if (plan->effects.draws) {
        loop->seed = (uint64_t)context_seed(&vm->context, -1) | 1;
    }
    Context before = vm->context;
    Status status = spreads ? try_spreading(loop) : STATUS_DECLINED;
    if (status == STATUS_DECLINED) {
        status = loop_run_turns(loop, loop_state(loop, LOOP_TURNS_LEFT)->integer);
    }
    vm->context.seed_state = before.seed_state;
    if (spreads && plan->is_parfor && !rounds_by_chunk(plan)) {
        vm_note_futility(vm, plan, vm->context.work - before.work < WORK_TO_SPREAD);
    }
    return status;
}

static Status run_share(ActiveLoop *loop) {
    return run_whole_loop(loop, may_spread(loop));
}

Status run_fork(Vm *vm, const Code *code, const Instruction *fork, Value *registers) {
    const LoopPlan *plan = fork->detail.loop;
    ActiveLoop loop = {vm, code, plan, registers, .seed = 0};
    const Value *left = loop_state(&loop, LOOP_TURNS_LEFT);
    vm->context.origin = fork;
    bool is_as_planned = assumptions_hold(fork, registers);
    if (!is_as_planned) {
        decline(&loop,
                IN_ORDER("a stride or size in its subscripts is not a whole number from 1 up"));
    }
    Status status = is_as_planned ? loop_distribute(&loop, run_share) : STATUS_DECLINED;
    if (status != STATUS_DECLINED) {
        return status;
    }
    bool spreads = is_as_planned && may_spread(&loop);
    if (plan->is_parfor || (spreads && plan->effects.draws)) {
        return run_whole_loop(&loop, spreads);
    }
    status = spreads ? try_spreading(&loop) : STATUS_DECLINED;
    if (status == STATUS_DECLINED && fuse_all_but_last(&loop, left->integer) == STATUS_FAILED) {
        return STATUS_FAILED;
    }
    return status;
}
