#include "lib/base/interrupt.h"

static Interrupt never;
_Thread_local Interrupt *current_interrupt = &never;

bool interrupt_clear(Interrupt *interrupt) {
    atomic_store_explicit(&interrupt->was_noticed, false, memory_order_relaxed);
    return atomic_load_explicit(&interrupt->is_wanted, memory_order_relaxed) &&
           atomic_exchange(&interrupt->is_wanted, false);
}

Interrupt *interrupt_mask(bool is_masked) {
    Interrupt *before = current_interrupt;
    current_interrupt = is_masked ? &never : before;
    return before;
}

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
