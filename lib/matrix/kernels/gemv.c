#include "lib/matrix/kernels/gemv.h"

#include "lib/matrix/kernels/span.h"

enum {
    DOT_ROWS = 4,      // they share each load of the vector, and hide each other's latency
    PASS_ROWS = 8,     // rows that are added for each load and store of the result
    BLOCK_COLS = 2048, // so much of the result stays in the first-level cache
    AHEAD_CELLS = 4096 / REAL_BYTES,
};

static const real *left_row(const Gemm *gemm, int64_t row) {
    return (const real *)gemm->left.cells + factor_offset(gemm->left, row, 0);
}

// How far ahead to prefetch while reading `rows` rows side by side: into the next such group.
static int64_t distance_ahead(int64_t rows, int64_t stride) {
    return round_up(AHEAD_CELLS, rows * max_int(stride, 1));
}

ALWAYS_INLINE void dot_rows(const Gemm *gemm, int64_t out_row, int64_t first, int count,
                            int64_t ahead, bool skips_zeros) {
    const real *vector = left_row(gemm, out_row);
    int64_t stride = gemm->right.stride;
    const real *rows = (const real *)gemm->right.cells + first * stride;
    int64_t whole = (gemm->inner - 1) / LANES * LANES;
    int rest = (int)(gemm->inner - whole);
    Vector sums[DOT_ROWS] = {{0}};
    for (int64_t step = 0; step < whole; step += LANES) {
        UNROLLED for (int row = 0; row < count; row++) {
            const real *cells = rows + row * stride + step;
            __builtin_prefetch(cells + ahead);
            sums[row] = add_product(sums[row], *(const Vector *)cells,
                                    *(const Vector *)(vector + step), skips_zeros);
        }
    }
    Vector last = vector_load_first(vector + whole, rest);
    real *out = (real *)gemm->out + out_row * gemm->out_stride + first;
    UNROLLED for (int row = 0; row < count; row++) {
        const real *cells = rows + row * stride + whole;
        __builtin_prefetch(cells + ahead);
        real sum =
            vector_sum(add_product(sums[row], vector_load_first(cells, rest), last, skips_zeros));
        out[row] = gemm->accumulates ? out[row] + (gemm->subtracts ? -sum : sum) : sum;
    }
}

ALWAYS_INLINE void dot_all(const Gemm *gemm, bool skips_zeros) {
    // Long rows are followed along their length.
    int64_t ahead = gemm->inner > 4 * AHEAD_CELLS ? AHEAD_CELLS / 2
                                                  : distance_ahead(DOT_ROWS, gemm->right.stride);
    for (int64_t first = 0; first < gemm->cols;) {
        bool is_group = first + DOT_ROWS <= gemm->cols;
        for (int64_t row = 0; row < gemm->rows; row++) {
            if (is_group) {
                dot_rows(gemm, row, first, DOT_ROWS, ahead, skips_zeros);
            } else {
                dot_rows(gemm, row, first, 1, ahead, skips_zeros);
            }
        }
        first += is_group ? DOT_ROWS : 1;
    }
}

ALWAYS_INLINE void combine_span(Span span, const Gemm *gemm, int64_t out_row, int64_t first,
                                int64_t end, int64_t ahead, bool skips_zeros) {
    const real *weights = left_row(gemm, out_row);
    real *out = (real *)gemm->out + out_row * gemm->out_stride;
    int64_t weight_step = factor_offset(gemm->left, 0, 1);
    real sign = gemm->subtracts ? -1 : 1;
    Vector sums[SPAN_VECTORS] = {{0}};
    if (gemm->accumulates || first > 0) {
        span_load(span, sums, out);
    }
    const real *row = (const real *)gemm->right.cells + first * gemm->right.stride;
    int64_t step = first;
    // So few sums would wait for each other, so odd rows get their own. The stride stands in for
    // the width, as it is the same in every part of a result.
    if (gemm->right.stride <= SPAN_COLS) {
        Vector odd[SPAN_VECTORS] = {{0}};
        for (; step + 1 < end; step += 2) {
            UNROLLED for (int i = 0; i < 2; i++, row += gemm->right.stride) {
                span_prefetch(span, row + ahead);
                span_add_row(span, i ? odd : sums, sign * weights[(step + i) * weight_step], row,
                             skips_zeros);
            }
        }
        UNROLLED for (int v = 0; v < span.vectors; v++) {
            sums[v] += odd[v];
        }
    }
    for (; step < end; step++, row += gemm->right.stride) {
        span_prefetch(span, row + ahead);
        span_add_row(span, sums, sign * weights[step * weight_step], row, skips_zeros);
    }
    span_store(span, sums, out);
}

ALWAYS_INLINE void combine(const Gemm *gemm, bool skips_zeros) {
    Gemm local = *gemm; // a copy, as the stores could alias it
    int64_t pass = local.cols <= SPAN_COLS ? local.inner : PASS_ROWS;
    int64_t ahead = distance_ahead(PASS_ROWS, local.right.stride);
    for (int64_t first = 0; first < local.inner; first += pass) {
        for (int64_t row = 0; row < local.rows; row++) {
            FOR_EACH_SPAN(local.cols, combine_span, &local, row, first,
                          min_int(first + pass, local.inner), ahead, skips_zeros)
        }
    }
}

static void dots(const Gemm *gemm) {
    dot_all(gemm, false);
}

static void dots_nonzero(const Gemm *gemm) {
    dot_all(gemm, true);
}

static void combination(const Gemm *gemm) {
    combine(gemm, false);
}

static void combination_nonzero(const Gemm *gemm) {
    combine(gemm, true);
}

const GemvKernels VARIANT(gemv_kernels) = {
    .dots = {dots, dots_nonzero, .tile = {FEW_VECTORS, DOT_ROWS},
             .block = {FEW_VECTORS, BLOCK_COLS}},
    .combination = {combination, combination_nonzero, .tile = {FEW_VECTORS, SPAN_COLS},
                    .block = {FEW_VECTORS, BLOCK_COLS}}};
