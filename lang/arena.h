// The compiler's memory and its way out. All that it allocates lives in arenas, so a failure can
// jump straight back to the entry point and leak nothing.
#ifndef GRAM_LANG_ARENA_H
#define GRAM_LANG_ARENA_H

#include "lang/source.h"
#include "lib/base/error.h"
#include "lib/base/hash.h"

#include <setjmp.h>

typedef struct Failure {
    jmp_buf escape;
    Site site;
    Error error;
    const char *statement; // where the parser last began one
    bool wants_more_text;  // a syntax error that is due to the text ending too soon
} Failure;

_Noreturn void failure_escape(Failure *failure, Site site);

#define FAIL_AT(failure, site, ...) \
    (error_set(&(failure)->error, __VA_ARGS__), failure_escape(failure, site))

typedef struct Arena {
    Failure *failure;
    struct Chunk *chunks;
    char *next;
    size_t left;
} Arena;

void *arena_allocate(Arena *arena, size_t count, size_t size); // zeroed
void *arena_try_allocate(Arena *arena, size_t bytes);          // NULL instead of escaping
char *arena_copy(Arena *arena, const char *chars, size_t length);
__attribute__((format(printf, 2, 3))) char *arena_format(Arena *arena, const char *format, ...);
void arena_free(Arena *arena);
void arena_rewind(Arena *arena, const Arena *earlier); // frees all since that copy was made

#define NEW(arena, Type) ((Type *)arena_allocate(arena, 1, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_allocate(arena, count, sizeof(Type)))

// A growing array. A zeroed one is empty.
#define ARRAY(Type)          \
    struct {                 \
        Type *items;         \
        int count, capacity; \
    }

void *array_grow(Arena *arena, void *items, int *capacity, size_t size);

#define PUSH(arena, array, ...)                                                                \
    do {                                                                                       \
        __typeof__(*(array).items) item_ = (__VA_ARGS__);                                      \
        if ((array).count == (array).capacity) {                                               \
            (array).items = array_grow(arena, (array).items, &(array).capacity, sizeof item_); \
        }                                                                                      \
        (array).items[(array).count++] = item_;                                                \
    } while (0)

// From names, which it does not copy, to pointers. A zeroed one is empty.
typedef struct Map {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

void *map_get(const Map *map, const char *name); // NULL if absent
void map_set(Arena *arena, Map *map, const char *name, void *value);

#endif
