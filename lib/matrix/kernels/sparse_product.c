#include "lib/matrix/kernels/sparse_product.h"

#include "lib/matrix/kernels/span.h"

#include <math.h>

enum { AHEAD_ENTRIES = 512 };

typedef struct Csr {
    const int64_t *starts;
    const int32_t *columns;
    const real *values;
} Csr;

ALWAYS_INLINE Csr csr_of(const Matrix *sparse) {
    return (Csr){matrix_row_starts(sparse), matrix_columns(sparse), matrix_values(sparse)};
}

// The end of each row is mispredicted, which keeps the processor from reading ahead by itself.
ALWAYS_INLINE void prefetch_entries(Csr csr, int64_t row) {
    int64_t ahead = csr.starts[row] + AHEAD_ENTRIES;
    UNROLLED for (int line = 0; line < 4; line++) {
        __builtin_prefetch(csr.values + ahead + line * LINE_BYTES / REAL_BYTES);
        __builtin_prefetch(csr.columns + ahead + line / 2 * LINE_BYTES / 4);
    }
}

ALWAYS_INLINE real multiply_nonzero(real a, real b) {
    return a != 0 && b != 0 ? a * b : 0;
}

ALWAYS_INLINE real dot_row(Csr csr, int64_t row, const real *vector, bool skips_zeros) {
    real sum = 0;
    for (int64_t entry = csr.starts[row]; entry < csr.starts[row + 1]; entry++) {
        real cell = vector[csr.columns[entry]];
        sum += skips_zeros ? multiply_nonzero(csr.values[entry], cell) : csr.values[entry] * cell;
    }
    return sum;
}

ALWAYS_INLINE void gather_span(Span span, Csr csr, Range rows, SparseDense product) {
    for (int64_t row = rows.first; row < rows.end; row++) {
        Vector sums[SPAN_VECTORS] = {{0}};
        for (int64_t entry = csr.starts[row]; entry < csr.starts[row + 1]; entry++) {
            const real *cells = (const real *)product.dense + csr.columns[entry] * product.cols;
            span_add_row(span, sums, csr.values[entry], cells, true);
        }
        span_store(span, sums, (real *)product.out + row * product.cols);
    }
}

ALWAYS_INLINE void dot_rows(Csr csr, Range rows, const real *vector, real *out, bool prefetches) {
    for (int64_t row = rows.first; row < rows.end; row++) {
        if (prefetches) {
            prefetch_entries(csr, row);
        }
        real sum = dot_row(csr, row, vector, false);
        out[row] = isnan(sum) ? dot_row(csr, row, vector, true) : sum;
    }
}

// With an entry or so in each row, as when rows are selected, prefetching only costs time.
static void gather_vector(Csr csr, Range rows, const real *vector, real *out) {
    if (csr.starts[rows.end] - csr.starts[rows.first] > rows.end - rows.first) {
        dot_rows(csr, rows, vector, out, true);
    } else {
        dot_rows(csr, rows, vector, out, false);
    }
}

static void gather(const SparseDense *shared, Range rows) {
    SparseDense product = *shared; // a copy, as the stores could alias it
    Csr csr = csr_of(product.sparse);
    if (product.cols == 1) {
        gather_vector(csr, rows, product.dense, product.out);
        return;
    }
    // If the dense rows are used again and again, one span of them all can stay in cache.
    bool reuses = csr.starts[rows.end] - csr.starts[rows.first] > 4 * product.sparse->shape.cols;
    int64_t height = reuses ? rows.end - rows.first : 1;
    for (int64_t row = rows.first; row < rows.end; row += height) {
        FOR_EACH_SPAN(product.cols, gather_span, csr, (Range){row, row + height}, product)
    }
}

// sums[column] += weight * value, for a range of entries.
ALWAYS_INLINE void scatter_entries(Csr csr, Range entries, real weight, real *sums) {
    if (!isfinite(weight)) {
        for (int64_t entry = entries.first; entry < entries.end; entry++) {
            sums[csr.columns[entry]] += multiply_nonzero(weight, csr.values[entry]);
        }
    } else if (weight != 0) {
        for (int64_t entry = entries.first; entry < entries.end; entry++) {
            sums[csr.columns[entry]] += weight * csr.values[entry];
        }
    }
}

ALWAYS_INLINE void scatter_span(Span span, Csr csr, int64_t row, Range entries,
                                SparseDense product) {
    const real *cells = (const real *)product.dense + row * product.cols;
    for (int64_t entry = entries.first; entry < entries.end; entry++) {
        real *out = (real *)product.out + csr.columns[entry] * product.cols;
        Vector sums[SPAN_VECTORS];
        span_load(span, sums, out);
        span_add_row(span, sums, csr.values[entry], cells, true);
        span_store(span, sums, out);
    }
}

static void scatter(const SparseDense *shared, Range rows, Range band) {
    SparseDense product = *shared; // a copy, as the stores could alias it
    Csr csr = csr_of(product.sparse);
    bool is_whole = band.end - band.first == product.sparse->shape.cols;
    for (int64_t row = rows.first; row < rows.end; row++) {
        prefetch_entries(csr, row);
        Range entries = {csr.starts[row], csr.starts[row + 1]};
        if (!is_whole) {
            entries = (Range){matrix_find_entry(product.sparse, row, band.first),
                              matrix_find_entry(product.sparse, row, band.end)};
        }
        if (product.cols == 1) {
            scatter_entries(csr, entries, ((const real *)product.dense)[row], product.out);
        } else {
            FOR_EACH_SPAN(product.cols, scatter_span, csr, row, entries, product)
        }
    }
}

static void add_row(const Matrix *left, int64_t row, const Matrix *right, void *sums) {
    Csr weights = csr_of(left);
    Csr rows = csr_of(right);
    for (int64_t entry = weights.starts[row]; entry < weights.starts[row + 1]; entry++) {
        const int64_t *bounds = rows.starts + weights.columns[entry];
        scatter_entries(rows, (Range){bounds[0], bounds[1]}, weights.values[entry], sums);
    }
}

static void collect_row(Matrix *result, int64_t row, void *sums) {
    Csr csr = csr_of(result);
    real *values = matrix_values(result);
    for (int64_t entry = csr.starts[row]; entry < csr.starts[row + 1]; entry++) {
        real *sum = (real *)sums + csr.columns[entry];
        values[entry] = *sum;
        *sum = 0;
    }
}

const SparseProductKernels VARIANT(sparse_product_kernels) = {gather, scatter, add_row,
                                                              collect_row};
