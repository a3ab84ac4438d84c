// What a call of paramserv asks for, checked.
#ifndef GRAM_INTERP_TRAINING_PLAN_H
#define GRAM_INTERP_TRAINING_PLAN_H

#include "interp/vm.h"
#include "lib/dist/compression.h"

typedef enum Scheme {
    SCHEME_CONTIGUOUS,
    SCHEME_ROUND_ROBIN,
    SCHEME_RANDOM,
    SCHEME_OVERLAP, // every worker has all rows, in an order of its own
} Scheme;

// What the end of a round does with the workers' reports.
typedef enum Merge {
    MERGE_SUM,     // one update, by the sum of their gradients
    MERGE_IN_TURN, // an update for each worker's gradients
    MERGE_AVERAGE, // the mean of their models
} Merge;

// It borrows its values from the call.
typedef struct TrainingPlan {
    Value update, aggregate, validate; // names of functions; the last may be unset
    Value hyperparams, validation_features, validation_labels;
    Matrix *features, *labels;
    Scheme scheme;
    Merge merge;
    Compression compression; // loses nothing unless the merge is a sum
    int64_t workers, epochs, batch_size, seed;
    int64_t round_batches; // how many a worker takes between two merges, at most
    bool validates_rounds; // and not only epochs
} TrainingPlan;

// Replaces *model, which is a list, by the trained one.
Status train(Call *call, const TrainingPlan *plan, Value *model);

#endif
