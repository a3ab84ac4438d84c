#include "lib/base/memory.h"

#include "lib/base/integers.h"
#include "lib/base/memory_limit.h"

#include <malloc.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    POOLED_BYTES = 32 << 10, // below this, malloc's own free lists serve well
    POOL_SLOTS = 256,
    PAGE_BYTES = 4096,
    SIZE_STEP_BITS = 5,
    HUGE_PAGE_BYTES = 2 << 20,
    POOL_SLACK_BYTES = 64 << 20,
    SPARE_STEPS = 68, // sizes, a Receipt apart, up to the largest inline matrix
    ALLOWANCE_BYTES = 128 << 10,
    OVERDRAFT_BYTES = 4 << 20, // beyond the limit, for reporting that it was reached
    // Asking the machine takes a dozen system calls, so a script that needs less never does.
    ASSUMED_LIMIT_BYTES = 16 << 20,
};

// AddressSanitizer must see each block freed.
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
enum { MOST_SPARES = 0 };
#else
enum { MOST_SPARES = 8 };
#endif

static const size_t MOST_BYTES = (size_t)1 << 60;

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
    size_t idle_bytes, live_bytes, peak_bytes; // of blocks
    int64_t heap_bytes, heap_peak_bytes;       // from malloc, with all allowances
    size_t limit;
    bool knows_limit, watches_threads;
    pthread_key_t thread_end;
    Refusal refusal;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .limit = ASSUMED_LIMIT_BYTES};

// Sits just below each block from malloc, and keeps its alignment.
typedef struct Receipt {
    alignas(max_align_t) size_t charged;
    struct Receipt *next; // among the spares
} Receipt;

// What a thread has that is already counted as used, so that its small allocations share nothing
// with other threads: bytes to spend, and a few freed blocks of each small size.
static _Thread_local struct Allowance {
    size_t left, most; // `most` is 0 until the thread first settles
    Receipt *spares[SPARE_STEPS];
    uint8_t spare_counts[SPARE_STEPS];
} allowance;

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

static size_t used_bytes(void) {
    return pool.live_bytes + (pool.heap_bytes > 0 ? (size_t)pool.heap_bytes : 0);
}

static void learn_limit(void) {
    if (!pool.knows_limit) {
        // The rest is for the system, and for code, stacks and libraries.
        size_t whole = machine_memory("");
        pool.limit = whole - whole / 16 - min_int(ASSUMED_LIMIT_BYTES, (int64_t)whole / 4);
        pool.knows_limit = true;
    }
}

static bool fits(size_t bytes) {
    if (used_bytes() + bytes > pool.limit) {
        learn_limit();
    }
    return used_bytes() + bytes <= pool.limit;
}

static bool is_granted(size_t bytes) {
    if (fits(bytes)) {
        return true;
    }
    pool.refusal = (Refusal){bytes, used_bytes(), pool.limit};
    return false;
}

// What is free, here or inside malloc, must not take the footprint past the limit.
static void make_room(size_t bytes) {
    while (pool.idle_count > 0 && !fits(pool.idle_bytes + bytes)) {
        unmap_oldest();
    }
    size_t freed = (size_t)(pool.heap_peak_bytes - pool.heap_bytes);
    if (freed > pool.limit / 32 && !fits(pool.idle_bytes + freed + bytes)) {
        malloc_trim(0);
        pool.heap_peak_bytes = pool.heap_bytes;
    }
}

// After the system has refused, as under ulimit -v: whether asking again could help.
static bool gives_up_idle(size_t bytes) {
    if (pool.idle_count == 0) {
        pool.refusal = (Refusal){bytes, used_bytes(), 0};
        return false;
    }
    unmap_oldest();
    return true;
}

static void set_allowance(size_t bytes) {
    pool.heap_bytes += (int64_t)bytes - (int64_t)allowance.left;
    pool.heap_peak_bytes = max_int(pool.heap_peak_bytes, pool.heap_bytes);
    allowance.left = bytes;
}

static inline Receipt *take_spare(size_t step) {
    Receipt *spare = allowance.spares[step];
    allowance.spares[step] = spare->next;
    allowance.spare_counts[step]--;
    return spare;
}

static void return_allowance(void *unused) {
    (void)unused;
    for (size_t step = 0; step < SPARE_STEPS; step++) {
        while (allowance.spares[step]) {
            allowance.left += allowance.spares[step]->charged;
            free(take_spare(step));
        }
    }
    pthread_mutex_lock(&pool.lock);
    set_allowance(0);
    allowance.most = 0;
    pthread_mutex_unlock(&pool.lock);
}

// Renews the allowance, with `bytes` on top unless they are refused.
__attribute__((noinline)) static bool settle(size_t bytes) {
    pthread_mutex_lock(&pool.lock);
    if (!pool.watches_threads) {
        pool.watches_threads = pthread_key_create(&pool.thread_end, return_allowance) == 0;
    }
    if (allowance.most == 0 && pool.watches_threads) {
        pthread_setspecific(pool.thread_end, &allowance);
    }
    allowance.most = 2 * (size_t)ALLOWANCE_BYTES;
    set_allowance(0);
    bool grants = bytes == 0 || is_granted(bytes);
    if (grants) {
        make_room(bytes);
        set_allowance(bytes + ALLOWANCE_BYTES);
    } else if (used_bytes() < pool.limit + OVERDRAFT_BYTES) {
        set_allowance(ALLOWANCE_BYTES);
    }
    pthread_mutex_unlock(&pool.lock);
    return grants;
}

static inline bool charge(size_t bytes) {
    if (bytes > allowance.left && !settle(bytes)) {
        return false;
    }
    allowance.left -= bytes;
    return true;
}

static inline void refund(size_t bytes) {
    allowance.left += bytes;
    if (allowance.left > allowance.most) {
        settle(0);
    }
}

// A request that overflows becomes one that no limit allows.
static inline size_t bytes_of(size_t count, size_t size) {
    size_t bytes = 0;
    bool overflows = __builtin_mul_overflow(count, size, &bytes);
    return overflows || bytes > MOST_BYTES ? MOST_BYTES + 1 : bytes;
}

static inline void *hand_out(Receipt *receipt, size_t charged) {
    receipt->charged = charged;
    ASAN_POISON_MEMORY_REGION(receipt, sizeof *receipt);
    return receipt + 1;
}

static inline Receipt *receipt_of(void *block) {
    Receipt *receipt = (Receipt *)block - 1;
    ASAN_UNPOISON_MEMORY_REGION(receipt, sizeof *receipt);
    return receipt;
}

__attribute__((cold)) static Receipt *ask_again(Receipt *old, size_t bytes) {
    Receipt *receipt = NULL;
    pthread_mutex_lock(&pool.lock);
    while (!receipt && gives_up_idle(bytes)) {
        receipt = realloc(old, bytes);
    }
    pthread_mutex_unlock(&pool.lock);
    return receipt;
}

// The receipt counts twice, as malloc keeps about as much for itself.
static inline size_t charge_for(size_t bytes) {
    return bytes + -bytes % sizeof(Receipt) + 2 * sizeof(Receipt);
}

static void *reallocate(Receipt *old, size_t bytes) {
    size_t before = old ? old->charged : 0;
    size_t after = charge_for(bytes);
    size_t growth = after > before ? after - before : 0;
    if (!charge(growth)) {
        return NULL;
    }
    bytes =
        MOST_SPARES ? after - sizeof *old : bytes + sizeof *old; // a spare serves its whole step
    Receipt *receipt = old ? realloc(old, bytes) : malloc(bytes);
    receipt = receipt ? receipt : ask_again(old, bytes);
    if (!receipt || after < before) {
        refund(receipt ? before - after : growth);
    }
    return receipt ? hand_out(receipt, after) : NULL;
}

void *memory_allocate(size_t count, size_t size) {
    size_t bytes = bytes_of(count, size);
    size_t step = charge_for(bytes) / sizeof(Receipt);
    return step < SPARE_STEPS && allowance.spares[step] ? take_spare(step) + 1
                                                        : reallocate(NULL, bytes);
}

void *memory_resize(void *block, size_t count, size_t size) {
    return reallocate(block ? receipt_of(block) : NULL, bytes_of(count, size));
}

void *memory_allocate_zeroed(size_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void memory_free(void *block) {
    if (!block) {
        return;
    }
    Receipt *receipt = receipt_of(block);
    size_t step = receipt->charged / sizeof(Receipt);
    if (step < SPARE_STEPS && allowance.spare_counts[step] != MOST_SPARES && allowance.most > 0) {
        receipt->next = allowance.spares[step];
        allowance.spares[step] = receipt;
        allowance.spare_counts[step]++;
    } else {
        refund(receipt->charged);
        free(receipt);
    }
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
    return pool.idle_count > 0 &&
           (live + pool.idle_bytes > allowed || !fits(pool.idle_bytes + bytes));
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
    make_room(bytes);
    char *start = NULL;
    do {
        start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    } while (start == MAP_FAILED && gives_up_idle(bytes));
    if (start == MAP_FAILED) {
        return (Block){0};
    }
    if (bytes >= HUGE_PAGE_BYTES) {
        madvise(start, bytes, MADV_HUGEPAGE);
    }
    return (Block){start, bytes, start};
}

static Block acquire_block(size_t bytes, bool *fresh) {
    Block block = {0};
    pthread_mutex_lock(&pool.lock);
    if (is_granted(bytes)) {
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
    size_t bytes = bytes_of(count, size);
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

void memory_set_limit(size_t bytes) {
    pthread_mutex_lock(&pool.lock);
    pool.knows_limit = bytes > 0;
    pool.limit = bytes == 0 ? ASSUMED_LIMIT_BYTES : bytes < MOST_BYTES ? bytes : MOST_BYTES;
    pthread_mutex_unlock(&pool.lock);
}

size_t memory_limit(void) {
    pthread_mutex_lock(&pool.lock);
    learn_limit();
    size_t limit = pool.limit;
    pthread_mutex_unlock(&pool.lock);
    return limit;
}

Refusal memory_take_refusal(void) {
    pthread_mutex_lock(&pool.lock);
    Refusal refusal = pool.refusal;
    pool.refusal = (Refusal){0};
    pthread_mutex_unlock(&pool.lock);
    return refusal;
}
