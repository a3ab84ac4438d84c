#include "lib/base/stack.h"

#include "lib/base/integers.h"

#include <pthread.h>

// An unlimited stack is reported as all free address space.
enum { LARGEST_STACK_BYTES = 1 << 30 };

StackRoom stack_room(void) {
    static _Thread_local int64_t top, size;
    pthread_attr_t attributes;
    if (size == 0 && pthread_getattr_np(pthread_self(), &attributes) == 0) {
        void *lowest = NULL;
        size_t bytes = 0;
        pthread_attr_getstack(&attributes, &lowest, &bytes);
        pthread_attr_destroy(&attributes);
        top = (int64_t)((uintptr_t)lowest + bytes);
        size = min_int((int64_t)bytes, LARGEST_STACK_BYTES);
    }
    int64_t used = size == 0 ? 0 : top - (int64_t)(uintptr_t)__builtin_frame_address(0);
    int64_t whole = size == 0 ? LARGEST_STACK_BYTES : size;
    return (StackRoom){whole - used, whole};
}
