#include "lib/matrix/kernels/planes.h"

#include "lib/matrix/kernels/span.h"

_Static_assert((int)SPAN_COLS <= (int)PLANE_SLACK, "a span must fit in the slack");

ALWAYS_INLINE Vector vector_at(const void *cells, int64_t index) {
    return *(const Vector *)((const real *)cells + index);
}

ALWAYS_INLINE Vector masked(Vector vector, const void *mask, int64_t index) {
    return (Vector)((Mask)vector & (Mask)vector_at(mask, index));
}

static void combine(void *out, double start, const void *weights, const Shifts *shifts,
                    const void *mask) {
    const Shifts runs = *shifts; // a copy, as the stores could alias it
    for (int64_t i = 0; i < runs.cells; i += SPAN_COLS) {
        Span span = {i, SPAN_VECTORS, LANES};
        Vector sums[SPAN_VECTORS];
        UNROLLED for (int v = 0; v < SPAN_VECTORS; v++) {
            sums[v] = vector_of((real)start);
        }
        for (int64_t k = 0; k < runs.count; k++) {
            Vector weight = vector_of(((const real *)weights)[k]);
            UNROLLED for (int v = 0; v < SPAN_VECTORS; v++) {
                int64_t index = runs.offsets[k] + i + (int64_t)v * LANES;
                Vector factor = weight;
                if (mask) {
                    factor = masked(weight, mask, index);
                }
                sums[v] = vector_multiply_add(factor, vector_at(runs.first, index), sums[v]);
            }
        }
        span_store(span, sums, out);
    }
}

static void correlate(void *sums, const void *x, const void *mask, const Shifts *runs) {
    for (int64_t k = 0; k < runs->count; k++) {
        const real *run = (const real *)runs->first + runs->offsets[k];
        Vector parts[SPAN_VECTORS] = {0};
        for (int64_t i = 0; i < runs->cells; i += SPAN_COLS) {
            UNROLLED for (int v = 0; v < SPAN_VECTORS; v++) {
                int64_t index = i + (int64_t)v * LANES;
                parts[v] = vector_multiply_add(
                    vector_at(x, index), masked(vector_at(run, index), mask, index), parts[v]);
            }
        }
        ((real *)sums)[k] += vector_sum((parts[0] + parts[1]) + (parts[2] + parts[3]));
    }
}

static void copy(Lattice to, Lattice from, Shape shape) {
    int64_t whole = shape.cols / LANES * LANES;
    int rest = (int)(shape.cols - whole);
    for (int64_t row = 0; row < shape.rows; row++) {
        real *target = (real *)to.first + row * to.row_step;
        const real *source = (const real *)from.first + row * from.row_step;
        if (to.col_step == 1 && from.col_step == 1) {
            for (int64_t col = 0; col < whole; col += LANES) {
                *(Vector *)(target + col) = *(const Vector *)(source + col);
            }
            vector_store_first(target + whole, vector_load_first(source + whole, rest), rest);
            continue;
        }
        for (int64_t col = 0; col < shape.cols; col++) {
            target[col * to.col_step] = source[col * from.col_step];
        }
    }
}

const PlaneKernels VARIANT(plane_kernels) = {combine, correlate, copy};
