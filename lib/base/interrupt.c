#include "lib/base/interrupt.h"

static const atomic_bool never;
_Thread_local const atomic_bool *interrupt_flag = &never;

typedef struct Skippable {
    Task *task;
    void *context;
} Skippable;

static void run_or_skip(void *context, int64_t index, int worker) {
    const Skippable *skippable = context;
    if (!is_interrupted()) {
        skippable->task(skippable->context, index, worker);
    }
}

void parallel_until_interrupted(int64_t count, Task *task, void *context) {
    if (count == 1) {
        task(context, 0, 0);
    } else {
        parallel_for(count, run_or_skip, &(Skippable){task, context});
    }
}
