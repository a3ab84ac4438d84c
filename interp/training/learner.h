// What one worker does in one round.
#ifndef GRAM_INTERP_TRAINING_LEARNER_H
#define GRAM_INTERP_TRAINING_LEARNER_H

#include "interp/training/callback.h"
#include "interp/training/examples.h"

// For one thread at a time. A zeroed one is empty.
typedef struct Learner {
    const TrainingPlan *plan;
    Callback update, aggregate;
} Learner;

Status learner_open(Call *call, const TrainingPlan *plan, Learner *learner);
void learner_close(Learner *learner);

// Takes over the gradients, and replaces *model by what `agg` makes of the two.
Status learner_apply(Call *call, Learner *learner, Value gradients, Value *model);

// Trains a copy of the model on a stretch of the examples, batch by batch. Reports that copy if
// models are averaged, and otherwise the sum of the gradients. The report holds no promises.
Status learner_report(Call *call, Learner *learner, const Examples *examples, Stretch stretch,
                      Value model, Value *report);

#endif
