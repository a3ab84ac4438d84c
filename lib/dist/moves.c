// Moving rows, or columns, from the ranks that have them to those that want them.
#include "lib/base/memory.h"
#include "lib/dist/packet.h"
#include "lib/dist/partition.h"
#include "lib/matrix/mosaic.h"

Status partition_cut_out(Partitioner *partitioner, Matrix *matrix, Region region, Sharing sharing,
                         Matrix **piece, Error *error) {
    if (shape_equal(region.shape, matrix->shape)) {
        *piece = matrix_retain(matrix);
    } else if (shape_cells(region.shape) == 0) {
        *piece = matrix_new_dense(region.shape, matrix->precision, CONTENTS_UNSET, error);
    } else if (matrix_is_sparse(matrix) || !matrix_is_window(matrix)) {
        Operation slice = {OPERATION_SLICE, matrix->precision,         1, &matrix,
                           piece,           .slice = {region, sharing}};
        return partitioner_run_locally(partitioner, &slice, error);
    } else {
        *piece = matrix_new_view(matrix, region.shape, region.row * matrix->stride + region.col,
                                 matrix->stride, error);
    }
    return *piece ? STATUS_OK : STATUS_FAILED;
}

typedef struct Move {
    const Partition *partition;
    Ranks *ranks;
    Region *wanted;  // by each rank
    Matrix **pieces; // that this rank has received, by the sender
    Text outgoing, incoming;
} Move;

static Stretch held_by(const Partition *partition, int rank) {
    return partition->held ? partition->held[rank]
                           : ranks_share(partition->partitioner->ranks,
                                         cut_extent(partition->whole->shape, partition->cut), rank);
}

static Stretch overlap(const Partition *partition, Region wanted, int rank) {
    return stretch_within(stretch_of(wanted, partition->cut), held_by(partition, rank));
}

static Status own_piece(const Partition *partition, Region wanted, Matrix **piece, Error *error) {
    Stretch own = overlap(partition, wanted, partition->partitioner->ranks->self);
    TRY(partition_cut_out(partition->partitioner, partition->part,
                          region_with(wanted, partition->cut, own), SHARE_ROWS, piece, error));
    return matrix_to_host(*piece, error);
}

static bool has_piece_for(const Move *move, int from, int to) {
    return overlap(move->partition, move->wanted[to], from).count > 0;
}

static Status pack_piece(Move *move, int to, Error *error) {
    Matrix *piece = NULL;
    text_clear(&move->outgoing);
    Status status = own_piece(move->partition, move->wanted[to], &piece, error);
    status = status == STATUS_OK ? pack_matrix(&move->outgoing, piece, error) : status;
    matrix_release(piece);
    return status;
}

// In round k, each rank sends to the one k places after it.
static Status exchange_pieces(Move *move, Error *error) {
    int self = move->ranks->self;
    int count = move->ranks->count;
    if (has_piece_for(move, self, self)) {
        TRY(own_piece(move->partition, move->wanted[self], &move->pieces[self], error));
    }
    for (int round = 1; round < count; round++) {
        int to = (self + round) % count;
        int from = (self + count - round) % count;
        to = has_piece_for(move, self, to) ? to : -1;
        from = has_piece_for(move, from, self) ? from : -1;
        TRY(to < 0 ? STATUS_OK : pack_piece(move, to, error));
        TRY(packet_exchange(move->ranks, &move->outgoing, to, &move->incoming, from, error));
        Span contents = text_span(&move->incoming);
        TRY(from < 0 ? STATUS_OK : unpack_matrix(&contents, &move->pieces[from], error));
    }
    return STATUS_OK;
}

static Status join_pieces(const Move *move, Matrix **joined, Error *error) {
    const Matrix *whole = move->partition->whole;
    Cut cut = move->partition->cut;
    Shape shape = move->wanted[move->ranks->self].shape;
    Piece *pieces = memory_allocate(move->ranks->count, sizeof(Piece));
    if (!pieces) {
        return FAIL_MEMORY(error);
    }
    int count = 0;
    Stretch place = {0};
    for (int r = 0; r < move->ranks->count; r++) {
        if (move->pieces[r]) {
            place = (Stretch){place.first + place.count, cut_extent(move->pieces[r]->shape, cut)};
            pieces[count++] = (Piece){region_along(shape, cut, place), .source = move->pieces[r]};
        }
    }
    Status status = mosaic_build(&(Mosaic){shape, whole->precision, pieces, count}, joined, error);
    memory_free(pieces);
    return status;
}

static Status make_move(Move *move, Region wanted, Matrix **fetched, Error *error) {
    move->wanted[move->ranks->self] = wanted;
    TRY(ranks_all_gather_equal(move->ranks, move->wanted, sizeof(Region), error));
    TRY(exchange_pieces(move, error));
    text_free(&move->outgoing);
    text_free(&move->incoming);
    return join_pieces(move, fetched, error);
}

Status partition_fetch(const Partition *partition, Region wanted, Matrix **fetched, Error *error) {
    Ranks *ranks = partition->partitioner->ranks;
    Move move = {partition, ranks, memory_allocate(ranks->count, sizeof(Region)),
                 .pieces = memory_allocate_zeroed(ranks->count, sizeof(Matrix *))};
    Status status =
        move.wanted && move.pieces ? make_move(&move, wanted, fetched, error) : FAIL_MEMORY(error);
    for (int r = 0; move.pieces && r < ranks->count; r++) {
        matrix_release(move.pieces[r]);
    }
    text_free(&move.outgoing);
    text_free(&move.incoming);
    memory_free(move.wanted);
    memory_free(move.pieces);
    return status;
}

Status partition_spread(const Partition *partition, Region wanted, Matrix **spread, Error *error) {
    Ranks *ranks = partition->partitioner->ranks;
    Cut cut = partition->cut;
    Stretch share = ranks_share(ranks, cut_extent(wanted.shape, cut), ranks->self);
    share.first += stretch_of(wanted, cut).first;
    Matrix *part = NULL;
    if (partition_fetch(partition, region_with(wanted, cut, share), &part, error) != STATUS_OK) {
        matrix_release(part);
        return STATUS_FAILED;
    }
    return partition_new(partition->partitioner, wanted.shape, cut, part, spread, error);
}

Status partition_take(Partitioner *partitioner, Matrix *matrix, Cut cut, Stretch wanted,
                      Sharing sharing, Matrix **taken, Error *error) {
    Region region = region_along(matrix->shape, cut, wanted);
    if (matrix_cut(matrix) == cut) {
        return partition_fetch(partition_of(matrix), region, taken, error);
    }
    TRY(partition_admit(matrix, error));
    return partition_cut_out(partitioner, matrix, region, sharing, taken, error);
}

// Dense rows arrive straight in their places. Declines if any rank's are CSR.
static Status gather_in_place(const Partition *partition, Region wanted, const Matrix *piece,
                              int64_t *starts, Matrix **collected, Error *error) {
    Ranks *ranks = partition->partitioner->ranks;
    double sparse_pieces = matrix_is_sparse(piece);
    TRY(ranks_all_reduce(ranks, &sparse_pieces, 1, PRECISION_DOUBLE, AGGREGATE_SUM, error));
    if (sparse_pieces > 0) {
        return STATUS_DECLINED;
    }
    Shape shape = wanted.shape;
    *collected = matrix_new_dense(shape, piece->precision, CONTENTS_UNSET, error);
    if (ranks_agree(ranks, *collected ? STATUS_OK : STATUS_FAILED, error) != STATUS_OK ||
        !*collected) {
        return STATUS_FAILED;
    }
    int64_t row_bytes = shape.cols * (int64_t)precision_size(piece->precision);
    starts[0] = 0;
    for (int r = 0; r < ranks->count; r++) {
        starts[r + 1] = starts[r] + overlap(partition, wanted, r).count * row_bytes;
    }
    Stretch place = stretch_within(held_by(partition, ranks->self), stretch_of(wanted, CUT_ROWS));
    Piece own = {region_along(shape, CUT_ROWS, place), .source = piece};
    mosaic_paint(&(Mosaic){shape, piece->precision, &own, place.count > 0}, *collected);
    return ranks_all_gather(ranks, matrix_values(*collected), starts, error);
}

static Status collect_dense_rows(const Partition *partition, Region wanted, Matrix **collected,
                                 Error *error) {
    Matrix *piece = NULL;
    int64_t *starts = memory_allocate(partition->partitioner->ranks->count + 1, sizeof(int64_t));
    Status status = starts ? own_piece(partition, wanted, &piece, error) : FAIL_MEMORY(error);
    if (status == STATUS_OK) {
        status = gather_in_place(partition, wanted, piece, starts, collected, error);
    }
    matrix_release(piece);
    memory_free(starts);
    return status;
}

Status partition_collect(const Partition *partition, Region wanted, Matrix **collected,
                         Error *error) {
    Status status = partition->cut == CUT_ROWS
                        ? collect_dense_rows(partition, wanted, collected, error)
                        : STATUS_DECLINED;
    return status == STATUS_DECLINED ? partition_fetch(partition, wanted, collected, error)
                                     : status;
}

Status partition_bytes(const Partition *partition, double *bytes, Error *error) {
    const Matrix *part = partition->part;
    TRY(matrix_to_host(part, error));
    *bytes =
        (double)matrix_value_count(part) *
        (double)(precision_size(part->precision) + (matrix_is_sparse(part) ? sizeof(int32_t) : 0));
    return ranks_all_reduce(partition->partitioner->ranks, bytes, 1, PRECISION_DOUBLE,
                            AGGREGATE_SUM, error);
}
