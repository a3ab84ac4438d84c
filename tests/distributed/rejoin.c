// MPI starts once in a process, so a second join must fail with a message, and not abort.
#include "include/gram.h"

#include <stdlib.h>

int main(void) {
    GramJob *job = NULL;
    bool has_left = gram_job_join(&job) && job && gram_job_leave(job, true);
    return has_left && !gram_job_join(&job) ? EXIT_SUCCESS : EXIT_FAILURE;
}
