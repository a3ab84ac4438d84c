// The processes of a job that an MPI launcher started. Every rank makes the same calls in the same
// order, from the thread that joined and never from the pool's.
#ifndef GRAM_DIST_RANKS_H
#define GRAM_DIST_RANKS_H

#include "lib/base/text.h"
#include "lib/matrix/operation.h"

typedef enum Collective {
    COLLECTIVE_ALL_REDUCE,
    COLLECTIVE_ALL_GATHER,
    COLLECTIVE_BROADCAST,
    COLLECTIVE_EXCHANGE,
    COLLECTIVE_COUNT
} Collective;

// Bytes are those that the best algorithm sends from this rank; MPI does not tell its own count.
typedef struct RankTraffic {
    int64_t calls, bytes, nanoseconds;
} RankTraffic;

typedef struct Ranks {
    int self, count;             // self is from 0
    int local_self, local_count; // the same among the ranks on this machine
    int64_t piece_bytes;         // MPI counts in 32 bits, so longer messages go in pieces
    RankTraffic traffic[COLLECTIVE_COUNT];
    const struct Transport *transport;
} Ranks;

// Once in a process. Without a launcher, or with one rank, it loads nothing and *ranks is NULL.
Status ranks_join(Ranks **ranks, Error *error);

// Ends this rank's part in the job, and frees `ranks`. Of the ranks that give a `complaint`, one
// writes it to standard error. If the others do not come soon, this one leaves without them, and
// the launcher ends them when it exits. Says whether every rank succeeded.
bool ranks_leave(Ranks *ranks, const char *complaint);

// In place, by sum, product, min or max. All ranks get the same bits, and NaN spreads.
Status ranks_all_reduce(Ranks *ranks, void *values, int64_t count, Precision precision,
                        Aggregate aggregate, Error *error);

// In place: rank r supplies the bytes from starts[r] to starts[r + 1] - 1, and all get them all.
Status ranks_all_gather(Ranks *ranks, void *bytes, const int64_t *starts, Error *error);
// The same where every rank supplies `size` bytes.
Status ranks_all_gather_equal(Ranks *ranks, void *bytes, int64_t size, Error *error);

Status ranks_broadcast(Ranks *ranks, void *bytes, int64_t size, int root, Error *error);

// One side of an exchange. With no bytes it is left out; both ends must know the size.
typedef struct Parcel {
    int rank;
    void *bytes;
    int64_t size;
} Parcel;

// Sends and receives at once. Unlike the rest, it involves only the ranks that it names.
Status ranks_exchange(Ranks *ranks, Parcel outgoing, Parcel incoming, Error *error);

int64_t ranks_bytes_sent(const Ranks *ranks);
void ranks_report(const Ranks *ranks, Text *out); // for -stats

#endif
