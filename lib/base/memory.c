#include "lib/base/memory.h"

#include "lib/base/memory_limit.h"

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *memory_resize(void *block, size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        return NULL;
    }
    return realloc(block, bytes ? bytes : 1);
}

void *memory_allocate(size_t count, size_t size) {
    return memory_resize(NULL, count, size);
}

void *memory_allocate_zeroed(size_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void memory_free(void *block) {
    free(block);
}

enum {
    POOLED_BYTES = 32 << 10, // below this, malloc's own free lists serve well
    POOL_SLOTS = 256,
    PAGE_BYTES = 4096,
    SIZE_STEP_BITS = 5,
    HUGE_PAGE_BYTES = 2 << 20,
    POOL_SLACK_BYTES = 64 << 20,
};

// Sits just below each buffer.
typedef struct Block {
    char *start;
    size_t bytes;       // whole pages; 0 for a buffer from malloc
    const char *origin; // of the mapping that it is, or was cut from
} Block;

static struct {
    pthread_mutex_t lock;
    Block idle[POOL_SLOTS]; // oldest first
    int idle_count;
    size_t idle_bytes, live_bytes, peak_bytes, limit;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static Block take_idle(int slot) {
    Block block = pool.idle[slot];
    pool.idle_count--;
    memmove(&pool.idle[slot], &pool.idle[slot + 1], (pool.idle_count - slot) * sizeof(Block));
    pool.idle_bytes -= block.bytes;
    ASAN_UNPOISON_MEMORY_REGION(block.start, block.bytes);
    return block;
}

static void unmap_oldest(void) {
    Block block = take_idle(0);
    munmap(block.start, block.bytes);
}

// The newest block that wastes little: it is the likeliest to be in cache.
static int find_idle(size_t bytes) {
    for (int slot = pool.idle_count - 1; slot >= 0; slot--) {
        size_t size = pool.idle[slot].bytes;
        if (size >= bytes && size - bytes <= bytes / 4) {
            return slot;
        }
    }
    return -1;
}

// Idle blocks may lift the footprint only a little above the most that was ever in use.
static bool is_too_full_for(size_t bytes) {
    size_t live = pool.live_bytes + bytes;
    size_t peak = live > pool.peak_bytes ? live : pool.peak_bytes;
    size_t allowed = peak + peak / 8 + POOL_SLACK_BYTES;
    allowed = allowed < pool.limit ? allowed : pool.limit;
    return pool.idle_count > 0 && live + pool.idle_bytes > allowed;
}

// The front of the smallest idle block that is larger, if there is one.
static Block cut_idle(size_t bytes) {
    Block *whole = NULL;
    for (Block *idle = pool.idle; idle < pool.idle + pool.idle_count; idle++) {
        whole = idle->bytes > bytes && (!whole || idle->bytes < whole->bytes) ? idle : whole;
    }
    if (!whole) {
        return (Block){0};
    }
    Block front = {whole->start, bytes, whole->origin};
    whole->start += bytes;
    whole->bytes -= bytes;
    pool.idle_bytes -= bytes;
    ASAN_UNPOISON_MEMORY_REGION(front.start, front.bytes);
    return front;
}

// Takes in the idle neighbours that were cut from the same mapping.
static Block rejoined(Block block) {
    for (int slot = pool.idle_count - 1; slot >= 0; slot--) {
        Block idle = pool.idle[slot];
        bool comes_before = idle.start + idle.bytes == block.start;
        if (idle.origin == block.origin &&
            (comes_before || idle.start == block.start + block.bytes)) {
            block.start = comes_before ? idle.start : block.start;
            block.bytes += take_idle(slot).bytes;
        }
    }
    return block;
}

static Block map_block(size_t bytes) {
    while (is_too_full_for(bytes)) {
        unmap_oldest();
    }
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return (Block){0};
    }
    if (bytes >= HUGE_PAGE_BYTES) {
        madvise(start, bytes, MADV_HUGEPAGE);
    }
    return (Block){start, bytes, start};
}

// Needs the lock.
static size_t settle_limit(void) {
    if (pool.limit == 0) {
        pool.limit = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    }
    return pool.limit;
}

static Block acquire_block(size_t bytes, bool *fresh) {
    Block block = {0};
    pthread_mutex_lock(&pool.lock);
    settle_limit();
    if (bytes <= pool.limit && pool.live_bytes <= pool.limit - bytes) {
        int slot = find_idle(bytes);
        if (slot >= 0) {
            block = take_idle(slot);
        } else if (is_too_full_for(bytes)) {
            // A loop over many sizes would otherwise unmap, each turn, what it needs in the next.
            block = cut_idle(bytes);
        }
        *fresh = !block.start;
        block = *fresh ? map_block(bytes) : block;
        pool.live_bytes += block.bytes;
        pool.peak_bytes = pool.live_bytes > pool.peak_bytes ? pool.live_bytes : pool.peak_bytes;
    }
    pthread_mutex_unlock(&pool.lock);
    return block;
}

static void *allocate_buffer(size_t count, size_t size, bool zeroed) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) {
        return NULL;
    }
    size_t padded = bytes + sizeof(Block) + BUFFER_ALIGNMENT;
    bool fresh = false;
    Block block = {0};
    if (bytes < POOLED_BYTES) {
        block.start = memory_allocate(padded, 1);
    } else {
        // Sizes come in steps, so that a matrix that grows a little still finds a pooled block.
        size_t step = (size_t)1 << (63 - __builtin_clzll(padded) - SIZE_STEP_BITS);
        step = step > PAGE_BYTES ? step : PAGE_BYTES;
        padded = (padded + step - 1) / step * step;
        block = acquire_block(padded, &fresh);
    }
    if (!block.start) {
        return NULL;
    }
    char *buffer = block.start + sizeof(Block);
    buffer += -(uintptr_t)buffer % BUFFER_ALIGNMENT;
    ((Block *)buffer)[-1] = block;
    char *end = block.start + (block.bytes ? block.bytes : padded);
    ASAN_POISON_MEMORY_REGION(buffer + bytes, (size_t)(end - (buffer + bytes)));
    return zeroed && !fresh ? memset(buffer, 0, bytes) : buffer;
}

void *buffer_allocate(size_t count, size_t size) {
    return allocate_buffer(count, size, false);
}

void *buffer_allocate_zeroed(size_t count, size_t size) {
    return allocate_buffer(count, size, true);
}

void buffer_free(void *buffer) {
    if (!buffer) {
        return;
    }
    Block block = ((Block *)buffer)[-1];
    if (block.bytes == 0) {
        memory_free(block.start);
        return;
    }
    pthread_mutex_lock(&pool.lock);
    pool.live_bytes -= block.bytes;
    block = rejoined(block);
    ASAN_POISON_MEMORY_REGION(block.start, block.bytes);
    if (pool.idle_count == POOL_SLOTS) {
        unmap_oldest();
    }
    pool.idle[pool.idle_count++] = block;
    pool.idle_bytes += block.bytes;
    pthread_mutex_unlock(&pool.lock);
}

size_t buffer_peak_bytes(void) {
    pthread_mutex_lock(&pool.lock);
    size_t peak = pool.peak_bytes;
    pthread_mutex_unlock(&pool.lock);
    return peak;
}

size_t buffer_limit(void) {
    pthread_mutex_lock(&pool.lock);
    size_t limit = settle_limit();
    pthread_mutex_unlock(&pool.lock);
    return limit;
}

void buffer_set_limit(size_t bytes) {
    pthread_mutex_lock(&pool.lock);
    pool.limit = bytes;
    pthread_mutex_unlock(&pool.lock);
}
