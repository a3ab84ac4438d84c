// A Vm that works for another, on any thread. It shares the compiler and nothing else that changes.
#ifndef GRAM_INTERP_PARALLEL_WORKER_H
#define GRAM_INTERP_PARALLEL_WORKER_H

#include "interp/vm.h"

typedef struct Worker {
    Vm vm;
    Vm *parent;
    struct Crew *crew;       // crew.c
    int64_t task;            // the one at hand
    struct Journal *journal; // results.c: where assignments to stand-ins go
} Worker;

// A worker uses the CPU only, and has its own queue of deferred work. NULL if out of memory.
Worker *worker_new(Vm *parent);

// On the parent's thread: adds the worker's work, statistics and explanations to the parent's. Its
// times are divided by `workers`, the number that ran at once.
void worker_close(Worker *worker, int workers);

// Makes a value fit to be read by workers, by keeping the promises in it. Declines if it is only on
// a device, or too large to compute on the chance that it is needed.
Status settle_value(Value *value, Error *error);

// A reference to a settled value, for a worker to use again and again.
Status share_value(Value value, Value *shared, Error *error);

// Registers for `code`, with the constants that `registers` has and all else unset. NULL if out of
// memory, which registers_free accepts.
Value *registers_new_like(const Code *code, const Value *registers);
void registers_free(const Code *code, Value *registers);

static inline bool vm_sees_each_instruction(const Vm *vm) {
    return vm->tracer || vm->watch;
}

// Whether the Vm may hand work to others at all.
bool vm_may_use_workers(const Vm *vm);

#endif
