#include "lib/matrix/tall_qr.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/base/threads.h"

#include <string.h>

enum {
    SLAB_CELLS = 1 << 16, // to fit the second-level cache
    SLAB_SHAPE = 8,       // a slab is at least this many times as tall as it is wide
    GROUP = 16,           // reflectors that LAPACK applies together
};

typedef struct Pass {
    const TallQr *qr;
    Matrix *tall, *stacked;
    double *work; // GROUP rows of `tall` for each worker
} Pass;

// In LAPACK's terms.
typedef struct Slab {
    int rows, cols, group, stride;
    int pass_cols;
    double *factors, *reflectors, *tall, *stacked, *work;
} Slab;

static int64_t slab_count(const Matrix *columns) {
    int64_t cols = columns->shape.rows;
    return columns->shape.cols / max_int(SLAB_CELLS / cols, SLAB_SHAPE * cols);
}

bool tall_qr_pays(const Matrix *columns) {
    return columns->shape.rows > 0 && slab_count(columns) > 1;
}

static Slab slab_at(const Pass *pass, int64_t index, int worker) {
    const Matrix *factors = pass->qr->factors;
    int64_t rows = factors->shape.cols;
    int64_t cols = factors->shape.rows;
    int64_t first = rows * index / slab_count(factors);
    return (Slab){.rows = (int)(rows * (index + 1) / slab_count(factors) - first),
                  .cols = (int)cols,
                  .group = (int)min_int(cols, GROUP),
                  .stride = (int)rows,
                  .pass_cols = (int)pass->tall->shape.rows,
                  .factors = (double *)matrix_values(factors) + first,
                  .reflectors = pass->qr->reflectors + index * GROUP * cols,
                  .tall = (double *)matrix_values(pass->tall) + first,
                  .stacked = (double *)matrix_values(pass->stacked) + index * cols,
                  .work = pass->work + pass->tall->shape.rows * GROUP * worker};
}

static void apply_q(const Pass *pass, Slab slab, char transposed) {
    IN_OPENBLAS(pass->qr->lapack->gemqrt(
        LAPACK_COL_MAJOR, 'L', transposed, slab.rows, slab.pass_cols, slab.cols, slab.group,
        slab.factors, slab.stride, slab.reflectors, slab.group, slab.tall, slab.stride, slab.work));
}

static void factor_slab(void *context, int64_t index, int worker) {
    const Pass *pass = context;
    Slab slab = slab_at(pass, index, worker);
    IN_OPENBLAS(pass->qr->lapack->geqrt(LAPACK_COL_MAJOR, slab.rows, slab.cols, slab.group,
                                        slab.factors, slab.stride, slab.reflectors, slab.group,
                                        slab.work));
    for (int64_t col = 0; col < slab.cols; col++) {
        memcpy(slab.stacked + col * pass->stacked->stride, slab.tall + col * slab.stride,
               (col + 1) * sizeof(double));
    }
}

static void shorten_slab(void *context, int64_t index, int worker) {
    const Pass *pass = context;
    Slab slab = slab_at(pass, index, worker);
    apply_q(pass, slab, 'T');
    for (int64_t col = 0; col < slab.pass_cols; col++) {
        memcpy(slab.stacked + col * pass->stacked->stride, slab.tall + col * slab.stride,
               slab.cols * sizeof(double));
    }
}

static void lengthen_slab(void *context, int64_t index, int worker) {
    const Pass *pass = context;
    Slab slab = slab_at(pass, index, worker);
    for (int64_t col = 0; col < slab.pass_cols; col++) {
        memcpy(slab.tall + col * slab.stride, slab.stacked + col * pass->stacked->stride,
               slab.cols * sizeof(double));
    }
    apply_q(pass, slab, 'N');
}

// `result` is the matrix of the pass that it makes.
static Matrix *run_pass(Pass *pass, Task *task, Matrix **result, Shape shape, Error *error) {
    pass->work = lapack_workspace((double)shape.rows * GROUP * parallel_width(), error);
    *result = pass->work ? matrix_new_dense(shape, PRECISION_DOUBLE, CONTENTS_ZERO, error) : NULL;
    if (*result) {
        parallel_for(slab_count(pass->qr->factors), task, pass);
    }
    buffer_free(pass->work);
    return *result;
}

static Matrix *stack(const TallQr *qr, Matrix *tall, Task *task, Error *error) {
    Pass pass = {qr, .tall = tall};
    Shape shape = {tall->shape.rows, slab_count(qr->factors) * qr->factors->shape.rows};
    return run_pass(&pass, task, &pass.stacked, shape, error);
}

Matrix *tall_qr_factor(TallQr *qr, Error *error) {
    int64_t count = slab_count(qr->factors) * GROUP * qr->factors->shape.rows;
    qr->reflectors = lapack_workspace((double)count, error);
    return qr->reflectors ? stack(qr, qr->factors, factor_slab, error) : NULL;
}

Matrix *tall_qr_shorten(const TallQr *qr, Matrix *tall, Error *error) {
    return stack(qr, tall, shorten_slab, error);
}

Matrix *tall_qr_lengthen(const TallQr *qr, Matrix *stacked, Error *error) {
    Pass pass = {qr, .stacked = stacked};
    Shape shape = {stacked->shape.rows, qr->factors->shape.cols};
    return run_pass(&pass, lengthen_slab, &pass.tall, shape, error);
}
