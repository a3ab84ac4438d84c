// Every host allocation passes through here. All of these return NULL when memory runs out or
// would pass its limit (memory_limit.h), and a valid pointer for zero bytes.
#ifndef GRAM_BASE_MEMORY_H
#define GRAM_BASE_MEMORY_H

#include <stddef.h>

void *memory_allocate(size_t count, size_t size);
void *memory_allocate_zeroed(size_t count, size_t size);
void *memory_resize(void *block, size_t count, size_t size); // on failure `block` stays valid
void memory_free(void *block);

// Buffers hold matrix cells and kernels' large scratch space. They are aligned for SIMD, and
// pooled: faulting in fresh pages costs more than most arithmetic.
enum { BUFFER_ALIGNMENT = 64 };
void *buffer_allocate(size_t count, size_t size);
void *buffer_allocate_zeroed(size_t count, size_t size); // fresh pages stay untouched
void buffer_free(void *buffer);

size_t buffer_peak_bytes(void);

#endif
