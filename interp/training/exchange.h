// Sharing the workers' reports between the ranks. Every rank makes each of these calls.
#ifndef GRAM_INTERP_TRAINING_EXCHANGE_H
#define GRAM_INTERP_TRAINING_EXCHANGE_H

#include "interp/vm.h"
#include "lib/dist/compression.h"

// Starts zeroed but for the ranks, which may be NULL, and the compression.
typedef struct Exchange {
    Ranks *ranks;
    Compressor compressor;
    bool has_begun;
    Value like;     // this rank's first report, whose layout all must have
    int64_t length; // how many numbers that holds
} Exchange;

// Replaces *report by the sum over the ranks, in one all-reduce. An unset report adds nothing, and
// stays unset on a rank that has never had one.
Status exchange_sum(Call *call, Exchange *exchange, Value *report);

// Replaces *value by that of rank `root`.
Status exchange_broadcast(const Exchange *exchange, int root, Value *value, Error *error);

void exchange_free(Exchange *exchange);

#endif
