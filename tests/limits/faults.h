// Allocations that fail on demand. The linker sends libgram's calls here, by --wrap.
#ifndef GRAM_TESTS_LIMITS_FAULTS_H
#define GRAM_TESTS_LIMITS_FAULTS_H

#include "lang/arena.h"
#include "lib/base/memory.h"
#include "lib/gpu/pool.h"

#include <stdatomic.h>

typedef struct Faults {
    long first;    // counted from 1; 0 for none
    bool persists; // all later allocations fail too
    bool counts_arenas;
} Faults;

static Faults faults;
static atomic_long requests, live_blocks;

static void start_faults(Faults wanted) {
    requests = 0;
    faults = wanted;
}

// Whether any allocation failed.
static bool stop_faults(void) {
    bool was_reached = faults.first > 0 && requests >= faults.first;
    faults = (Faults){0};
    return was_reached;
}

static bool fails(void) {
    long number = ++requests;
    return faults.first > 0 && (faults.persists ? number >= faults.first : number == faults.first);
}

static void *counted(void *block) {
    live_blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
#define WRAP_ALLOCATOR(name)                                         \
    WRAP(name);                                                      \
    void *__wrap_##name(size_t count, size_t size) {                 \
        return fails() ? NULL : counted(__real_##name(count, size)); \
    }
#define WRAP_FREE(name)               \
    WRAP(name);                       \
    void __wrap_##name(void *block) { \
        live_blocks -= block != NULL; \
        __real_##name(block);         \
    }

WRAP_ALLOCATOR(memory_allocate)
WRAP_ALLOCATOR(memory_allocate_zeroed)
WRAP_ALLOCATOR(buffer_allocate)
WRAP_ALLOCATOR(buffer_allocate_zeroed)
WRAP_FREE(memory_free)
WRAP_FREE(buffer_free)

WRAP(memory_resize);
void *__wrap_memory_resize(void *block, size_t count, size_t size) {
    void *resized = fails() ? NULL : __real_memory_resize(block, count, size);
    return block ? resized : counted(resized);
}

// An arena takes memory only now and then, but that may be at any of its requests.
WRAP(arena_allocate);
void *__wrap_arena_allocate(Arena *arena, size_t count, size_t size) {
    if (faults.counts_arenas && fails()) {
        FAIL_AT(arena->failure, (Site){0}, "out of memory");
    }
    return __real_arena_allocate(arena, count, size);
}

WRAP(pool_take);
Allocation *__wrap_pool_take(Device *device, size_t bytes) {
    return fails() ? NULL : counted(__real_pool_take(device, bytes));
}

WRAP(pool_give);
void __wrap_pool_give(Pool *pool, Allocation *allocation) {
    live_blocks--;
    __real_pool_give(pool, allocation);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#endif
