// Slices, assignments and binds. Across the cut they are local; along it, rows move so that the
// result has even shares again.
#include "lib/dist/rules.h"

// A matrix that is visited a few rows at a time, as by a loop, is better off replicated.
enum { MOST_VISITS = 100 };

// Declines once the matrix has been gathered.
static Status visit(Matrix *matrix, Error *error) {
    if (++partition_of(matrix)->visits != MOST_VISITS) {
        return STATUS_OK;
    }
    Status status = partition_gather_if_small(matrix, error);
    return status == STATUS_OK ? STATUS_DECLINED : status == STATUS_DECLINED ? STATUS_OK : status;
}

Status distribute_slice(Partitioner *partitioner, const Operation *operation, Error *error) {
    Matrix *input = operation->inputs[0];
    Cut cut = matrix_cut(input);
    Stretch wanted = stretch_of(operation->slice.region, cut);
    if (wanted.count == cut_extent(input->shape, cut)) {
        return distribute_blocks(partitioner, operation, error);
    }
    bool is_large = wanted.count > 1 && shape_cells(operation->shape) >= partitioner->least_cells;
    TRY(is_large ? STATUS_OK : visit(input, error));
    return (is_large ? partition_spread : partition_collect)(
        partition_of(input), operation->slice.region, operation->outputs, error);
}

static Status assign_to_part(Operands *operands, Partitioner *partitioner,
                             const Operation *operation, Cut cut, Error *error) {
    Matrix *source = operation->inputs[1];
    Stretch target = stretch_of(operation->assign.region, cut);
    int64_t extent = cut_extent(operation->shape, cut);
    Stretch share = own_share(partitioner, extent);
    if (source) {
        TRY(target.count == extent
                ? operands_share(operands, 1, partitioner, operation, cut, error)
                : partition_take(partitioner, source, cut, stretch_within(share, target),
                                 SHARE_ROWS, &operands->inputs[1], error));
    }
    TRY(operands_share(operands, 0, partitioner, operation, cut, error));
    Stretch place = stretch_within(target, share);
    Operation local = operands_operation(operands, operation);
    local.assign.region = region_with(local.assign.region, cut, place);
    if (place.count > 0) {
        TRY(partitioner_run_locally(partitioner, &local, error));
    } else {
        operands->outputs[0] = matrix_retain(operands->inputs[0]);
    }
    return operands_publish(operands, 0, partitioner, operation->shape, cut, operation->outputs,
                            error);
}

Status distribute_assign(Partitioner *partitioner, const Operation *operation, Error *error) {
    Matrix *target = operation->inputs[0];
    bool is_divided = matrix_is_partitioned(target);
    Cut cut = matrix_cut(is_divided ? target : operation->inputs[1]);
    Region region = operation->assign.region;
    if (stretch_of(region, cut).count < cut_extent(target->shape, cut)) {
        TRY(!is_divided                                            ? STATUS_DECLINED
            : shape_cells(region.shape) < partitioner->least_cells ? visit(target, error)
                                                                   : STATUS_OK);
    }
    int visits = is_divided ? partition_of(target)->visits : 0;
    Operands operands = {0};
    TRY(operands_free(&operands, assign_to_part(&operands, partitioner, operation, cut, error)));
    partition_of(operation->outputs[0])->visits = visits;
    return STATUS_OK;
}

static Status bind_parts(Operands *operands, Partitioner *partitioner, const Operation *operation,
                         Cut cut, Error *error) {
    bool is_along = (operation->kind == OPERATION_RBIND) == (cut == CUT_ROWS);
    Stretch share = own_share(partitioner, cut_extent(operation->shape, cut));
    Stretch place = {0};
    for (int i = 0; i < operation->input_count; i++) {
        Matrix *input = operation->inputs[i];
        place = (Stretch){place.first + place.count, cut_extent(input->shape, cut)};
        TRY(is_along ? partition_take(partitioner, input, cut, stretch_within(share, place),
                                      SHARE_ROWS, &operands->inputs[i], error)
                     : operands_share(operands, i, partitioner, operation, cut, error));
    }
    Operation local = operands_operation(operands, operation);
    TRY(partitioner_run_locally(partitioner, &local, error));
    return operands_publish(operands, 0, partitioner, operation->shape, cut, operation->outputs,
                            error);
}

static int64_t cells_in_parts(const Matrix *matrix) {
    return matrix_is_partitioned(matrix) ? shape_cells(matrix->shape) : -1;
}

// The largest of the partitioned inputs decides the cut.
Status distribute_bind(Partitioner *partitioner, const Operation *operation, Error *error) {
    Matrix *largest = operation->inputs[0];
    for (int i = 1; i < operation->input_count; i++) {
        Matrix *input = operation->inputs[i];
        largest = cells_in_parts(input) > cells_in_parts(largest) ? input : largest;
    }
    Cut cut = matrix_cut(largest);
    bool grows = cut_extent(operation->shape, cut) > cut_extent(largest->shape, cut);
    TRY(grows ? visit(largest, error) : STATUS_OK);
    int visits = partition_of(largest)->visits;
    Operands operands = {0};
    TRY(operands_free(&operands, bind_parts(&operands, partitioner, operation, cut, error)));
    partition_of(operation->outputs[0])->visits = visits;
    return STATUS_OK;
}

// Whichever the cut, a rank's share of the diagonal lies in a square of its part.
static Status take_diagonal(Operands *operands, Partitioner *partitioner,
                            const Operation *operation, Error *error) {
    const Partition *partition = partition_of(operation->inputs[0]);
    Stretch share = own_share(partitioner, operation->shape.rows);
    Cut across = partition->cut == CUT_ROWS ? CUT_COLUMNS : CUT_ROWS;
    TRY(partition_cut_out(partitioner, partition->part,
                          region_along(partition->part->shape, across, share), SHARE_ROWS,
                          operands->inputs, error));
    Operation local = operands_operation(operands, operation);
    TRY(partitioner_run_locally(partitioner, &local, error));
    return operands_publish(operands, 0, partitioner, operation->shape, CUT_ROWS,
                            operation->outputs, error);
}

Status distribute_diag(Partitioner *partitioner, const Operation *operation, Error *error) {
    if (operation->shape.cols > 1) {
        return STATUS_DECLINED;
    }
    Operands operands = {0};
    return operands_free(&operands, take_diagonal(&operands, partitioner, operation, error));
}
