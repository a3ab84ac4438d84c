#include "lib/matrix/kernels/convolution.h"

#include "lib/base/integers.h"
#include "lib/matrix/kernels/span.h"

// A tile's sums fill three quarters of the registers, of which AVX-512 has 32 and the others 16.
enum { TILE_ROWS = CONVOLUTION_TILE_ROWS, TILE_VECTORS = VECTOR_BYTES == 64 ? 4 : 2 };
enum { RUN_PIXELS = 5, PIXEL = PIXEL_VECTORS * LANES };

ALWAYS_INLINE void add_to_row(real *row, const real *start, const Vector *sums, int vectors,
                              Mask last) {
    UNROLLED for (int v = 0; v < vectors; v++) {
        Vector old = ((const Vector *)(start ? start : row))[v];
        Vector sum = old + sums[v];
        ((Vector *)row)[v] = v == vectors - 1 ? vector_select(last, sum, old) : sum;
    }
}

ALWAYS_INLINE void multiply_tile(const GatheredProduct *p, int64_t first, int vectors, Mask last) {
    const real *rows[TILE_ROWS];
    Vector sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        rows[i] = (const real *)p->a + p->rows[min_int(first + i, p->row_count - 1)];
        UNROLLED for (int v = 0; v < vectors; v++) {
            sums[i][v] = vector_of(0);
        }
    }
    const real *b = p->b;
    for (int64_t k = 0; k < p->depth; k++, b += p->b_stride) {
        UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
            Vector a = vector_of(rows[i][p->steps[k]]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[i][v] = vector_multiply_add(a, ((const Vector *)b)[v], sums[i][v]);
            }
        }
    }
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
        if (first + i < p->row_count) {
            add_to_row((real *)p->c + p->targets[first + i], p->start, sums[i], vectors, last);
        }
    }
}

// Asks for some of the rows, and takes them off.
ALWAYS_INLINE void fetch_rows(Upcoming *upcoming, int64_t count) {
    for (; count > 0 && upcoming->rows > 0; count--, upcoming->rows--) {
        const real *row = upcoming->first;
        for (int64_t col = 0; col < upcoming->cols; col += LINE_BYTES / REAL_BYTES) {
            __builtin_prefetch(row + col, 0, 2);
        }
        upcoming->first = row + upcoming->stride;
    }
}

static void multiply(const GatheredProduct *product) {
    const GatheredProduct p = *product; // a copy, which stores to `c` cannot change
    Mask last = first_lanes((int)((p.width - 1) % LANES) + 1);
    Upcoming upcoming = p.upcoming;
    int64_t share = upcoming.rows > 0 ? divide_up(upcoming.rows * TILE_ROWS, p.row_count) : 0;
    UNROLLED for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        if (vectors == divide_up(p.width, LANES)) {
            for (int64_t first = 0; first < p.row_count; first += TILE_ROWS) {
                fetch_rows(&upcoming, share);
                multiply_tile(&p, first, vectors, last);
            }
        }
    }
}

static void add(void *sums, const void *terms, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        ((real *)sums)[i] += ((const real *)terms)[i];
    }
}

// One filter's non-zeros of dout, and where their windows start.
typedef struct Nonzeros {
    int64_t count;
    real values[CONVOLUTION_ROWS];
    int64_t targets[CONVOLUTION_ROWS];
} Nonzeros;

// There is no branch to mispredict. Neighbours are listed apart: their windows overlap, so that
// each would wait for the other's stores.
static void list_nonzeros(const SparseTerms *t, int64_t filter, Nonzeros *restrict list) {
    const real *dout = (const real *)t->dout + filter * t->map;
    int64_t count = 0;
    for (int64_t first = 0; first < RUN_PIXELS; first++) {
        for (int64_t i = first; i < t->position_count; i += RUN_PIXELS) {
            real value = dout[t->rows[i]];
            list->values[count] = value;
            list->targets[count] = t->targets[i];
            count += value != 0;
        }
    }
    list->count = count;
}

// A run of pixels from one row of a filter stays in registers while the windows go by.
ALWAYS_INLINE void add_run(const Nonzeros *list, real *image, Vector *filter, int vectors,
                           bool to_image) {
    Vector run[RUN_PIXELS * PIXEL_VECTORS];
    UNROLLED for (int v = 0; v < vectors; v++) {
        run[v] = filter[v];
    }
    for (int64_t i = 0, count = list->count; i < count; i++) {
        Vector value = vector_of(list->values[i]);
        Vector *window = (Vector *)(image + list->targets[i]);
        UNROLLED for (int v = 0; v < vectors; v++) {
            if (to_image) {
                window[v] = vector_multiply_add(value, run[v], window[v]);
            } else {
                run[v] = vector_multiply_add(value, window[v], run[v]);
            }
        }
    }
    UNROLLED for (int v = 0; v < vectors && !to_image; v++) {
        filter[v] = run[v];
    }
}

ALWAYS_INLINE void add_terms(const SparseTerms *t, bool to_image) {
    Nonzeros list;
    for (int64_t filter = 0; filter < t->filter_count; filter++) {
        list_nonzeros(t, filter, &list);
        for (int64_t row = 0; row < t->window.rows; row++) {
            for (int64_t col = 0; col < t->window.cols; col += RUN_PIXELS) {
                real *image = (real *)t->image + row * t->image_stride + col * PIXEL;
                real *run = (real *)t->filters + filter * t->filter_stride +
                            (row * t->window.cols + col) * PIXEL;
                UNROLLED for (int pixels = 1; pixels <= RUN_PIXELS; pixels++) {
                    if (pixels == min_int(RUN_PIXELS, t->window.cols - col)) {
                        add_run(&list, image, (Vector *)run, pixels * PIXEL_VECTORS, to_image);
                    }
                }
            }
        }
    }
}

static void add_to_image(const SparseTerms *terms) {
    add_terms(terms, true);
}

static void add_to_filters(const SparseTerms *terms) {
    add_terms(terms, false);
}

static bool are_finite(const void *cells, int64_t count) {
    MaskLane faults = 0;
    for (int64_t i = 0; i < count; i++) {
        faults |= ((const real *)cells)[i] * 0 != 0;
    }
    return !faults;
}

const ConvolutionKernels VARIANT(convolution_kernels) = {
    PIXEL, (int64_t)TILE_VECTORS *LANES, multiply, add, add_to_image, add_to_filters, are_finite};
