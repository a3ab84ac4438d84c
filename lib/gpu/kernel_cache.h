// From source text to a kernel that can be launched: through memory, the disk, or the compiler.
#ifndef GRAM_GPU_KERNEL_CACHE_H
#define GRAM_GPU_KERNEL_CACHE_H

#include "lib/gpu/kernel_source.h"

typedef struct Device Device;

// X(ID, name, file): the fixed kernels, and where they are in kernels/.
#define KERNELS(X)                                       \
    X(CELL_STEP, cell_step, STEPS)                       \
    X(JOIN_PARTS, join_parts, STATISTICS)                \
    X(ROW_INDEX, row_index, STATISTICS)                  \
    X(CUMULATE, cumulate, STATISTICS)                    \
    X(COPY_BLOCK, copy_block, LAYOUT)                    \
    X(FILL_BLOCK, fill_block, LAYOUT)                    \
    X(TRANSPOSE, transpose, LAYOUT)                      \
    X(PERMUTE, permute, LAYOUT)                          \
    X(SEQUENCE, sequence, SOURCES)                       \
    X(RANDOM_CELLS, random_cells, SOURCES)               \
    X(REPAIR_PRODUCT, repair_product, ALGEBRA)           \
    X(BATCH_PRODUCT, batch_product, ALGEBRA)             \
    X(CLEAR_UPPER, clear_upper, ALGEBRA)                 \
    X(WIDEN_CELLS, widen_cells, ALGEBRA)                 \
    X(NARROW_CELLS, narrow_cells, ALGEBRA)               \
    X(DENSIFY, densify, SPARSE)                          \
    X(GATHER_CELLS, gather_cells, SPARSE)                \
    X(GATHER_ENTRIES, gather_entries, SPARSE)            \
    X(AGGREGATE_ROWS, aggregate_rows, SPARSE)            \
    X(LIST_CELLS, list_cells, SPARSE_LAYOUT)             \
    X(COPY_ROWS, copy_rows, SPARSE_LAYOUT)               \
    X(JOIN_ROWS, join_rows, SPARSE_LAYOUT)               \
    X(COUNT_BLOCK, count_block, SPARSE_LAYOUT)           \
    X(START_ROWS, start_rows, SPARSE_LAYOUT)             \
    X(TAKE_BLOCK, take_block, SPARSE_LAYOUT)             \
    X(LIST_ENTRIES, list_entries, PATTERNS)              \
    X(SORT_DIGIT, sort_digit, PATTERNS)                  \
    X(READ_SORTED, read_sorted, PATTERNS)                \
    X(PERMUTE_VALUES, permute_values, PATTERNS)          \
    X(CSR_TIMES_DENSE, csr_times_dense, SPARSE_PRODUCTS) \
    X(REPAIR_ENTRIES, repair_entries, SPARSE_PRODUCTS)   \
    X(NARROW_STARTS, narrow_starts, SPARSE_PRODUCTS)     \
    X(WIDEN_STARTS, widen_starts, SPARSE_PRODUCTS)       \
    X(UNFOLD, unfold, IMAGES)                            \
    X(FOLD, fold, IMAGES)                                \
    X(SWAP_AXES, swap_axes, IMAGES)                      \
    X(POOL, pool, IMAGES)                                \
    X(POOL_GRADIENT, pool_gradient, IMAGES)

typedef enum KernelId {
#define X(id, name, file) KERNEL_##id,
    KERNELS(X)
#undef X
        KERNEL_COUNT
} KernelId;

enum { CELL_KERNEL_BUCKETS = 1024, MOST_STEPWISE_RUNS = 4 };

typedef struct KernelCache {
    Program *programs[PRECISION_COUNT][FILE_COUNT];
    Kernel *fixed[PRECISION_COUNT][KERNEL_COUNT];
    struct CellEntry *cells[CELL_KERNEL_BUCKETS];
    int stepwise_runs[4 * CELL_KERNEL_BUCKETS]; // by the hash of a program: see stepwise.c
    int most_stepwise_runs;
} KernelCache;

// These need the device's lock.
Status kernel_cache_fixed(Device *device, Precision precision, KernelId id, Kernel **kernel,
                          Error *error);
Status kernel_cache_cells(Device *device, const CellKey *key, Kernel **kernel, Error *error);

void kernel_cache_free(KernelCache *cache);

#endif
