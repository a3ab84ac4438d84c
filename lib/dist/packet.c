#include "lib/dist/packet.h"

#include "lib/matrix/kernels/layout.h"

enum { DENSE = -1 }; // in place of the number of entries

void pack_span(Text *packet, Span span) {
    pack_int(packet, span_length(span));
    text_add_bytes(packet, span.begin, span_length(span));
}

Span unpack_span(Span *packet) {
    int64_t length = unpack_int(packet);
    packet->begin += length;
    return (Span){packet->begin - length, packet->begin};
}

Status pack_matrix(Text *packet, const Matrix *matrix, Error *error) {
    TRY(matrix_to_host(matrix, error));
    Shape shape = matrix->shape;
    size_t size = precision_size(matrix->precision);
    pack_int(packet, shape.rows);
    pack_int(packet, shape.cols);
    pack_int(packet, matrix->precision);
    pack_int(packet, matrix_is_sparse(matrix) ? matrix->entries : DENSE);
    if (matrix_is_sparse(matrix)) {
        text_add_bytes(packet, matrix->row_starts->host, (shape.rows + 1) * sizeof(int64_t));
        text_add_bytes(packet, matrix->columns->host, matrix->entries * sizeof(int32_t));
    }
    if (matrix_is_sparse(matrix) || !matrix_is_window(matrix)) {
        text_add_bytes(packet, matrix_values(matrix), matrix_value_count(matrix) * size);
        return STATUS_OK;
    }
    for (int64_t row = 0; row < shape.rows; row++) {
        text_add_bytes(packet, matrix_cell_address(matrix, row, 0), shape.cols * size);
    }
    return STATUS_OK;
}

Status unpack_matrix(Span *packet, Matrix **matrix, Error *error) {
    Shape shape;
    shape.rows = unpack_int(packet);
    shape.cols = unpack_int(packet);
    Precision precision = (Precision)unpack_int(packet);
    int64_t entries = unpack_int(packet);
    Matrix *made = *matrix =
        entries == DENSE ? matrix_new_dense(shape, precision, CONTENTS_UNSET, error)
                         : matrix_new_sparse(shape, entries, precision, CONTENTS_UNSET, error);
    if (!made) {
        return STATUS_FAILED;
    }
    if (entries != DENSE) {
        unpack_bytes(packet, matrix_row_starts(made), (shape.rows + 1) * (int64_t)sizeof(int64_t));
        unpack_bytes(packet, matrix_columns(made), entries * (int64_t)sizeof(int32_t));
    }
    unpack_bytes(packet, matrix_values(made),
                 matrix_value_count(made) * (int64_t)precision_size(precision));
    return STATUS_OK;
}

static Status make_room(Text *packet, int64_t length, Error *error) {
    text_clear(packet);
    text_repeat(packet, 0, length);
    return packet->failed ? FAIL_MEMORY(error) : STATUS_OK;
}

Status packet_broadcast(Ranks *ranks, Text *packet, int root, Error *error) {
    if (packet->failed) {
        return FAIL_MEMORY(error);
    }
    int64_t length = (int64_t)packet->length;
    TRY(ranks_broadcast(ranks, &length, sizeof length, root, error));
    TRY(ranks->self == root ? STATUS_OK : make_room(packet, length, error));
    return ranks_broadcast(ranks, packet->chars, length, root, error);
}

Status packet_exchange(Ranks *ranks, const Text *outgoing, int to, Text *incoming, int from,
                       Error *error) {
    if (outgoing->failed) {
        return FAIL_MEMORY(error);
    }
    int64_t sent = to < 0 ? 0 : (int64_t)outgoing->length;
    int64_t received = 0;
    TRY(ranks_exchange(ranks, (Parcel){to, &sent, to < 0 ? 0 : sizeof sent},
                       (Parcel){from, &received, from < 0 ? 0 : sizeof received}, error));
    TRY(make_room(incoming, received, error));
    return ranks_exchange(ranks, (Parcel){to, outgoing->chars, sent},
                          (Parcel){from, incoming->chars, received}, error);
}
