// The limit on all that lib/base/memory.h gives out, which holds for the whole process.
#ifndef GRAM_BASE_MEMORY_LIMIT_H
#define GRAM_BASE_MEMORY_LIMIT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

void memory_set_limit(size_t bytes); // 0, the default, leaves it to the machine
size_t memory_limit(void);

typedef struct Refusal {
    size_t wanted, used;
    size_t limit; // 0 if it was the system that refused
} Refusal;

Refusal memory_take_refusal(void); // the last one, once; zeroed if there is none

// Whether a failure's message says that memory ran out.
static inline bool blames_memory(const char *message) {
    return strstr(message, "out of memory") != NULL;
}

// The machine's memory, or the least that this process's cgroups and those above them allow.
// /proc and /sys are sought under `root`.
size_t machine_memory(const char *root);

#endif
