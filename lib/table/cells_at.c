// Looking cells up by their positions.
#include "lib/table/rearrange.h"
#include "lib/table/work.h"

typedef struct Lookup {
    const Matrix *source, *positions;
    Matrix *result;
    atomic_bool strays;
} Lookup;

static void look_up(void *context, int64_t begin, int64_t end) {
    Lookup *lookup = context;
    const Matrix *source = lookup->source;
    Cells from = cells_of(source), positions = cells_of(lookup->positions);
    Cells to = cells_of(lookup->result);
    double limit = (double)shape_cells(source->shape) + 1;
    int64_t cols = source->shape.cols;
    bool is_sparse = matrix_is_sparse(source);
    for (int64_t i = begin; i < end; i++) {
        double position = cells_load(positions, i);
        if (!(position >= 1 && position < limit)) {
            lookup->strays = true;
            return;
        }
        int64_t cell = (int64_t)position - 1;
        cells_store(to, i,
                    is_sparse ? matrix_get(source, cell / cols, cell % cols)
                              : cells_load(from, cell));
    }
}

Status take_cells(const Matrix *source, const Matrix *positions, Matrix **result, Error *error) {
    *result = matrix_new_dense(positions->shape, source->precision, CONTENTS_UNSET, error);
    if (!*result) {
        return STATUS_FAILED;
    }
    Lookup lookup = {source, positions, *result, false};
    int64_t count = shape_cells(positions->shape);
    parallel_ranges(count, count, look_up, &lookup);
    if (lookup.strays) {
        return FAIL(error, "positions in a " SHAPE_FORMAT " matrix must be from 1 to %" PRId64,
                    SHAPE_OF(source->shape), shape_cells(source->shape));
    }
    return STATUS_OK;
}
