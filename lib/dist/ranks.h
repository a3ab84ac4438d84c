// The processes of a job that an MPI launcher started. Every rank makes the same calls in the same
// order, from the thread that joined and never from the pool's.
#ifndef GRAM_DIST_RANKS_H
#define GRAM_DIST_RANKS_H

#include "lib/base/integers.h"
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
    uint64_t machine;            // the same number on all of those, and on no others
    int64_t piece_bytes;         // MPI counts in 32 bits, so longer messages go in pieces
    RankTraffic traffic[COLLECTIVE_COUNT];
    const struct Transport *transport;
} Ranks;

// Once in a process. Without a launcher, or with one rank, it loads nothing and *ranks is NULL.
Status ranks_join(Ranks **ranks, Error *error);

// Gives this process its share of the machine's cores and memory, and one of its GPUs.
Status ranks_share_machine(Ranks *ranks, Error *error);
void ranks_unbind_lone_rank(void); // the same for the cores, in a job of one rank

// Ends this rank's part in the job, and frees `ranks`. Of the ranks that give a `complaint`, one
// writes it to standard error. If the others do not come soon, this one leaves without them, and
// the launcher ends them when it exits. Says whether every rank succeeded.
bool ranks_leave(Ranks *ranks, const char *complaint);

// Some rows, columns or turns of a loop, counted from 0.
typedef struct Stretch {
    int64_t first, count;
} Stretch;

// Shares differ by at most one, and may be empty.
static inline Stretch ranks_share(const Ranks *ranks, int64_t extent, int rank) {
    int64_t first = (int64_t)((__int128)extent * rank / ranks->count);
    return (Stretch){first, (int64_t)((__int128)extent * (rank + 1) / ranks->count) - first};
}

// What they have in common, counted from the start of `frame`.
static inline Stretch stretch_within(Stretch stretch, Stretch frame) {
    int64_t first = max_int(stretch.first - frame.first, 0);
    int64_t end = min_int(stretch.first + stretch.count - frame.first, frame.count);
    return first < end ? (Stretch){first, end - first} : (Stretch){0};
}

// If any rank brings a failure, all fail with the message of the lowest.
Status ranks_agree(Ranks *ranks, Status status, Error *error);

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

void ranks_report(const Ranks *ranks, Text *out); // for -stats

#endif
