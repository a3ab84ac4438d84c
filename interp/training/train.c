// Training goes in rounds. In each, every worker that has batches left starts from the same model
// and makes a report, and then the reports are merged in the workers' order. So the result does not
// depend on which thread ran a worker, or when.
#include "interp/parallel/crew.h"
#include "interp/training/callback.h"
#include "interp/training/reports.h"
#include "interp/training/shard.h"
#include "lib/base/hash.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"

typedef struct Learner {
    Callback update, aggregate;
} Learner;

typedef struct Training {
    Call *call;
    const TrainingPlan *plan;
    Value *model;
    Callback aggregate, validate;
    int64_t count; // of workers; each has one of the next three
    Learner *learners;
    Shard *shards;
    Value *reports;
    int64_t start, end; // the round's part of each shard
    uint64_t seed;      // the round's
    bool is_light;      // the last round was not worth spreading
} Training;

// Takes over the gradients.
static Status apply_gradients(Call *call, const TrainingPlan *plan, Callback *aggregate,
                              Value gradients, Value *model) {
    Value offers[OFFER_COUNT] = {value_take(model), value_retain(plan->hyperparams), gradients};
    return callback_run(call, aggregate, offers, model);
}

static Status find_gradients(Call *call, const Training *training, int64_t worker, int64_t start,
                             Value model, Value *gradients) {
    const TrainingPlan *plan = training->plan;
    const Shard *shard = &training->shards[worker];
    Value features = {0};
    Value labels = {0};
    if (shard_take(call, shard, plan->features, start, plan->batch_size, &features) != STATUS_OK ||
        shard_take(call, shard, plan->labels, start, plan->batch_size, &labels) != STATUS_OK) {
        value_release(features);
        value_release(labels);
        return STATUS_FAILED;
    }
    Value offers[] = {value_retain(model), value_retain(plan->hyperparams), features, labels};
    return callback_run(call, &training->learners[worker].update, offers, gradients);
}

// What a worker holds in the course of a round.
enum { TOTAL, GRADIENTS, MODEL, HELD_COUNT };

static Status take_batches(Call *call, const Training *training, int64_t worker, Value *held) {
    const TrainingPlan *plan = training->plan;
    bool reports_model = plan->merge == MERGE_AVERAGE;
    int64_t end = min_int(training->end, training->shards[worker].count);
    for (int64_t start = training->start; start < end; start += plan->batch_size) {
        TRY(find_gradients(call, training, worker, start, held[MODEL], &held[GRADIENTS]));
        if (!reports_model && start == training->start) {
            held[TOTAL] = value_retain(held[GRADIENTS]);
        } else if (!reports_model) {
            TRY(reports_add(call, held, 2, 1));
        }
        if (reports_model || start + plan->batch_size < end) {
            TRY(apply_gradients(call, plan, &training->learners[worker].aggregate,
                                value_take(&held[GRADIENTS]), &held[MODEL]));
        }
    }
    training->reports[worker] = value_take(&held[reports_model ? MODEL : TOTAL]);
    return STATUS_OK;
}

static Status make_report(void *context, int64_t worker, Vm *vm, int seat) {
    (void)seat;
    const Training *training = context;
    Call call = {vm, training->call->instruction, .error = &vm->error};
    uint64_t seed_state = vm->context.seed_state;
    vm->context.seed_state = hash_more(training->seed, &worker, sizeof worker);
    vm->context.origin = call.instruction;
    Value held[HELD_COUNT] = {[MODEL] = value_retain(*training->model)};
    Status status = take_batches(&call, training, worker, held);
    for (int i = 0; i < HELD_COUNT; i++) {
        value_release(held[i]);
    }
    vm->context.seed_state = seed_state;
    TRY(status);
    if (vm->context.deferred && deferred_finish(vm->context.deferred, call.error) != STATUS_OK) {
        value_release(value_take(&training->reports[worker])); // while its promises can be dropped
        return STATUS_FAILED;
    }
    return STATUS_OK;
}

// Declines where workers could not use the device, or would cost more than they gain.
static Status report_side_by_side(Training *training, int64_t active) {
    Vm *vm = training->call->vm;
    const TrainingPlan *plan = training->plan;
    const Placer *placer = vm->context.placer;
    if (active < 2 || training->is_light || !vm_may_use_workers(vm) ||
        (placer && placer_has_device(placer))) {
        return STATUS_DECLINED;
    }
    Value inputs[] = {*training->model, plan->hyperparams};
    for (int i = 0; i < COUNT_OF(inputs); i++) {
        TRY(settle_value(&inputs[i], &vm->error));
    }
    TRY(matrix_to_host(plan->features, &vm->error));
    TRY(matrix_to_host(plan->labels, &vm->error));
    vm_explain_at(vm, "parallel workers", training->call->instruction->site);
    return crew_run(vm, &(Job){active, false, make_report, NULL, training});
}

static Status collect_reports(Training *training, int64_t active) {
    Vm *vm = training->call->vm;
    int64_t work = vm->context.work;
    training->seed = (uint64_t)context_seed(&vm->context, -1);
    Status status = report_side_by_side(training, active);
    if (status == STATUS_DECLINED) {
        for (int64_t worker = 0; worker < active; worker++) {
            TRY(make_report(training, worker, vm, 0));
        }
        status = STATUS_OK;
    }
    training->is_light = vm->context.work - work < WORK_TO_SPREAD;
    vm->context.origin = training->call->instruction;
    return status;
}

static Status merge_reports(Training *training, int64_t active) {
    Call *call = training->call;
    const TrainingPlan *plan = training->plan;
    Value *reports = training->reports;
    if (plan->merge != MERGE_IN_TURN) {
        TRY(reports_add(call, reports, active, plan->merge == MERGE_AVERAGE ? (double)active : 1));
        while (active > 1) {
            value_release(value_take(&reports[--active]));
        }
    }
    if (plan->merge == MERGE_AVERAGE) {
        value_put(training->model, value_take(reports));
        return STATUS_OK;
    }
    for (int64_t i = 0; i < active; i++) {
        TRY(apply_gradients(call, plan, &training->aggregate, value_take(&reports[i]),
                            training->model));
    }
    return STATUS_OK;
}

// As in SystemDS, the loss and the accuracy go nowhere: the function prints what it wants seen.
static Status validate(Training *training) {
    const TrainingPlan *plan = training->plan;
    Value offers[] = {value_retain(*training->model), value_retain(plan->hyperparams),
                      value_retain(plan->validation_features),
                      value_retain(plan->validation_labels)};
    Value loss = {0};
    Status status = callback_run(training->call, &training->validate, offers, &loss);
    value_release(loss);
    return status;
}

static Status run_epoch(Training *training) {
    const TrainingPlan *plan = training->plan;
    int64_t rows = shard_size(plan, 0);
    int64_t active = training->count;
    for (training->start = 0; training->start < rows; training->start = training->end) {
        training->end = training->start + plan->round_batches * plan->batch_size;
        while (shard_size(plan, active - 1) <= training->start) {
            active--;
        }
        TRY(collect_reports(training, active));
        TRY(merge_reports(training, active));
        if (plan->validate.type != TYPE_NONE && (plan->validates_rounds || training->end >= rows)) {
            TRY(validate(training));
        }
    }
    return STATUS_OK;
}

static Status prepare_and_run(Training *training) {
    Call *call = training->call;
    const TrainingPlan *plan = training->plan;
    for (Learner *learner = training->learners; learner < training->learners + training->count;
         learner++) {
        TRY(callback_open(call, DUTY_UPDATE, plan->update, &learner->update));
        TRY(callback_open(call, DUTY_AGGREGATE, plan->aggregate, &learner->aggregate));
    }
    TRY(callback_open(call, DUTY_AGGREGATE, plan->aggregate, &training->aggregate));
    if (plan->validate.type != TYPE_NONE) {
        TRY(callback_open(call, DUTY_VALIDATE, plan->validate, &training->validate));
    }
    TRY(shards_deal(call, plan, 0, training->count, training->shards));
    for (int64_t epoch = 0; epoch < plan->epochs; epoch++) {
        TRY(run_epoch(training));
    }
    return STATUS_OK;
}

Status train(Call *call, const TrainingPlan *plan, Value *model) {
    int64_t count = plan->workers;
    Training training = {call,
                         plan,
                         model,
                         .count = count,
                         memory_allocate_zeroed(count, sizeof(Learner)),
                         memory_allocate_zeroed(count, sizeof(Shard)),
                         memory_allocate_zeroed(count, sizeof(Value))};
    bool has_memory = training.learners && training.shards && training.reports;
    Status status = has_memory ? prepare_and_run(&training) : FAIL_MEMORY(call->error);
    for (int64_t i = 0; has_memory && i < count; i++) {
        invocation_free(&training.learners[i].update.invocation);
        invocation_free(&training.learners[i].aggregate.invocation);
        memory_free(training.shards[i].rows);
        value_release(training.reports[i]);
    }
    invocation_free(&training.aggregate.invocation);
    invocation_free(&training.validate.invocation);
    memory_free(training.learners);
    memory_free(training.shards);
    memory_free(training.reports);
    return status;
}
