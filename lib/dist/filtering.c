#include "lib/dist/filtering.h"

#include "lib/base/memory.h"
#include "lib/dist/rules.h"

static Status pick_own_rows(const Partition *partition, Matrix *selector, Matrix **picked,
                            Error *error) {
    Partitioner *partitioner = partition->partitioner;
    Matrix *own = NULL;
    Status status = matrix_to_host(partition->part, error);
    if (status == STATUS_OK && selector) {
        status =
            partition_take(partitioner, selector, CUT_ROWS,
                           own_share(partitioner, selector->shape.rows), SHARE_ROWS, &own, error);
        status = status == STATUS_OK ? matrix_to_host(own, error) : status;
    }
    if (status == STATUS_OK) {
        status = remove_empty(partition->part, (Removal){.selector = own}, picked, error);
    }
    matrix_release(own);
    return status;
}

// Gives the picked rows even shares again, or every rank all of them if they are few.
static Status even_out(Partitioner *partitioner, Matrix *picked, Stretch *held, Matrix **result,
                       Error *error) {
    Ranks *ranks = partitioner->ranks;
    held[ranks->self] = (Stretch){.count = picked->shape.rows};
    TRY(ranks_all_gather_equal(ranks, held, sizeof *held, error));
    Matrix outline = {.precision = picked->precision, .shape.cols = picked->shape.cols};
    for (int r = 0; r < ranks->count; r++) {
        held[r].first = outline.shape.rows;
        outline.shape.rows += held[r].count;
    }
    Shape shape = outline.shape;
    Partition uneven = {.partitioner = partitioner, &outline, picked, CUT_ROWS, .held = held};
    if (!partitioner_finds_large(partitioner, shape)) {
        return partition_collect(&uneven, (Region){0, 0, shape}, result, error);
    }
    return partition_spread(&uneven, (Region){0, 0, shape}, result, error);
}

static Status remove_rows(const Partition *partition, Removal removal, Matrix **result,
                          Error *error) {
    Partitioner *partitioner = partition->partitioner;
    Matrix *picked = NULL;
    Stretch *held = memory_allocate(partitioner->ranks->count, sizeof *held);
    Status status =
        held ? pick_own_rows(partition, removal.selector, &picked, error) : FAIL_MEMORY(error);
    status = status == STATUS_OK ? even_out(partitioner, picked, held, result, error) : status;
    matrix_release(picked);
    memory_free(held);
    if (status != STATUS_OK || (*result)->shape.rows > 0 || !removal.leaves_one) {
        return status;
    }
    matrix_release(*result);
    *result = matrix_new_dense((Shape){1, partition->whole->shape.cols},
                               partition->whole->precision, CONTENTS_ZERO, error);
    return *result ? STATUS_OK : STATUS_FAILED;
}

Status remove_empty_anywhere(Matrix *source, Removal removal, Matrix **result, Error *error) {
    Matrix *selector = removal.selector;
    if (matrix_cut(source) == CUT_ROWS && !removal.of_columns &&
        (!selector || shape_equal(selector->shape, (Shape){source->shape.rows, 1}))) {
        return remove_rows(partition_of(source), removal, result, error);
    }
    TRY(matrix_to_host(source, error));
    TRY(selector ? matrix_to_host(selector, error) : STATUS_OK);
    return remove_empty(source, removal, result, error);
}
