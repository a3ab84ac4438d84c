// Data-parallel training: reads and checks the arguments of paramserv.
#include "interp/builtins/builtins.h"
#include "interp/list.h"
#include "interp/training/plan.h"
#include "lib/base/integers.h"
#include "lib/base/processor.h"

#include <string.h>

// clang-format off
enum {
    MODEL, FEATURES, LABELS, VALIDATION_FEATURES, VALIDATION_LABELS, UPDATE, AGGREGATE, VALIDATE,
    MODE, UPDATE_TYPE, FREQUENCY, EPOCHS, BATCH_SIZE, WORKERS, SCHEME, HYPERPARAMS, BATCHES,
    AVERAGES, SEED, GRADIENT_BITS, GRADIENT_TOPK,
};
// clang-format on

enum { MOST_WORKERS = 1 << 16 };

// `words` ends with NULL.
static Status read_choice(Call *call, int index, const char *option, const char *const *words,
                          int *choice) {
    const char *given = call->arguments[index].string->chars;
    for (*choice = 0; words[*choice]; ++*choice) {
        if (strcmp(words[*choice], given) == 0) {
            return STATUS_OK;
        }
    }
    Text choices = {0};
    for (int i = 0; words[i]; i++) {
        text_format(&choices, "%s%s", i == 0 ? "" : words[i + 1] ? ", " : " or ", words[i]);
    }
    error_set(call->error, "the %s of paramserv must be %s, not '%s'", option,
              text_string(&choices), given);
    text_free(&choices);
    return STATUS_FAILED;
}

// Gives no more than `most`, beyond which all values mean the same.
static Status read_count(Call *call, int index, const char *option, int64_t most, int64_t *count) {
    int64_t given = call->arguments[index].integer;
    *count = min_int(given, most);
    return given >= 1 ? STATUS_OK
                      : FAIL(call->error, "the %s of paramserv must be at least 1, not %" PRId64,
                             option, given);
}

static Status read_partition(Call *call, TrainingPlan *plan) {
    static const char *const schemes[] = {"DISJOINT_CONTIGUOUS", "DISJOINT_ROUND_ROBIN",
                                          "DISJOINT_RANDOM", "OVERLAP_RESHUFFLE", NULL};
    int64_t rows = plan->features->shape.rows;
    if (rows == 0 || plan->labels->shape.rows != rows) {
        return FAIL(call->error,
                    "paramserv needs features and labels with the same rows, at least one, "
                    "not " SHAPE_FORMAT " and " SHAPE_FORMAT,
                    SHAPE_OF(plan->features->shape), SHAPE_OF(plan->labels->shape));
    }
    int scheme = 0;
    TRY(read_choice(call, SCHEME, "scheme", schemes, &scheme));
    plan->scheme = (Scheme)scheme;
    if (scheme == SCHEME_RANDOM || scheme == SCHEME_OVERLAP) {
        plan->seed = context_seed(&call->vm->context, call->arguments[SEED].integer);
    }
    if (call->arguments[WORKERS].type == TYPE_NONE) {
        const Ranks *ranks = call->vm->context.ranks;
        call->arguments[WORKERS] = int_value(ranks ? ranks->count : processor_count());
    }
    TRY(read_count(call, WORKERS, "k", scheme == SCHEME_OVERLAP ? INT64_MAX : rows,
                   &plan->workers));
    if (scheme == SCHEME_CONTIGUOUS || scheme == SCHEME_RANDOM) { // the last may get no rows
        plan->workers = divide_up(rows, divide_up(rows, plan->workers));
    }
    return plan->workers <= MOST_WORKERS
               ? STATUS_OK
               : FAIL(call->error, "paramserv can have at most %d workers, not %" PRId64,
                      MOST_WORKERS, plan->workers);
}

static Status read_schedule(Call *call, TrainingPlan *plan) {
    enum { BY_BATCH, BY_EPOCH, BY_BATCHES };
    enum { ASYNCHRONOUS = 1 };
    static const char *const frequencies[] = {"BATCH", "EPOCH", "NBATCHES", NULL};
    static const char *const update_types[] = {"BSP", "ASP", "SBP", NULL};
    static const char *const modes[] = {"LOCAL", "REMOTE_SPARK", NULL};
    int64_t rows = plan->features->shape.rows;
    int mode = 0; // the launcher decides where workers run
    int update_type = 0;
    int frequency = 0;
    TRY(read_choice(call, MODE, "mode", modes, &mode));
    TRY(read_choice(call, UPDATE_TYPE, "utype", update_types, &update_type));
    TRY(read_choice(call, FREQUENCY, "freq", frequencies, &frequency));
    TRY(read_count(call, EPOCHS, "epochs", INT64_MAX, &plan->epochs));
    TRY(read_count(call, BATCH_SIZE, "batchsize", rows, &plan->batch_size));
    plan->merge = call->arguments[AVERAGES].integer ? MERGE_AVERAGE
                  : update_type == ASYNCHRONOUS     ? MERGE_IN_TURN
                                                    : MERGE_SUM;
    plan->validates_rounds = frequency == BY_BATCHES && plan->merge != MERGE_AVERAGE;
    plan->round_batches = frequency == BY_BATCH ? 1 : rows;
    return frequency == BY_BATCHES
               ? read_count(call, BATCHES, "nbatches", rows, &plan->round_batches)
               : STATUS_OK;
}

static Status read_compression(Call *call, TrainingPlan *plan) {
    int64_t bits = call->arguments[GRADIENT_BITS].integer;
    double fraction = call->arguments[GRADIENT_TOPK].real;
    if (bits != 16 && bits != 32 && bits != 64) {
        return FAIL(call->error,
                    "the gradient_bits of paramserv must be 16, 32 or 64, not %" PRId64, bits);
    }
    if (!(fraction > 0 && fraction <= 1)) {
        return FAIL(call->error,
                    "the gradient_topk of paramserv must be a fraction above 0, up to 1, not %g",
                    fraction);
    }
    plan->compression = (Compression){(int)bits / 8, fraction};
    if (plan->merge != MERGE_SUM && compression_loses(plan->compression, PRECISION_DOUBLE)) {
        return FAIL(call->error, "paramserv compresses only a sum of gradients: gradient_bits and "
                                 "gradient_topk need utype=\"BSP\", without modelAvg");
    }
    return STATUS_OK;
}

static Status run_paramserv(Call *call) {
    Value *arguments = call->arguments;
    if (arguments[HYPERPARAMS].type == TYPE_NONE) {
        TRY(list_new(&arguments[HYPERPARAMS], call->error));
    }
    bool has_validation_data = arguments[VALIDATION_FEATURES].type != TYPE_NONE &&
                               arguments[VALIDATION_LABELS].type != TYPE_NONE;
    TrainingPlan plan = {arguments[UPDATE],
                         arguments[AGGREGATE],
                         has_validation_data ? arguments[VALIDATE] : (Value){0},
                         arguments[HYPERPARAMS],
                         arguments[VALIDATION_FEATURES],
                         arguments[VALIDATION_LABELS],
                         .features = arguments[FEATURES].matrix,
                         arguments[LABELS].matrix};
    TRY(read_partition(call, &plan));
    TRY(read_schedule(call, &plan));
    TRY(read_compression(call, &plan));
    call->results[0] = value_retain(arguments[MODEL]);
    return train(call, &plan, call->results);
}

const Builtin training_builtins[] = {
    {"paramserv",
     "list model, matrix features, matrix labels, matrix val_features = none, "
     "matrix val_labels = none, string upd, string agg, string val = none, "
     "string mode = \"LOCAL\", string utype = \"ASP\", string freq = \"EPOCH\", int epochs, "
     "int batchsize = 64, int k = none, string scheme = \"DISJOINT_CONTIGUOUS\", "
     "list hyperparams = none, int nbatches = 1, boolean modelAvg = FALSE, int seed = -1, "
     "int gradient_bits = 64, double gradient_topk = 1, "
     "int num_backup_workers = 1, string checkpointing = \"NONE\", "
     "string runtime_balancing = \"NONE\", boolean weighting = FALSE, boolean he = FALSE",
     "Trains a model with k workers, each on its share of the rows. The function `upd` gives a "
     "batch's gradients, and `agg` applies gradients. See [data-parallel training](paramserv.md).",
     RETURNS(1, MAY_BE_LIST), run_paramserv, HAS_EFFECT},
    {0},
};
