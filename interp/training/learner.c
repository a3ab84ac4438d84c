#include "interp/training/learner.h"

#include "interp/training/reports.h"

Status learner_open(Call *call, const TrainingPlan *plan, Learner *learner) {
    learner->plan = plan;
    TRY(callback_open(call, DUTY_UPDATE, plan->update, &learner->update));
    return callback_open(call, DUTY_AGGREGATE, plan->aggregate, &learner->aggregate);
}

void learner_close(Learner *learner) {
    invocation_free(&learner->update.invocation);
    invocation_free(&learner->aggregate.invocation);
}

Status learner_apply(Call *call, Learner *learner, Value gradients, Value *model) {
    Value offers[OFFER_COUNT] = {value_take(model), value_retain(learner->plan->hyperparams),
                                 gradients};
    return callback_run(call, &learner->aggregate, offers, model);
}

static Status find_gradients(Call *call, Learner *learner, const Examples *examples, Stretch batch,
                             Value model, Value *gradients) {
    Value data[DATA_COUNT];
    TRY(examples_take(call, examples, batch, data));
    Value offers[] = {value_retain(model), value_retain(learner->plan->hyperparams), data[0],
                      data[1]};
    return callback_run(call, &learner->update, offers, gradients);
}

// What a worker holds in the course of a round.
enum { TOTAL, GRADIENTS, MODEL, HELD_COUNT };

static Status take_batches(Call *call, Learner *learner, const Examples *examples, Stretch stretch,
                           Value held[HELD_COUNT], Value *report) {
    int64_t size = learner->plan->batch_size;
    bool reports_model = learner->plan->merge == MERGE_AVERAGE;
    for (int64_t done = 0; done < stretch.count; done += size) {
        Stretch batch = {stretch.first + done, min_int(size, stretch.count - done)};
        TRY(find_gradients(call, learner, examples, batch, held[MODEL], &held[GRADIENTS]));
        if (!reports_model && done == 0) {
            held[TOTAL] = value_retain(held[GRADIENTS]);
        } else if (!reports_model) {
            TRY(reports_add(call, &held[TOTAL], 2, 1));
        }
        if (reports_model || done + size < stretch.count) {
            TRY(learner_apply(call, learner, value_take(&held[GRADIENTS]), &held[MODEL]));
        }
    }
    *report = value_take(&held[reports_model ? MODEL : TOTAL]);
    return STATUS_OK;
}

Status learner_report(Call *call, Learner *learner, const Examples *examples, Stretch stretch,
                      Value model, Value *report) {
    Value held[HELD_COUNT] = {[MODEL] = value_retain(model)};
    Status status = take_batches(call, learner, examples, stretch, held, report);
    value_release_all(held, HELD_COUNT);
    Deferred *deferred = call->vm->context.deferred;
    if (status == STATUS_OK && deferred && deferred_finish(deferred, call->error) != STATUS_OK) {
        value_release(value_take(report)); // while its promises can be dropped
        return STATUS_FAILED;
    }
    return status;
}
