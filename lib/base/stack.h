#ifndef GRAM_BASE_STACK_H
#define GRAM_BASE_STACK_H

#include <stdint.h>

typedef struct StackRoom {
    int64_t left, size; // in bytes
} StackRoom;

// Of the calling thread. Its first call is slow, so work that is shallow should never ask.
StackRoom stack_room(void);

#endif
