// The only file that knows MPI.
#include "lib/dist/transport.h"

#include <mpi.h>

// MPI itself belongs to the process.
static MPI_Comm notices;
static MPI_Op least, greatest;

static Status check(int code, const char *call, Error *error) {
    if (code == MPI_SUCCESS) {
        return STATUS_OK;
    }
    char reason[MPI_MAX_ERROR_STRING];
    int length = 0;
    bool is_known = MPI_Error_string(code, reason, &length) == MPI_SUCCESS;
    return FAIL(error, "%s failed: %s", call, is_known ? reason : "unknown error");
}

#define CHECKED(call, ...) check(call(__VA_ARGS__), #call, error)

// MPI_MIN and MPI_MAX may drop a NaN.
static void keep_extremes(const void *from, void *into, int count, MPI_Datatype type, double sign) {
    for (int i = 0; i < count; i++) {
        double given = type == MPI_DOUBLE ? ((const double *)from)[i] : ((const float *)from)[i];
        double held = type == MPI_DOUBLE ? ((double *)into)[i] : ((float *)into)[i];
        double kept = given != given || sign * given > sign * held ? given : held;
        if (type == MPI_DOUBLE) {
            ((double *)into)[i] = kept;
        } else {
            ((float *)into)[i] = (float)kept;
        }
    }
}

// NOLINTBEGIN(readability-non-const-parameter): the signature is MPI's
static void keep_least(void *from, void *into, int *count, MPI_Datatype *type) {
    keep_extremes(from, into, *count, *type, -1);
}

static void keep_greatest(void *from, void *into, int *count, MPI_Datatype *type) {
    keep_extremes(from, into, *count, *type, 1);
}
// NOLINTEND(readability-non-const-parameter)

static Status count_neighbours(Ranks *ranks, Error *error) {
    MPI_Comm machine = MPI_COMM_NULL;
    TRY(CHECKED(MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL,
                &machine));
    TRY(CHECKED(MPI_Comm_rank, machine, &ranks->local_self));
    TRY(CHECKED(MPI_Comm_size, machine, &ranks->local_count));
    ranks->machine = (uint64_t)ranks->self;
    TRY(CHECKED(MPI_Bcast, &ranks->machine, 1, MPI_UINT64_T, 0, machine));
    return CHECKED(MPI_Comm_free, &machine);
}

static Status start(Ranks *ranks, Error *error) {
    int has_started = 0; // a second start would abort the process
    TRY(CHECKED(MPI_Initialized, &has_started));
    if (has_started) {
        return FAIL(error, "cannot join the job: this process has already started MPI");
    }
    int level = MPI_THREAD_SINGLE;
    TRY(CHECKED(MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED, &level));
    if (level < MPI_THREAD_FUNNELED) {
        return FAIL(error, "this MPI library does not allow threads");
    }
    TRY(CHECKED(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    TRY(CHECKED(MPI_Comm_rank, MPI_COMM_WORLD, &ranks->self));
    TRY(CHECKED(MPI_Comm_size, MPI_COMM_WORLD, &ranks->count));
    TRY(CHECKED(MPI_Comm_dup, MPI_COMM_WORLD, &notices));
    const int commutes = 0; // 0 and -0 tie, and every rank must keep the same one
    TRY(CHECKED(MPI_Op_create, keep_least, commutes, &least));
    TRY(CHECKED(MPI_Op_create, keep_greatest, commutes, &greatest));
    return count_neighbours(ranks, error);
}

static Status stop(Error *error) {
    TRY(CHECKED(MPI_Op_free, &least));
    TRY(CHECKED(MPI_Op_free, &greatest));
    TRY(CHECKED(MPI_Comm_free, &notices));
    return check(MPI_Finalize(), "MPI_Finalize", error);
}

static Status all_reduce(void *values, int count, Precision precision, Aggregate aggregate,
                         Error *error) {
    MPI_Op how = aggregate == AGGREGATE_MIN       ? least
                 : aggregate == AGGREGATE_MAX     ? greatest
                 : aggregate == AGGREGATE_PRODUCT ? MPI_PROD
                                                  : MPI_SUM;
    return CHECKED(MPI_Allreduce, MPI_IN_PLACE, values, count,
                   precision == PRECISION_DOUBLE ? MPI_DOUBLE : MPI_FLOAT, how, MPI_COMM_WORLD);
}

static Status all_gather(void *bytes, const int *sizes, const int *starts, Error *error) {
    return CHECKED(MPI_Allgatherv, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, bytes, sizes, starts,
                   MPI_BYTE, MPI_COMM_WORLD);
}

static Status all_gather_equal(void *bytes, int size, Error *error) {
    return CHECKED(MPI_Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, bytes, size, MPI_BYTE,
                   MPI_COMM_WORLD);
}

static Status broadcast(void *bytes, int size, int root, Error *error) {
    return CHECKED(MPI_Bcast, bytes, size, MPI_BYTE, root, MPI_COMM_WORLD);
}

static int peer(Parcel parcel) {
    return parcel.size > 0 ? parcel.rank : MPI_PROC_NULL;
}

static Status exchange(Parcel outgoing, Parcel incoming, Error *error) {
    return CHECKED(MPI_Sendrecv, outgoing.bytes, (int)outgoing.size, MPI_BYTE, peer(outgoing), 0,
                   incoming.bytes, (int)incoming.size, MPI_BYTE, peer(incoming), 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
}

static Status post_notice(int rank, int notice, Error *error) {
    MPI_Request request = MPI_REQUEST_NULL;
    // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): a freed request completes by itself
    TRY(CHECKED(MPI_Isend, NULL, 0, MPI_BYTE, rank, notice, notices, &request));
    return CHECKED(MPI_Request_free, &request);
    // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
}

static Status take_notice(int *rank, int *notice, Error *error) {
    int has_come = 0;
    MPI_Status status;
    TRY(CHECKED(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, notices, &has_come, &status));
    if (!has_come) {
        return STATUS_DECLINED;
    }
    *rank = status.MPI_SOURCE;
    *notice = status.MPI_TAG;
    return CHECKED(MPI_Recv, NULL, 0, MPI_BYTE, *rank, *notice, notices, MPI_STATUS_IGNORE);
}

__attribute__((visibility("default")))
const Transport gram_transport = {start,     stop,     all_reduce,  all_gather, all_gather_equal,
                                  broadcast, exchange, post_notice, take_notice};
