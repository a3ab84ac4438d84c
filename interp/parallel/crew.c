#include "interp/parallel/crew.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/base/threads.h"

#include <pthread.h>
#include <stdalign.h>
#include <string.h>

// With fewer tasks than this for each thread, the wait for the last is worth filling.
enum { FEW_TASKS = 8 };

typedef struct Outcome {
    Text printed;
    bool is_done;
} Outcome;

typedef struct Crew {
    Vm *vm;
    const Job *job;
    Worker **workers;
    Outcome *outcomes;
    atomic_int_fast64_t failed; // the first task that has, or `count`

    alignas(64) atomic_int_fast64_t next; // to hand out, if streamed
    atomic_int_fast64_t merged;           // how many
    pthread_mutex_t lock;                 // for merging, and for the failure
    Error error;
    Text report;
    int reported_calls;
} Crew;

int crew_seats(int64_t task_count) {
    return (int)min_int(task_count, parallel_width());
}

bool crew_has_cancelled(const Worker *worker) {
    while (worker && !(worker->crew && worker->crew->failed < worker->task)) {
        worker = worker->parent->worker;
    }
    return worker != NULL;
}

static Status pass_on(Crew *crew, Text *printed, Error *error) {
    Status status = printed->length ? vm_print(crew->vm, printed, error) : STATUS_OK;
    text_free(printed);
    return status;
}

// The task whose turn it is need not hold its lines back.
Status crew_print(Worker *worker, const Text *text, Error *error) {
    Crew *crew = worker->crew;
    Text *printed = &crew->outcomes[worker->task].printed;
    text_add_bytes(printed, text->chars, text->length);
    if (printed->failed) {
        return FAIL_MEMORY(error);
    }
    return crew->merged == worker->task ? pass_on(crew, printed, error) : STATUS_OK;
}

// Takes the failure from `vm`, and keeps it unless an earlier task has failed. Needs the lock.
static void note_failure(Crew *crew, int64_t task, Vm *vm) {
    if (task <= crew->failed) {
        crew->failed = task;
        text_free(&crew->report);
        crew->report = vm->report;
        crew->reported_calls = vm->reported_calls;
        crew->error = vm->error;
        vm->report = (Text){0};
    }
    text_free(&vm->report);
    vm->reported_calls = 0;
}

// Needs the lock.
static void merge_finished(Crew *crew, Vm *vm) {
    const Job *job = crew->job;
    for (int64_t task = crew->merged;
         task < job->count && task <= crew->failed && crew->outcomes[task].is_done; task++) {
        if (pass_on(crew, &crew->outcomes[task].printed, &vm->error) != STATUS_OK ||
            (job->merge && job->merge(job->context, task, vm) != STATUS_OK)) {
            note_failure(crew, task, vm);
        }
        crew->outcomes[task].is_done = false;
        crew->merged = task + (task < crew->failed);
    }
}

static void run_task(Crew *crew, int64_t task, int seat) {
    const Job *job = crew->job;
    Worker *worker = crew->workers[seat];
    worker->task = task;
    memset(worker->vm.futile, 0, sizeof worker->vm.futile); // or scheduling would sway decisions
    Status status = job->run(job->context, task, &worker->vm, seat);
    if (status == STATUS_OK && !job->is_streamed) {
        crew->outcomes[task].is_done = true;
        return;
    }
    pthread_mutex_lock(&crew->lock);
    crew->outcomes[task].is_done = true;
    if (status != STATUS_OK) {
        note_failure(crew, task, &worker->vm);
    }
    if (job->is_streamed) {
        merge_finished(crew, &worker->vm);
    }
    pthread_mutex_unlock(&crew->lock);
}

static void run_given_task(void *context, int64_t task, int seat) {
    Crew *crew = context;
    if (task < crew->failed) {
        run_task(crew, task, seat);
    }
}

static void run_next_tasks(void *context, int64_t index, int seat) {
    (void)index;
    Crew *crew = context;
    for (int64_t task = crew->next++; task < crew->failed; task = crew->next++) {
        run_task(crew, task, seat);
    }
}

static Status run_all_tasks(Crew *crew, int seats) {
    Vm *vm = crew->vm;
    const Job *job = crew->job;
    for (int seat = 0; seat < seats; seat++) {
        if (!(crew->workers[seat] = worker_new(vm))) {
            return FAIL_MEMORY(&vm->error);
        }
        crew->workers[seat]->crew = crew;
    }
    if (job->is_streamed) {
        (job->count < (int64_t)FEW_TASKS * parallel_width() ? parallel_teams : parallel_for)(
            seats, run_next_tasks, crew);
    } else {
        parallel_for(job->count, run_given_task, crew);
        merge_finished(crew, vm);
    }
    if (crew->failed == job->count) {
        return STATUS_OK;
    }
    if (crew->report.failed) { // the caller's report has room, and will name the loop
        text_free(&crew->report);
        return FAIL_MEMORY(&vm->error);
    }
    text_free(&vm->report);
    vm->report = crew->report;
    vm->reported_calls = crew->reported_calls;
    vm->error = crew->error;
    return STATUS_FAILED;
}

Status crew_run(Vm *vm, const Job *job) {
    int seats = crew_seats(job->count);
    Crew crew = {vm,
                 job,
                 memory_allocate_zeroed(seats, sizeof(Worker *)),
                 memory_allocate_zeroed(job->count, sizeof(Outcome)),
                 job->count,
                 .lock = PTHREAD_MUTEX_INITIALIZER};
    Status status =
        crew.workers && crew.outcomes ? run_all_tasks(&crew, seats) : FAIL_MEMORY(&vm->error);
    for (int seat = 0; crew.workers && seat < seats && crew.workers[seat]; seat++) {
        worker_close(crew.workers[seat], seats);
    }
    for (int64_t task = crew.merged; crew.outcomes && task < job->count; task++) {
        text_free(&crew.outcomes[task].printed);
    }
    memory_free(crew.workers);
    memory_free(crew.outcomes);
    return status;
}
