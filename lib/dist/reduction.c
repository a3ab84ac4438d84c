// Combining what each rank has summed over its own part.
#include "lib/dist/packet.h"
#include "lib/dist/partition.h"
#include "lib/matrix/mosaic.h"

// Up to here, it is quicker to send every cell than to ask whether the addends are sparse.
enum { FEW_CELLS = 1 << 16 };

static Status reduce_dense(const Partition *partition, Matrix **result, Error *error) {
    Matrix *part = partition->part;
    if (!matrix_is_sparse(part) && matrix_claim(part)) {
        *result = matrix_retain(part);
    } else if ((*result = matrix_new_dense(part->shape, part->precision, CONTENTS_UNSET, error))) {
        Piece all = {{0, 0, part->shape}, .source = part};
        mosaic_paint(&(Mosaic){part->shape, part->precision, &all, 1}, *result);
    } else {
        return STATUS_FAILED;
    }
    int64_t cells = shape_cells(part->shape);
    TRY(ranks_all_reduce(partition->partitioner->ranks, matrix_values(*result), cells,
                         part->precision, partition->aggregate, error));
    for (int64_t i = 0; partition->divisor != 1 && i < cells; i++) {
        matrix_store(*result, i, matrix_load(*result, i) / partition->divisor);
    }
    return STATUS_OK;
}

// Takes over the addend.
static Status add_to(Matrix **sum, Matrix *addend, Error *error) {
    static const CellProgram adding = {2, 1, 1, {{CELL_ADD, .operands = {0, 1}}}, {{.value = 2}}};
    Matrix *terms[] = {*sum, addend};
    *sum = terms[0] ? NULL : addend;
    if (!terms[0]) {
        return STATUS_OK;
    }
    Operation add = {OPERATION_CELL,
                     addend->precision,
                     2,
                     terms,
                     sum,
                     addend->shape,
                     .cell = {&adding, (double[2]){0}}};
    Status status = operation_run_on_cpu(&add, error);
    matrix_release(terms[0]);
    matrix_release(terms[1]);
    return status;
}

static Status add_in_turn(const Partition *partition, Text *packet, Matrix **sum, Error *error) {
    Ranks *ranks = partition->partitioner->ranks;
    for (int r = 0; r < ranks->count; r++) {
        text_clear(packet);
        TRY(r == ranks->self ? pack_matrix(packet, partition->part, error) : STATUS_OK);
        TRY(packet_broadcast(ranks, packet, r, error));
        Span contents = text_span(packet);
        Matrix *addend = NULL;
        TRY(unpack_matrix(&contents, &addend, error));
        TRY(add_to(sum, addend, error));
    }
    return STATUS_OK;
}

Status partition_reduce(Partition *partition, Matrix **result, Error *error) {
    const Matrix *part = partition->part;
    TRY(matrix_to_host(part, error));
    double cells = (double)shape_cells(part->shape);
    double stored = (double)matrix_value_count(part);
    if (cells <= FEW_CELLS || partition->aggregate != AGGREGATE_SUM || partition->divisor != 1) {
        return reduce_dense(partition, result, error);
    }
    TRY(ranks_all_reduce(partition->partitioner->ranks, &stored, 1, PRECISION_DOUBLE, AGGREGATE_SUM,
                         error));
    if (stored >= cells) {
        return reduce_dense(partition, result, error);
    }
    Text packet = {0};
    Status status = add_in_turn(partition, &packet, result, error);
    text_free(&packet);
    return status;
}
