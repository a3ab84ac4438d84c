// Runs numbered tasks on workers so that they seem to have run in order: what they print comes out
// in order, and the failure is that of the first that fails, after which nothing more is printed.
#ifndef GRAM_INTERP_PARALLEL_CREW_H
#define GRAM_INTERP_PARALLEL_CREW_H

#include "interp/parallel/worker.h"

typedef struct Job {
    int64_t count;
    // Tasks are handed out in order and merged as soon as may be. Otherwise each thread starts on
    // the same share as last time, whose data it has in cache, and all are merged at the end.
    bool is_streamed;
    // `seat` is below crew_seats(count), and belongs to the worker. No promise may outlast a task.
    Status (*run)(void *context, int64_t task, Vm *worker, int seat);
    // One at a time and in order, on any Vm, up to and including a task that failed. May be NULL.
    Status (*merge)(void *context, int64_t task, Vm *vm);
    void *context;
} Job;

int crew_seats(int64_t task_count);
Status crew_run(Vm *vm, const Job *job);

// For a worker's vm_print and vm_poll.
Status crew_print(Worker *worker, const Text *text, Error *error);
bool crew_has_cancelled(const Worker *worker);

#endif
