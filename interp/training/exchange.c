#include "interp/training/exchange.h"

#include "interp/distributed/packing.h"
#include "interp/training/reports.h"

static Status agree_on_length(Exchange *exchange, Value report, Error *error) {
    bool has_report = report.type != TYPE_NONE;
    double length = (double)report_length(report);
    double bounds[] = {length, has_report ? -length : -INFINITY};
    if (exchange->ranks) {
        TRY(ranks_all_reduce(exchange->ranks, bounds, 2, PRECISION_DOUBLE, AGGREGATE_MAX, error));
    }
    if (bounds[0] != -bounds[1]) {
        return FAIL(error, "paramserv cannot add one rank's %.0f numbers to another's %.0f",
                    bounds[0], -bounds[1]);
    }
    exchange->has_begun = true;
    exchange->like = value_retain(report);
    exchange->length = (int64_t)bounds[0];
    return STATUS_OK;
}

static Status sum_in_column(Exchange *exchange, Matrix *column, Value *report, Error *error) {
    if (report->type != TYPE_NONE) {
        TRY(report_flatten(report, exchange->like, column, error));
    }
    TRY(compressor_all_reduce(&exchange->compressor, exchange->ranks, column, error));
    value_put(report, value_retain(exchange->like));
    return report_refill(report, column, error);
}

Status exchange_sum(Call *call, Exchange *exchange, Value *report) {
    Precision precision = call->vm->context.precision;
    if (!exchange->ranks && !compression_loses(exchange->compressor.compression, precision)) {
        return STATUS_OK;
    }
    TRY(exchange->has_begun ? STATUS_OK : agree_on_length(exchange, *report, call->error));
    Matrix *column =
        matrix_new_dense((Shape){exchange->length, 1}, precision,
                         report->type == TYPE_NONE ? CONTENTS_ZERO : CONTENTS_UNSET, call->error);
    Status status = column ? sum_in_column(exchange, column, report, call->error) : STATUS_FAILED;
    matrix_release(column);
    return status;
}

Status exchange_broadcast(const Exchange *exchange, int root, Value *value, Error *error) {
    if (!exchange->ranks) {
        return STATUS_OK;
    }
    bool is_root = exchange->ranks->self == root;
    Text packet = {0};
    Status status = is_root ? pack_value(&packet, *value, error) : STATUS_OK;
    status = status == STATUS_OK ? packet_broadcast(exchange->ranks, &packet, root, error) : status;
    if (status == STATUS_OK) { // the root too, whose matrices should be stored as the others' are
        Span contents = text_span(&packet);
        value_put(value, (Value){0});
        status = unpack_value(&contents, value, error);
    }
    text_free(&packet);
    return status;
}

void exchange_free(Exchange *exchange) {
    compressor_free(&exchange->compressor);
    value_release(exchange->like);
}
