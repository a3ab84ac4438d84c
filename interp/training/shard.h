// The examples that each worker trains on.
#ifndef GRAM_INTERP_TRAINING_SHARD_H
#define GRAM_INTERP_TRAINING_SHARD_H

#include "interp/training/plan.h"

// Rows of the features and labels, which are not copied.
typedef struct Shard {
    int64_t count;
    int64_t first; // if they are a range
    int32_t *rows; // otherwise; the shard owns them
} Shard;

// No shard is larger than the one before it, and the last ones may be empty.
int64_t shard_size(const TrainingPlan *plan, int64_t worker);

// Deals the rows to workers `first` to `end` - 1.
Status shards_deal(Call *call, const TrainingPlan *plan, int64_t first, int64_t end, Shard *shards);

// The shard's rows from `start` on, at most `count` of them. They may share the data's cells.
Status shard_take(Call *call, const Shard *shard, Matrix *data, int64_t start, int64_t count,
                  Value *batch);

#endif
