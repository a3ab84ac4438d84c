// The product of two CSR matrices, row by row: one pass counts each row's entries, which decides
// the result's storage, and a second adds up the values in a dense row.
#include "lib/base/integers.h"
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/matrix/format.h"
#include "lib/matrix/product.h"

#include <string.h>

enum {
    WORD_BITS = 64,
    AHEAD_ENTRIES = 8,
    MAX_LEVELS = 6,  // 64^6 exceeds MAX_DIMENSION
    TERM_WORK = 128, // a term takes as long as this many dense multiply-adds
};

// A set of columns is a tree of bits, so that it can be listed in order without sorting. Level 0
// has a bit for each column, and each further level one for each word below, up to a single word.
typedef struct SetLayout {
    int levels;
    int64_t level_starts[MAX_LEVELS];
    int64_t words;
} SetLayout;

typedef struct Plan {
    const Matrix *left, *right;
    Matrix *result;
    int64_t parts;
    int64_t *counts; // for each row
    SetLayout layout;
    char *scratch; // for each worker, all zero: a set, a row of 8-byte sums, a row of int32_t
    size_t scratch_bytes;
} Plan;

static SetLayout lay_out_set(int64_t bits) {
    SetLayout layout = {0};
    do {
        bits = divide_up(bits, WORD_BITS);
        layout.level_starts[layout.levels++] = layout.words;
        layout.words += bits;
    } while (bits > 1);
    return layout;
}

static inline void set_insert(const SetLayout *layout, uint64_t *set, uint32_t column) {
    for (int level = 0; level < layout->levels; level++, column /= WORD_BITS) {
        set[layout->level_starts[level] + column / WORD_BITS] |= 1ULL << column % WORD_BITS;
    }
}

// Empties the set into `columns`, in order. Each level's list expands into the next: it is moved
// to the end of the array first, where the growing list cannot overtake it.
static void set_drain(const SetLayout *layout, uint64_t *set, int32_t *columns, int64_t count) {
    int64_t listed = count > 0;
    if (listed) {
        columns[0] = 0;
    }
    for (int level = layout->levels - 1; level >= 0; level--) {
        int64_t next = count - listed;
        memmove(columns + next, columns, listed * sizeof *columns);
        for (listed = 0; next < count; next++) {
            int32_t index = columns[next];
            uint64_t *word = &set[layout->level_starts[level] + index];
            for (uint64_t bits = *word; bits; bits &= bits - 1) {
                columns[listed++] = index * WORD_BITS + __builtin_ctzll(bits);
            }
            *word = 0;
        }
    }
}

// The entries of the right factor that an entry of the left one multiplies. Those rows are
// scattered, so this also asks for the ones that come soon.
static inline Range terms_of(const Plan *plan, int64_t entry) {
    const int32_t *rows = matrix_columns(plan->left) + entry;
    const int64_t *starts = matrix_row_starts(plan->right);
    if (entry + 2 * (int64_t)AHEAD_ENTRIES < plan->left->entries) {
        __builtin_prefetch(starts + rows[2 * (int64_t)AHEAD_ENTRIES]);
        int64_t soon = starts[rows[AHEAD_ENTRIES]];
        __builtin_prefetch(matrix_columns(plan->right) + soon);
        __builtin_prefetch((char *)matrix_values(plan->right) +
                           soon * precision_size(plan->right->precision));
    }
    return (Range){starts[*rows], starts[*rows + 1]};
}

static void mark_row(const Plan *plan, int64_t row, uint64_t *set) {
    SetLayout layout = plan->layout; // a copy, as the stores could alias it
    const int64_t *starts = matrix_row_starts(plan->left);
    const int32_t *columns = matrix_columns(plan->right);
    for (int64_t entry = starts[row]; entry < starts[row + 1]; entry++) {
        for (Range terms = terms_of(plan, entry); terms.first < terms.end; terms.first++) {
            set_insert(&layout, set, columns[terms.first]);
        }
    }
}

static uint64_t *set_of(const Plan *plan, int worker) {
    return (uint64_t *)(plan->scratch + worker * plan->scratch_bytes);
}

static void count_part(void *context, int64_t part, int worker) {
    const Plan *plan = context;
    const int64_t *starts = matrix_row_starts(plan->left);
    const int32_t *columns = matrix_columns(plan->right);
    // For each column, the last row that had it, counted from 1.
    int32_t *seen_in =
        (int32_t *)(set_of(plan, worker) + plan->layout.words + plan->right->shape.cols);
    Range rows = sparse_rows_part(plan->left, part, plan->parts);
    for (int64_t row = rows.first; row < rows.end; row++) {
        int64_t count = 0;
        for (int64_t entry = starts[row]; entry < starts[row + 1]; entry++) {
            for (Range terms = terms_of(plan, entry); terms.first < terms.end; terms.first++) {
                count += seen_in[columns[terms.first]] != row + 1;
                seen_in[columns[terms.first]] = (int32_t)(row + 1);
            }
        }
        plan->counts[row] = count;
    }
}

static void fill_sparse_part(void *context, int64_t part, int worker) {
    const Plan *plan = context;
    const SparseProductKernels *kernels = sparse_product_kernels(plan->result->precision);
    uint64_t *set = set_of(plan, worker);
    void *sums = set + plan->layout.words;
    Range rows = sparse_rows_part(plan->left, part, plan->parts);
    for (int64_t row = rows.first; row < rows.end; row++) {
        const int64_t *bounds = matrix_row_starts(plan->result) + row;
        mark_row(plan, row, set);
        set_drain(&plan->layout, set, matrix_columns(plan->result) + bounds[0],
                  bounds[1] - bounds[0]);
        kernels->add_row(plan->left, row, plan->right, sums);
        kernels->collect_row(plan->result, row, sums);
    }
}

static void fill_dense_part(void *context, int64_t part, int worker) {
    (void)worker;
    const Plan *plan = context;
    Precision precision = plan->result->precision;
    size_t row_bytes = plan->result->shape.cols * precision_size(precision);
    Range rows = sparse_rows_part(plan->left, part, plan->parts);
    for (int64_t row = rows.first; row < rows.end; row++) {
        void *sums = memset((char *)matrix_values(plan->result) + row * row_bytes, 0, row_bytes);
        sparse_product_kernels(precision)->add_row(plan->left, row, plan->right, sums);
    }
}

static void fill_dense(Plan *plan, Shape shape, Error *error) {
    plan->result = matrix_new_dense(shape, plan->left->precision, CONTENTS_UNSET, error);
    if (plan->result) {
        parallel_until_interrupted(plan->parts, fill_dense_part, plan);
    }
}

static void count_and_fill(Plan *plan, Shape shape, Error *error) {
    parallel_for(plan->parts, count_part, plan);
    for (int64_t row = 1; row < shape.rows; row++) {
        plan->counts[row] += plan->counts[row - 1];
    }
    int64_t entries = plan->counts[shape.rows - 1];
    if (!format_prefers_sparse(shape, entries)) {
        fill_dense(plan, shape, error);
        return;
    }
    plan->result = matrix_new_sparse(shape, entries, plan->left->precision, CONTENTS_UNSET, error);
    if (plan->result) {
        memcpy(matrix_row_starts(plan->result) + 1, plan->counts, shape.rows * sizeof(int64_t));
        parallel_for(plan->parts, fill_sparse_part, plan);
    }
}

Matrix *sparse_sparse_product(const Matrix *left, const Matrix *right, Error *error) {
    Shape shape = {left->shape.rows, right->shape.cols};
    double terms = (double)left->entries * (double)right->entries / (double)right->shape.rows;
    double work = (terms + (double)left->entries + (double)shape.rows) * TERM_WORK;
    Plan plan = {.left = left,
                 .right = right,
                 .parts = product_task_count(work, parallel_width()),
                 .layout = lay_out_set(shape.cols)};
    // With several terms for each cell, even a result that is mostly zeros is cheaper dense.
    if (terms > 4 * (double)shape_cells(shape)) {
        fill_dense(&plan, shape, error);
        return plan.result;
    }
    plan.scratch_bytes =
        round_up((plan.layout.words + shape.cols + divide_up(shape.cols, 2)) * 8, BUFFER_ALIGNMENT);
    plan.scratch =
        buffer_allocate_zeroed(min_int(plan.parts, parallel_width()), plan.scratch_bytes);
    plan.counts = buffer_allocate(shape.rows, sizeof(int64_t));
    if (plan.scratch && plan.counts) {
        count_and_fill(&plan, shape, error);
    } else {
        (void)FAIL_MEMORY(error);
    }
    buffer_free(plan.scratch);
    buffer_free(plan.counts);
    return plan.result;
}
