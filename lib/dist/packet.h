// Messages whose length only the sender knows. They are written into a Text and read from a Span.
// All ranks run the same program, so the layout is the machine's own and is not checked.
#ifndef GRAM_DIST_PACKET_H
#define GRAM_DIST_PACKET_H

#include "lib/base/span.h"
#include "lib/dist/ranks.h"

static inline void pack_int(Text *packet, int64_t integer) {
    text_add_bytes(packet, (const char *)&integer, sizeof integer);
}

static inline void unpack_bytes(Span *packet, void *bytes, int64_t size) {
    memcpy(bytes, packet->begin, size);
    packet->begin += size;
}

static inline int64_t unpack_int(Span *packet) {
    int64_t integer = 0;
    unpack_bytes(packet, &integer, sizeof integer);
    return integer;
}

void pack_span(Text *packet, Span span);
Span unpack_span(Span *packet);

Status pack_matrix(Text *packet, const Matrix *matrix, Error *error); // which may be a window
Status unpack_matrix(Span *packet, Matrix **matrix, Error *error);

// Every other rank's packet is replaced by that of `root`.
Status packet_broadcast(Ranks *ranks, Text *packet, int root, Error *error);

// As ranks_exchange. A negative rank leaves that side out.
Status packet_exchange(Ranks *ranks, const Text *outgoing, int to, Text *incoming, int from,
                       Error *error);

#endif
