// A few distinct names, in the order of their adding.
#ifndef GRAM_LANG_NAME_SET_H
#define GRAM_LANG_NAME_SET_H

#include "lang/arena.h"

#include <string.h>

typedef ARRAY(const char *) Names;

static inline bool has_name(Names names, const char *name) {
    for (int i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], name) == 0) {
            return true;
        }
    }
    return false;
}

static inline void add_name(Arena *arena, Names *names, const char *name) {
    if (!has_name(*names, name)) {
        PUSH(arena, *names, name);
    }
}

#endif
