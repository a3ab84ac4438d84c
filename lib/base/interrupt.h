// Stopping long work early.
#ifndef GRAM_BASE_INTERRUPT_H
#define GRAM_BASE_INTERRUPT_H

#include "lib/base/error.h"
#include "lib/base/threads.h"

#include <stdatomic.h>
#include <stdbool.h>

// The flag of the interpreter that this thread works for; never NULL. The pool hands it to its
// workers. Once set, it stays set until the run has ended.
extern _Thread_local const atomic_bool *interrupt_flag;

static inline bool is_interrupted(void) {
    return atomic_load_explicit(interrupt_flag, memory_order_relaxed);
}

// As parallel_for, but an interrupt skips the tasks that are left. It is only for tasks that
// compute cells, and no counts or positions: whoever started the operation then drops the result.
void parallel_until_interrupted(int64_t count, Task *task, void *context);

// Gives `status`, or a failure if work may have been skipped.
static inline Status unless_interrupted(Status status, Error *error) {
    return is_interrupted() ? FAIL(error, "interrupted") : status;
}

#endif
