#include "interp/training/shard.h"

#include "interp/builtins/builtins.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/table/rearrange.h"

static int64_t largest_disjoint_size(const TrainingPlan *plan) {
    return divide_up(plan->features->shape.rows, plan->workers);
}

int64_t shard_size(const TrainingPlan *plan, int64_t worker) {
    int64_t rows = plan->features->shape.rows;
    int64_t size = largest_disjoint_size(plan);
    return plan->scheme == SCHEME_OVERLAP       ? rows
           : plan->scheme == SCHEME_ROUND_ROBIN ? divide_up(rows - worker, plan->workers)
                                                : max_int(0, min_int(size, rows - worker * size));
}

// Always in float64, which holds every row number.
static Status shuffle(Call *call, int64_t rows, int64_t seed, Matrix **order) {
    matrix_release(*order);
    *order = NULL;
    Operation sample = {OPERATION_SAMPLE, PRECISION_DOUBLE, .outputs = order, .shape = {rows, 1},
                        .sample = {rows, seed}};
    TRY(operation_check(&sample, call->error));
    return operation_run_on_cpu(&sample, call->error);
}

// `order` is the shuffle that the last worker had.
static Status deal(Call *call, const TrainingPlan *plan, int64_t worker, Matrix **order,
                   Shard *shard) {
    bool overlaps = plan->scheme == SCHEME_OVERLAP;
    shard->count = shard_size(plan, worker);
    shard->first = overlaps ? 0 : worker * largest_disjoint_size(plan);
    if (plan->scheme == SCHEME_CONTIGUOUS) {
        return STATUS_OK;
    }
    if (overlaps || (plan->scheme == SCHEME_RANDOM && !*order)) {
        uint64_t seed = (uint64_t)plan->seed + (overlaps ? (uint64_t)worker : 0);
        TRY(shuffle(call, plan->features->shape.rows, (int64_t)(seed & INT64_MAX), order));
    }
    if (!(shard->rows = memory_allocate(shard->count, sizeof(int32_t)))) {
        return FAIL_MEMORY(call->error);
    }
    for (int64_t i = 0; i < shard->count; i++) {
        shard->rows[i] = *order ? (int32_t)matrix_load(*order, shard->first + i) - 1
                                : (int32_t)(worker + i * plan->workers);
    }
    return STATUS_OK;
}

Status shards_deal(Call *call, const TrainingPlan *plan, int64_t first, int64_t end,
                   Shard *shards) {
    Matrix *order = NULL;
    Status status = STATUS_OK;
    for (int64_t worker = first; worker < end && status == STATUS_OK; worker++) {
        status = deal(call, plan, worker, &order, &shards[worker - first]);
    }
    matrix_release(order);
    return status;
}

Status shard_take(Call *call, const Shard *shard, Matrix *data, int64_t start, int64_t count,
                  Value *batch) {
    count = min_int(count, shard->count - start);
    Composer composer = composer_for(call);
    Matrix *rows = NULL;
    if (shard->rows) {
        TRY(matrix_to_host(data, call->error));
        composer.status = take_rows(data, shard->rows + start, count, &rows, call->error);
    } else {
        Region region = {shard->first + start, 0, {count, data->shape.cols}};
        rows = compose_slice(&composer, kept(data), region, SHARE_ROWS);
    }
    *batch = rows ? matrix_value(rows) : (Value){0};
    return composer.status;
}
