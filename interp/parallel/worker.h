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

// Makes registers for a worker: the constants, and references to the settled `inputs`. The caller
// frees *shared even after a failure.
Status share_registers(const Code *code, const Value *registers, Registers inputs, Value **shared,
                       Error *error);
void registers_free(const Code *code, Value *registers); // accepts NULL

// Starting workers, and moving their data to them, takes several microseconds.
enum { WORK_TO_SPREAD = 20000 };

// Of the work since `before`. Side by side, such operations would only take more memory.
static inline bool is_mostly_wide(const Context *context, const Context *before) {
    return 2 * (context->wide_work - before->wide_work) > context->work - before->work;
}

// Remembers, for a few plans, that workers would not have helped the last time.
bool vm_found_futile(const Vm *vm, const void *plan);
void vm_note_futility(Vm *vm, const void *plan, bool is_futile);

static inline bool vm_sees_each_instruction(const Vm *vm) {
    return vm->tracer || vm->watch;
}

// Whether the Vm may hand work to others at all.
bool vm_may_use_workers(const Vm *vm);

#endif
