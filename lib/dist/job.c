// Joining a launcher's job, and leaving it with one message however many ranks have failed.
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/dist/transport.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 1 << 30,
    // Most failures strike every rank at the same line. The first to arrive gives the others this
    // long to print what came before it.
    PATIENCE_NANOSECONDS = 2000000000,
    POLL_NANOSECONDS = 200000,
};

// How many ranks the launcher says that it started. srun counts only when it provides MPI.
static long launched_count(void) {
    const char *choice = getenv("GRAM_MPI");
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    count = count ? count : getenv("PMI_SIZE");
    count = count || !getenv("PMIX_RANK") ? count : getenv("SLURM_STEP_NUM_TASKS");
    return count && !(choice && strcmp(choice, "off") == 0) ? strtol(count, NULL, 10) : 1;
}

static Status start(Ranks *ranks, long expected, Error *error) {
    // Global, as MPI's own plug-ins look for its symbols.
    void *library = dlopen("libgram_mpi.so", RTLD_NOW | RTLD_GLOBAL);
    ranks->transport = library ? dlsym(library, TRANSPORT_SYMBOL) : NULL;
    if (!ranks->transport) {
        return FAIL(error, "cannot run on %ld ranks without MPI: %s", expected, dlerror());
    }
    ranks->piece_bytes = PIECE_BYTES;
    TRY(ranks->transport->start(ranks, error));
    if (ranks->count != expected) {
        return FAIL(error,
                    "%ld ranks were launched, but MPI sees %d: use the launcher of the MPI "
                    "that Gram was built with",
                    expected, ranks->count);
    }
    return STATUS_OK;
}

Status ranks_join(Ranks **ranks, Error *error) {
    *ranks = NULL;
    long expected = launched_count();
    if (expected <= 1) {
        return STATUS_OK;
    }
    Ranks *joined = memory_allocate_zeroed(1, sizeof(Ranks));
    Status status = joined ? start(joined, expected, error) : FAIL_MEMORY(error);
    if (status == STATUS_OK) {
        *ranks = joined;
    } else {
        memory_free(joined);
    }
    return status;
}

typedef enum Notice { NOTICE_SUCCEEDED, NOTICE_FAILED, NOTICE_COMPLAINED } Notice;

typedef struct Parting {
    const Ranks *ranks;
    int absent; // ranks that have not said how they ended
    bool any_failed;
    bool is_excused; // from complaining: a lower rank will, or another has
} Parting;

static Status tell_others(const Ranks *ranks, Notice notice, Error *error) {
    for (int r = 0; r < ranks->count; r++) {
        TRY(r == ranks->self ? STATUS_OK : ranks->transport->post_notice(r, (int)notice, error));
    }
    return STATUS_OK;
}

static Status await_others(Parting *parting, int64_t deadline, Error *error) {
    while (parting->absent > 0 && clock_nanoseconds() < deadline) {
        int rank = 0;
        int notice = 0;
        Status status = parting->ranks->transport->take_notice(&rank, &notice, error);
        if (status == STATUS_DECLINED) {
            nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
            continue;
        }
        TRY(status);
        parting->absent -= notice != NOTICE_COMPLAINED;
        parting->any_failed |= notice != NOTICE_SUCCEEDED;
        parting->is_excused |=
            notice == NOTICE_COMPLAINED || (notice == NOTICE_FAILED && rank < parting->ranks->self);
    }
    return STATUS_OK;
}

static Status part(Parting *parting, bool has_failed, Error *error) {
    TRY(tell_others(parting->ranks, has_failed ? NOTICE_FAILED : NOTICE_SUCCEEDED, error));
    int64_t deadline = has_failed ? clock_nanoseconds() + PATIENCE_NANOSECONDS : INT64_MAX;
    TRY(await_others(parting, deadline, error));
    // To exit now would end the job before the other rank has spoken.
    return has_failed && parting->is_excused
               ? await_others(parting, deadline + 2 * (int64_t)PATIENCE_NANOSECONDS, error)
               : STATUS_OK;
}

bool ranks_leave(Ranks *ranks, const char *complaint) {
    Error error;
    Parting parting = {ranks, .absent = ranks->count - 1, .any_failed = complaint != NULL};
    Status status = part(&parting, complaint != NULL, &error);
    if (complaint && !parting.is_excused) {
        dprintf(STDERR_FILENO, "%s", complaint);
        if (status == STATUS_OK && parting.absent > 0) {
            status = tell_others(ranks, NOTICE_COMPLAINED, &error);
        }
    }
    if (status == STATUS_OK && parting.absent == 0) {
        status = ranks->transport->stop(&error);
    }
    if (status != STATUS_OK && !complaint) {
        dprintf(STDERR_FILENO, "gram: error: %s\n", error.message);
    }
    memory_free(ranks);
    return status == STATUS_OK && !parting.any_failed;
}
