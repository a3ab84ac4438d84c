#include "lang/arena.h"

#include "lib/base/memory.h"

#include <limits.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { CHUNK_BYTES = 32 << 10 };

typedef struct Chunk {
    alignas(max_align_t) struct Chunk *previous;
} Chunk;

typedef struct MapEntry {
    const char *name;
    void *value;
} MapEntry;

void failure_escape(Failure *failure, Site site) {
    failure->site = site;
    longjmp(failure->escape, 1);
}

void *arena_try_allocate(Arena *arena, size_t bytes) {
    bytes += -bytes % alignof(int64_t);
    if (!arena->next || bytes > arena->left) {
        size_t capacity = bytes > CHUNK_BYTES ? bytes : CHUNK_BYTES;
        Chunk *chunk = memory_allocate(1, sizeof(Chunk) + capacity);
        if (!chunk) {
            return NULL;
        }
        chunk->previous = arena->chunks;
        arena->chunks = chunk;
        arena->next = (char *)(chunk + 1);
        arena->left = capacity;
    }
    char *block = arena->next;
    arena->next += bytes;
    arena->left -= bytes;
    return memset(block, 0, bytes);
}

void *arena_allocate(Arena *arena, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > INT_MAX) {
        FAIL_AT(arena->failure, (Site){0}, "the script is too large to compile");
    }
    void *block = arena_try_allocate(arena, bytes);
    if (!block) {
        FAIL_AT(arena->failure, (Site){0}, "out of memory");
    }
    return block;
}

char *arena_copy(Arena *arena, const char *chars, size_t length) {
    return memcpy(arena_allocate(arena, length + 1, 1), chars, length);
}

char *arena_format(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_allocate(arena, bytes, 1);
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

void arena_rewind(Arena *arena, const Arena *earlier) {
    while (arena->chunks != earlier->chunks) {
        Chunk *chunk = arena->chunks;
        arena->chunks = chunk->previous;
        memory_free(chunk);
    }
    *arena = *earlier;
}

void arena_free(Arena *arena) {
    arena_rewind(arena, &(Arena){.failure = arena->failure});
}

void *array_grow(Arena *arena, void *items, int *capacity, size_t size) {
    size_t count = (size_t)*capacity;
    size_t larger = count ? 2 * count : 4;
    void *grown = arena_allocate(arena, larger, size);
    *capacity = (int)larger;
    return count ? memcpy(grown, items, count * size) : grown;
}

static MapEntry *find_entry(const Map *map, const char *name) {
    for (size_t slot = hash_more(0, name, strlen(name));; slot++) {
        MapEntry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0) {
            return entry;
        }
    }
}

void *map_get(const Map *map, const char *name) {
    return map->count ? find_entry(map, name)->value : NULL;
}

void map_set(Arena *arena, Map *map, const char *name, void *value) {
    if (2 * map->count >= map->capacity) {
        Map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
        larger.entries = NEW_ARRAY(arena, MapEntry, larger.capacity);
        for (size_t slot = 0; slot < map->capacity; slot++) {
            if (map->entries[slot].name) {
                *find_entry(&larger, map->entries[slot].name) = map->entries[slot];
            }
        }
        *map = larger;
    }
    MapEntry *entry = find_entry(map, name);
    map->count += !entry->name;
    *entry = (MapEntry){name, value};
}
