// The collectives: cut into pieces that MPI can count, and recorded for -stats.
#include "lib/base/clock.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/dist/transport.h"

static Status record(Ranks *ranks, Collective collective, int64_t bytes, int64_t start) {
    RankTraffic *traffic = &ranks->traffic[collective];
    traffic->calls++;
    traffic->bytes += bytes;
    traffic->nanoseconds += clock_nanoseconds() - start;
    return STATUS_OK;
}

// A ring passes on all but one rank's share of the bytes.
static int64_t around_ring(const Ranks *ranks, int64_t bytes) {
    return bytes - bytes / ranks->count;
}

Status ranks_all_reduce(Ranks *ranks, void *values, int64_t count, Precision precision,
                        Aggregate aggregate, Error *error) {
    int64_t start = clock_nanoseconds();
    int64_t size = (int64_t)precision_size(precision);
    int64_t piece = ranks->piece_bytes / size;
    for (int64_t done = 0; done < count; done += piece) {
        TRY(ranks->transport->all_reduce((char *)values + done * size,
                                         (int)min_int(piece, count - done), precision, aggregate,
                                         error));
    }
    return record(ranks, COLLECTIVE_ALL_REDUCE, around_ring(ranks, 2 * count * size), start);
}

static Status broadcast_pieces(const Ranks *ranks, char *bytes, int64_t size, int root,
                               Error *error) {
    for (int64_t done = 0; done < size; done += ranks->piece_bytes) {
        TRY(ranks->transport->broadcast(bytes + done, (int)min_int(ranks->piece_bytes, size - done),
                                        root, error));
    }
    return STATUS_OK;
}

Status ranks_broadcast(Ranks *ranks, void *bytes, int64_t size, int root, Error *error) {
    int64_t start = clock_nanoseconds();
    TRY(broadcast_pieces(ranks, bytes, size, root, error));
    return record(ranks, COLLECTIVE_BROADCAST, around_ring(ranks, size), start);
}

Status ranks_agree(Ranks *ranks, Status status, Error *error) {
    double lowest = status == STATUS_OK ? ranks->count : ranks->self;
    TRY(ranks_all_reduce(ranks, &lowest, 1, PRECISION_DOUBLE, AGGREGATE_MIN, error));
    if (lowest == ranks->count) {
        return status;
    }
    Error agreed = lowest == ranks->self ? *error : (Error){0};
    TRY(ranks_broadcast(ranks, &agreed, sizeof agreed, (int)lowest, error));
    *error = agreed;
    return STATUS_FAILED;
}

static Status gather_at_once(const Ranks *ranks, void *bytes, const int64_t *starts, Error *error) {
    int *sizes = memory_allocate(ranks->count, 2 * sizeof(int));
    if (!sizes) {
        return FAIL_MEMORY(error);
    }
    int *short_starts = sizes + ranks->count;
    for (int r = 0; r < ranks->count; r++) {
        sizes[r] = (int)(starts[r + 1] - starts[r]);
        short_starts[r] = (int)starts[r];
    }
    Status status = ranks->transport->all_gather(bytes, sizes, short_starts, error);
    memory_free(sizes);
    return status;
}

Status ranks_all_gather(Ranks *ranks, void *bytes, const int64_t *starts, Error *error) {
    int64_t start = clock_nanoseconds();
    bool is_long = starts[ranks->count] > ranks->piece_bytes;
    TRY(is_long ? STATUS_OK : gather_at_once(ranks, bytes, starts, error));
    for (int r = 0; is_long && r < ranks->count; r++) {
        TRY(broadcast_pieces(ranks, (char *)bytes + starts[r], starts[r + 1] - starts[r], r,
                             error));
    }
    return record(ranks, COLLECTIVE_ALL_GATHER, around_ring(ranks, starts[ranks->count] - *starts),
                  start);
}

Status ranks_all_gather_equal(Ranks *ranks, void *bytes, int64_t size, Error *error) {
    int64_t start = clock_nanoseconds();
    bool is_long = size * ranks->count > ranks->piece_bytes;
    TRY(is_long ? STATUS_OK : ranks->transport->all_gather_equal(bytes, (int)size, error));
    for (int r = 0; is_long && r < ranks->count; r++) {
        TRY(broadcast_pieces(ranks, (char *)bytes + r * size, size, r, error));
    }
    return record(ranks, COLLECTIVE_ALL_GATHER, around_ring(ranks, size * ranks->count), start);
}

static Parcel piece_of(const Ranks *ranks, Parcel parcel, int64_t done) {
    int64_t size = min_int(ranks->piece_bytes, parcel.size - done);
    return size > 0 ? (Parcel){parcel.rank, (char *)parcel.bytes + done, size} : (Parcel){0};
}

Status ranks_exchange(Ranks *ranks, Parcel outgoing, Parcel incoming, Error *error) {
    int64_t start = clock_nanoseconds();
    int64_t longer = max_int(outgoing.size, incoming.size);
    for (int64_t done = 0; done < longer; done += ranks->piece_bytes) {
        TRY(ranks->transport->exchange(piece_of(ranks, outgoing, done),
                                       piece_of(ranks, incoming, done), error));
    }
    return longer > 0 ? record(ranks, COLLECTIVE_EXCHANGE, outgoing.size, start) : STATUS_OK;
}

static int64_t ranks_bytes_sent(const Ranks *ranks) {
    int64_t bytes = 0;
    for (int i = 0; i < COLLECTIVE_COUNT; i++) {
        bytes += ranks->traffic[i].bytes;
    }
    return bytes;
}

void ranks_report(const Ranks *ranks, Text *out) {
    static const char *const names[COLLECTIVE_COUNT] = {"all-reduce", "all-gather", "broadcast",
                                                        "exchange"};
    text_format(out, "ranks: %d\nbytes sent by rank %d: %" PRId64 "\n", ranks->count, ranks->self,
                ranks_bytes_sent(ranks));
    text_format(out, "%-19s %14s %10s %10s\n", "collective", "bytes", "seconds", "count");
    for (int i = 0; i < COLLECTIVE_COUNT; i++) {
        const RankTraffic *traffic = &ranks->traffic[i];
        if (traffic->calls > 0) {
            text_format(out, "%-19s %14" PRId64 " %10.3f %10" PRId64 "\n", names[i], traffic->bytes,
                        (double)traffic->nanoseconds / 1e9, traffic->calls);
        }
    }
}
