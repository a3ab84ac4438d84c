// How the ranks on one machine share its cores, memory and GPUs.
#include "lib/base/hash.h"
#include "lib/base/memory.h"
#include "lib/base/memory_limit.h"
#include "lib/base/processor.h"
#include "lib/base/threads.h"
#include "lib/dist/ranks.h"
#include "lib/gpu/modules.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Open MPI passes its options on in the environment.
static bool is_bound_by_default(void) {
    static const char *const choices[] = {"OMPI_MCA_hwloc_base_binding_policy",
                                          "OMPI_MCA_hwloc_base_cpu_set",
                                          "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_orte_rankfile"};
    const char *mapping = getenv("OMPI_MCA_rmaps_base_mapping_policy");
    bool is_chosen = mapping && strcasestr(mapping, "pe=");
    for (int i = 0; i < COUNT_OF(choices); i++) {
        is_chosen |= getenv(choices[i]) != NULL;
    }
    return getenv("OMPI_MCA_orte_bound_at_launch") && !is_chosen;
}

// Unasked, mpirun binds each of a few ranks to one core, which would leave the others idle.
static void find_processors(int local_count, cpu_set_t *allowed) {
    CPU_ZERO(allowed);
    if (sched_getaffinity(0, sizeof *allowed, allowed) == 0 && is_bound_by_default() &&
        (long)CPU_COUNT(allowed) * local_count < sysconf(_SC_NPROCESSORS_ONLN)) {
        cpu_set_t all;
        memset(&all, 0xff, sizeof all); // the kernel keeps those that the job may use
        if (sched_setaffinity(0, sizeof all, &all) == 0) {
            sched_getaffinity(0, sizeof *allowed, allowed);
        }
    }
}

void ranks_unbind_lone_rank(void) {
    const char *count = getenv("OMPI_COMM_WORLD_SIZE");
    if (count && strcmp(count, "1") == 0) {
        find_processors(1, &(cpu_set_t){0});
    }
}

// Its processors, divided by the number of ranks that have the same.
static Status count_threads(Ranks *ranks, uint64_t *places, double *threads, Error *error) {
    cpu_set_t allowed;
    find_processors(ranks->local_count, &allowed);
    uint64_t own = places[ranks->self] = hash_more(ranks->machine, &allowed, sizeof allowed);
    TRY(ranks_all_gather_equal(ranks, places, sizeof *places, error));
    int sharers = 1;
    for (int r = 0; r < ranks->count; r++) {
        sharers += r != ranks->self && places[r] == own;
    }
    *threads = (double)max_int(1, CPU_COUNT(&allowed) / sharers);
    return STATUS_OK;
}

Status ranks_share_machine(Ranks *ranks, Error *error) {
    enum { THREADS, SIMD, MINUS_SIMD };
    double least[] = {[SIMD] = processor_simd(), [MINUS_SIMD] = -(double)processor_simd()};
    uint64_t *places = memory_allocate(ranks->count, sizeof *places);
    Status status =
        places ? count_threads(ranks, places, &least[THREADS], error) : FAIL_MEMORY(error);
    memory_free(places);
    TRY(status);
    // The thread count decides which loops run on workers, and the SIMD level how sums round.
    TRY(ranks_all_reduce(ranks, least, COUNT_OF(least), PRECISION_DOUBLE, AGGREGATE_MIN, error));
    if (least[SIMD] != -least[MINUS_SIMD]) {
        return FAIL(error,
                    "the ranks' processors differ and would round differently; set "
                    "GRAM_SIMD=%s on all of them",
                    least[SIMD] == SIMD_AVX2 ? "avx2" : "portable");
    }
    threads_set_count((int)least[THREADS]);
    memory_set_limit(memory_limit() / ranks->local_count);
    modules_prefer_gpu(ranks->local_self);
    return STATUS_OK;
}
