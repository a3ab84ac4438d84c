// Stopping long work early.
#ifndef GRAM_BASE_INTERRUPT_H
#define GRAM_BASE_INTERRUPT_H

#include "lib/base/error.h"
#include "lib/base/threads.h"

#include <stdatomic.h>
#include <stdbool.h>

// Once set, each stays set until the run has ended.
typedef struct Interrupt {
    atomic_bool is_wanted;
    atomic_bool was_noticed; // so work may have been skipped
} Interrupt;

// That of the interpreter that this thread works for; never NULL. The pool hands it to its workers.
extern _Thread_local Interrupt *current_interrupt;

static inline bool is_interrupted(void) {
    Interrupt *interrupt = current_interrupt;
    if (!atomic_load_explicit(&interrupt->is_wanted, memory_order_relaxed)) {
        return false;
    }
    interrupt->was_noticed = true;
    return true;
}

// Gives `status`, or a failure if work may have been skipped.
static inline Status unless_interrupted(Status status, Error *error) {
    return atomic_load_explicit(&current_interrupt->was_noticed, memory_order_relaxed)
               ? FAIL(error, "interrupted")
               : status;
}

static inline Status poll_interrupt(Error *error) {
    return is_interrupted() ? FAIL(error, "interrupted") : STATUS_OK;
}

// Says whether one was wanted.
bool interrupt_clear(Interrupt *interrupt);

// For work that overwrites its inputs, and so could not be run again: if `is_masked`, this thread
// notices no interrupt until what this gives is current again.
Interrupt *interrupt_mask(bool is_masked);

// As parallel_for, but an interrupt skips the tasks that are left. It is only for tasks that
// compute cells, and no counts or positions: whoever started the operation then drops the result.
void parallel_until_interrupted(int64_t count, Task *task, void *context);

#endif
