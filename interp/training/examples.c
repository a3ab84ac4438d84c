#include "interp/training/examples.h"

#include "interp/builtins/builtins.h"
#include "lib/base/memory.h"
#include "lib/dist/packet.h"
#include "lib/dist/partition.h"
#include "lib/table/rearrange.h"

static int64_t shard_start(const TrainingPlan *plan, int64_t worker) {
    int64_t rows = plan->features->shape.rows;
    int64_t k = plan->workers;
    return plan->scheme == SCHEME_OVERLAP       ? worker * rows
           : plan->scheme == SCHEME_ROUND_ROBIN ? worker * (rows / k) + min_int(worker, rows % k)
                                                : min_int(worker * divide_up(rows, k), rows);
}

static Stretch shards_of(const TrainingPlan *plan, Stretch workers) {
    int64_t first = shard_start(plan, workers.first);
    return (Stretch){first, shard_start(plan, workers.first + workers.count) - first};
}

Stretch shard_of(const TrainingPlan *plan, int64_t worker) {
    return shards_of(plan, (Stretch){worker, 1});
}

Stretch workers_of(const TrainingPlan *plan, const Ranks *ranks, int rank) {
    int count = ranks ? ranks->count : 1;
    int64_t first = divide_up(plan->workers * rank, count);
    return (Stretch){first, divide_up(plan->workers * (rank + 1), count) - first};
}

// Drawn in float64, which holds every row number.
static Status shuffle(int32_t *rows, int64_t count, uint64_t seed, Error *error) {
    Matrix *drawn = NULL;
    Operation sample = {OPERATION_SAMPLE, PRECISION_DOUBLE, .outputs = &drawn, .shape = {count, 1},
                        .sample = {count, (int64_t)(seed & INT64_MAX)}};
    TRY(operation_check(&sample, error));
    Status status = operation_run_on_cpu(&sample, error);
    for (int64_t i = 0; status == STATUS_OK && i < count; i++) {
        rows[i] = (int32_t)matrix_load(drawn, i) - 1;
    }
    matrix_release(drawn);
    return status;
}

// Lists the whole sequence, unless shards overlap: then only those of `workers`.
static Status list_rows(const TrainingPlan *plan, Stretch workers, Examples *examples,
                        Error *error) {
    int64_t count = plan->features->shape.rows;
    int64_t passes = plan->scheme == SCHEME_OVERLAP ? workers.count : 1;
    int32_t *rows = examples->rows = memory_allocate(passes * count, sizeof(int32_t));
    if (!rows) {
        return FAIL_MEMORY(error);
    }
    if (plan->scheme == SCHEME_ROUND_ROBIN) {
        for (int64_t worker = 0; worker < plan->workers; worker++) {
            for (int64_t row = worker; row < count; row += plan->workers) {
                *rows++ = (int32_t)row;
            }
        }
        return STATUS_OK;
    }
    int64_t first = plan->scheme == SCHEME_OVERLAP ? workers.first : 0;
    examples->skipped = first * count;
    for (int64_t pass = 0; pass < passes; pass++) {
        TRY(shuffle(rows + pass * count, count, (uint64_t)plan->seed + first + pass, error));
    }
    return STATUS_OK;
}

// Sends each row of a matrix from the rank that holds it to the rank that trains on it.
typedef struct Delivery {
    const TrainingPlan *plan;
    Partitioner *partitioner;
    const int32_t *sequence;
    int32_t *picked; // room for the rows that this rank holds
    Matrix *held;
    Matrix **pieces; // by sender
    Text outgoing, incoming;
} Delivery;

static bool holds(Stretch stretch, int64_t row) {
    return row >= stretch.first && row - stretch.first < stretch.count;
}

static Status pack_rows(Delivery *delivery, Stretch held, int to, Error *error) {
    Stretch wanted =
        shards_of(delivery->plan, workers_of(delivery->plan, delivery->partitioner->ranks, to));
    int64_t count = 0;
    for (int64_t i = wanted.first; i < wanted.first + wanted.count; i++) {
        if (holds(held, delivery->sequence[i])) {
            delivery->picked[count++] = (int32_t)(delivery->sequence[i] - held.first);
        }
    }
    Matrix *piece = NULL;
    text_clear(&delivery->outgoing);
    Status status = take_rows(delivery->held, delivery->picked, count, &piece, error);
    status = status == STATUS_OK ? pack_matrix(&delivery->outgoing, piece, error) : status;
    matrix_release(piece);
    return status;
}

static Status exchange_rows(Delivery *delivery, Matrix *whole, Stretch held, Error *error) {
    Ranks *ranks = delivery->partitioner->ranks;
    TRY(partition_take(delivery->partitioner, whole, CUT_ROWS, held, SHARE_ROWS, &delivery->held,
                       error));
    TRY(matrix_to_host(delivery->held, error));
    for (int step = 0; step < ranks->count; step++) {
        int to = (ranks->self + step) % ranks->count;
        int from = (ranks->self + ranks->count - step) % ranks->count;
        TRY(pack_rows(delivery, held, to, error));
        if (step > 0) {
            TRY(packet_exchange(ranks, &delivery->outgoing, to, &delivery->incoming, from, error));
        }
        Span contents = text_span(step > 0 ? &delivery->incoming : &delivery->outgoing);
        TRY(unpack_matrix(&contents, &delivery->pieces[from], error));
    }
    return STATUS_OK;
}

// The rows arrive grouped by sender, and in sequence within each group.
static Status deliver(Call *call, const TrainingPlan *plan, const int32_t *sequence, Matrix *whole,
                      Matrix **own) {
    Partitioner *partitioner = call->vm->context.partitioner;
    Ranks *ranks = partitioner->ranks;
    Stretch held = ranks_share(ranks, whole->shape.rows, ranks->self);
    Delivery delivery = {plan, partitioner, sequence, memory_allocate(held.count, sizeof(int32_t)),
                         .pieces = memory_allocate_zeroed(ranks->count, sizeof(Matrix *))};
    Status status = delivery.picked && delivery.pieces
                        ? exchange_rows(&delivery, whole, held, call->error)
                        : FAIL_MEMORY(call->error);
    text_free(&delivery.outgoing);
    text_free(&delivery.incoming);
    Operation bind = {OPERATION_RBIND, whole->precision, ranks->count, delivery.pieces,
                      .outputs = own};
    status =
        status == STATUS_OK ? partitioner_run_locally(partitioner, &bind, call->error) : status;
    for (int rank = 0; delivery.pieces && rank < ranks->count; rank++) {
        matrix_release(delivery.pieces[rank]);
    }
    matrix_release(delivery.held);
    memory_free(delivery.pieces);
    memory_free(delivery.picked);
    return status;
}

// To the places that `deliver` gave them. No new number falls in a later sender's rows.
static void renumber(int32_t *rows, int64_t count, const Ranks *ranks, int64_t all_rows) {
    int32_t next = 0;
    for (int sender = 0; sender < ranks->count; sender++) {
        Stretch held = ranks_share(ranks, all_rows, sender);
        for (int64_t i = 0; i < count; i++) {
            rows[i] = holds(held, rows[i]) ? next++ : rows[i];
        }
    }
}

Status examples_deal(Call *call, const TrainingPlan *plan, Examples *examples) {
    const Context *context = &call->vm->context;
    const Ranks *ranks = context->ranks;
    Stretch workers = workers_of(plan, ranks, ranks ? ranks->self : 0);
    Stretch own = shards_of(plan, workers);
    Matrix *whole[DATA_COUNT] = {plan->features, plan->labels};
    bool is_divided = ranks && plan->scheme != SCHEME_OVERLAP && matrix_is_partitioned(whole[0]);
    if (plan->scheme != SCHEME_CONTIGUOUS) {
        TRY(list_rows(plan, workers, examples, call->error));
    }
    for (int i = 0; i < DATA_COUNT; i++) {
        if (!is_divided) {
            examples->data[i] = matrix_retain(whole[i]);
            TRY(partition_admit(whole[i], call->error));
        } else if (examples->rows) {
            TRY(deliver(call, plan, examples->rows, whole[i], &examples->data[i]));
        } else {
            examples->skipped = own.first;
            TRY(partition_take(context->partitioner, whole[i], CUT_ROWS, own, SHARE_ROWS,
                               &examples->data[i], call->error));
        }
    }
    if (is_divided && examples->rows) {
        renumber(examples->rows + own.first, own.count, ranks, whole[0]->shape.rows);
    }
    return STATUS_OK;
}

static Status take(Call *call, const int32_t *rows, Matrix *data, Stretch wanted, Matrix **taken) {
    if (rows) {
        TRY(matrix_to_host(data, call->error));
        return take_rows(data, rows + wanted.first, wanted.count, taken, call->error);
    }
    Composer composer = composer_for(call);
    *taken = compose_slice(&composer, kept(data), region_along(data->shape, CUT_ROWS, wanted),
                           SHARE_ROWS);
    return composer.status;
}

Status examples_take(Call *call, const Examples *examples, Stretch wanted,
                     Value batch[DATA_COUNT]) {
    wanted.first -= examples->skipped;
    Matrix *taken[DATA_COUNT] = {0};
    Status status = STATUS_OK;
    for (int i = 0; i < DATA_COUNT && status == STATUS_OK; i++) {
        status = take(call, examples->rows, examples->data[i], wanted, &taken[i]);
    }
    for (int i = 0; i < DATA_COUNT; i++) {
        if (status == STATUS_OK) {
            batch[i] = matrix_value(taken[i]);
        } else {
            matrix_release(taken[i]);
        }
    }
    return status;
}

void examples_free(Examples *examples) {
    for (int i = 0; i < DATA_COUNT; i++) {
        matrix_release(examples->data[i]);
    }
    memory_free(examples->rows);
}
