// Tiles cover the lower triangle a register at a time, and read both factors in place: with so few
// columns, a packed cell would be used too seldom to pay for its copy.
#include "lib/matrix/kernels/triangle.h"

#include "lib/matrix/kernels/gemm.h"
#include "lib/matrix/kernels/span.h"

enum {
    TILE_ROWS = VECTOR_BYTES == 64 ? 8 : 4, // AVX-512 has twice as many registers
    TILE_VECTORS = 3,
    BAND_BYTES = 12 << 10, // of each factor; all tiles pass over a band while it is in L1
    SHALLOWEST_BAND = 32,
};

typedef struct Tile {
    const Gemm *gemm;
    int64_t row, col, first_step, depth;
    int last_lanes;
} Tile;

ALWAYS_INLINE void multiply_tile(const Tile *tile, int rows, int vectors) {
    Gemm gemm = *tile->gemm; // a copy, as the stores could alias it
    Span span = {tile->col, vectors, tile->last_lanes};
    real *out = (real *)gemm.out + tile->row * gemm.out_stride;
    Vector sums[TILE_ROWS][TILE_VECTORS] = {0};
    UNROLLED for (int row = 0; row < rows; row++) {
        if (tile->first_step > 0) {
            span_load(span, sums[row], out + row * gemm.out_stride);
        }
    }
    const real *left =
        (const real *)gemm.left.cells + tile->first_step * gemm.left.stride + tile->row;
    const real *right = (const real *)gemm.right.cells + tile->first_step * gemm.right.stride;
    int64_t left_ahead = tile->depth * gemm.left.stride;
    int64_t right_ahead = tile->depth * gemm.right.stride + tile->row;
    for (int64_t step = tile->depth; step > 0; step--) {
        if (vectors > 1) { // the narrowest tiles have no load to spare
            __builtin_prefetch(left + left_ahead);
            __builtin_prefetch(right + right_ahead);
        }
        Vector cells[TILE_VECTORS];
        span_load(span, cells, right);
        UNROLLED for (int row = 0; row < rows; row++) {
            UNROLLED for (int v = 0; v < vectors; v++) {
                sums[row][v] = vector_multiply_add(vector_of(left[row]), cells[v], sums[row][v]);
            }
        }
        left += gemm.left.stride;
        right += gemm.right.stride;
    }
    UNROLLED for (int row = 0; row < rows; row++) {
        span_store(span, sums[row], out + row * gemm.out_stride);
    }
}

// One function for each size of tile, so that its loops unroll.
#if VECTOR_BYTES == 64
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#else
#define EACH_HEIGHT(X, v) X(1, v) X(2, v) X(3, v) X(4, v)
#endif
#define EACH_TILE(X) EACH_HEIGHT(X, 1) EACH_HEIGHT(X, 2) EACH_HEIGHT(X, 3)

#define X(rows, vectors)                                    \
    static void tile_##rows##x##vectors(const Tile *tile) { \
        multiply_tile(tile, rows, vectors);                 \
    }
EACH_TILE(X)
#undef X

static void multiply_band(Tile tile) {
#define X(rows, vectors) tile_##rows##x##vectors,
    static void (*const functions[])(const Tile *) = {EACH_TILE(X)};
#undef X
    int64_t side = tile.gemm->rows;
    for (tile.row = 0; tile.row < side; tile.row += TILE_ROWS) {
        int64_t end = min_int(tile.row + TILE_ROWS, side);
        int64_t vectors = 0;
        for (tile.col = 0; tile.col < end; tile.col += vectors * LANES) {
            // Even widths, as a tile of one register waits for its loads.
            int64_t remaining = divide_up(end - tile.col, LANES);
            vectors = divide_up(remaining, divide_up(remaining, TILE_VECTORS));
            tile.last_lanes = (int)min_int(end - tile.col - (vectors - 1) * LANES, LANES);
            functions[(vectors - 1) * TILE_ROWS + end - tile.row - 1](&tile);
        }
    }
}

static void multiply(const Gemm *gemm) {
    int64_t depth = max_int(BAND_BYTES / REAL_BYTES / gemm->rows, SHALLOWEST_BAND);
    for (int64_t step = 0; step < gemm->inner; step += depth) {
        multiply_band(
            (Tile){gemm, .first_step = step, .depth = min_int(gemm->inner - step, depth)});
    }
    real *out = gemm->out;
    for (int64_t row = 1; row < gemm->rows; row++) {
        for (int64_t col = 0; col < row; col++) {
            out[col * gemm->out_stride + row] = out[row * gemm->out_stride + col];
        }
    }
}

static void multiply_nonzero(const Gemm *gemm) {
    VARIANT(gemm_kernels).tiles.multiply_nonzero(gemm);
}

const GemmMethod VARIANT(triangle_method) = {multiply, multiply_nonzero,
                                             .tile = {WIDEST_TRIANGLE, WIDEST_TRIANGLE},
                                             .block = {WIDEST_TRIANGLE, WIDEST_TRIANGLE}};
