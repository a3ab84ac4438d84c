// The examples that each worker trains on. The scheme deals the rows into one sequence, of which
// each worker has a stretch: its shard.
#ifndef GRAM_INTERP_TRAINING_EXAMPLES_H
#define GRAM_INTERP_TRAINING_EXAMPLES_H

#include "interp/training/plan.h"

enum { DATA_COUNT = 2 }; // the features, then the labels

// The part of the sequence that this process needs. A zeroed one is empty.
typedef struct Examples {
    Matrix *data[DATA_COUNT];
    int32_t *rows;   // of `data`, in sequence; NULL if they stand in sequence
    int64_t skipped; // how much of the sequence comes before
} Examples;

// No shard is empty, or larger than the one before it.
Stretch shard_of(const TrainingPlan *plan, int64_t worker);

// The workers of one rank of the job, if there is one. Rank 0 has the first.
Stretch workers_of(const TrainingPlan *plan, const Ranks *ranks, int rank);

// Every rank calls it. Of partitioned data, each gets just the rows of its workers.
Status examples_deal(Call *call, const TrainingPlan *plan, Examples *examples);

// A stretch of the sequence, which may share the data's cells. On failure `batch` is unset.
Status examples_take(Call *call, const Examples *examples, Stretch wanted, Value batch[DATA_COUNT]);

void examples_free(Examples *examples);

#endif
