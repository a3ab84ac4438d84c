// Chooses a rule for each operation. Most divide into blocks just as they do in a row pipeline,
// with one block for each rank.
#include "lib/dist/rules.h"
#include "lib/matrix/cell_stages.h"
#include "lib/matrix/totals.h"
#include "lib/matrix/variance.h"

#include <math.h>

// A large result of replicated inputs is made in parts if it is this many times their size.
enum { GROWTH = 4 };

Status operands_share(Operands *operands, int index, Partitioner *partitioner,
                      const Operation *operation, Cut cut, Error *error) {
    Matrix *input = operation->inputs[index];
    Matrix **local = &operands->inputs[index];
    if (!input) {
        return STATUS_OK;
    }
    if (cut != CUT_NONE && matrix_cut(input) == cut) {
        Matrix *part = partition_of(input)->part;
        operands->is_borrowed[index] = matrix_is_exclusive(input);
        *local = operands->is_borrowed[index] ? part : matrix_retain(part);
        return STATUS_OK;
    }
    if (cut == CUT_NONE) {
        *local = matrix_retain(input);
        return partition_admit(input, error);
    }
    return partition_take(
        partitioner, input, cut, own_share(partitioner, cut_extent(input->shape, cut)),
        operation->kind == OPERATION_CELL ? SHARE_WINDOW : SHARE_ROWS, local, error);
}

Operation operands_operation(Operands *operands, const Operation *operation) {
    Operation local = *operation;
    local.inputs = operands->inputs;
    local.outputs = operands->outputs;
    return local;
}

Status operands_publish(Operands *operands, int index, Partitioner *partitioner, Shape shape,
                        Cut cut, Matrix **whole, Error *error) {
    Matrix *part = operands->outputs[index];
    operands->outputs[index] = NULL;
    return partition_new(partitioner, shape, cut, part, whole, error);
}

Status operands_free(Operands *operands, Status status) {
    for (int i = 0; i < MAX_SPLIT_INPUTS; i++) {
        matrix_release(operands->is_borrowed[i] ? NULL : operands->inputs[i]);
    }
    for (int i = 0; i < MAX_OPERATION_OUTPUTS; i++) {
        matrix_release(operands->outputs[i]);
    }
    return status;
}

// Each image is a row. Pipelines leave these alone, as their kernels have blocks of their own.
static int split_images(const Operation *operation, Split *split) {
    *split = (Split){operation->shape.rows, CUT_ROWS, {CUT_ROWS}, {CUT_ROWS}};
    switch (operation->kind) {
    case OPERATION_CONV:
    case OPERATION_POOL:
    case OPERATION_BIAS:
        return 1;
    case OPERATION_POOL_GRADIENT:
        split->inputs[1] = CUT_ROWS;
        return 1;
    case OPERATION_CONV_DATA_GRADIENT:
        split->inputs[0] = CUT_NONE;
        split->inputs[1] = CUT_ROWS;
        return 1;
    case OPERATION_CONV_FILTER_GRADIENT:
        *split = (Split){operation->image.images, CUT_NONE, {CUT_ROWS, CUT_ROWS}, {CUT_NONE}};
        return 1;
    default:
        return 0;
    }
}

// The cells that a split would send, or infinity if it leaves no part where it is.
static double split_traffic(const Operation *operation, const Split *split) {
    bool uses_parts = false;
    double cells = split->shape == CUT_NONE ? 2 * (double)shape_cells(operation->shape) : 0;
    for (int i = 0; i < operation->input_count; i++) {
        const Matrix *input = operation->inputs[i];
        if (matrix_is_partitioned(input)) {
            bool stays = matrix_cut(input) == split->inputs[i];
            uses_parts |= stays;
            cells += stays ? 0 : (double)shape_cells(input->shape);
        }
    }
    return uses_parts ? cells : INFINITY;
}

static bool grows_large(const Partitioner *partitioner, const Operation *operation) {
    bool grows = partitioner_finds_large(partitioner, operation->shape);
    for (int i = 0; grows && i < operation->input_count; i++) {
        const Matrix *input = operation->inputs[i];
        grows = !input || shape_cells(input->shape) <= shape_cells(operation->shape) / GROWTH;
    }
    return grows;
}

static bool choose_split(const Partitioner *partitioner, const Operation *operation, Split *best) {
    Split splits[MAX_SPLITS];
    int count = operation_list_splits(operation, splits);
    count = count > 0 ? count : split_images(operation, splits);
    double least = INFINITY;
    for (int i = 0; i < count; i++) {
        double traffic = split_traffic(operation, &splits[i]);
        if (traffic < least) {
            least = traffic;
            *best = splits[i];
        }
    }
    if (least < INFINITY || count == 0) {
        return least < INFINITY;
    }
    *best = splits[0];
    return best->shape == CUT_ROWS && grows_large(partitioner, operation);
}

// A mean over the cut is summed here, and divided once the sums are together.
static Status run_cell_block(Partitioner *partitioner, Operation local, const Split *split,
                             Error *error) {
    CellProgram program = *local.cell.program;
    local.cell.program = &program;
    for (int i = 0; i < program.output_count; i++) {
        if (split->outputs[i] == CUT_NONE && program.outputs[i].aggregate == AGGREGATE_MEAN) {
            program.outputs[i].aggregate = AGGREGATE_SUM;
        }
    }
    bool has_sparse_input = false;
    for (int i = 0; i < local.input_count; i++) {
        has_sparse_input |= local.inputs[i] && matrix_is_sparse(local.inputs[i]);
    }
    int failed_step = 0;
    return has_sparse_input && program.output_count > 1
               ? cell_run_stages(&local, partitioner_run_locally, partitioner, &failed_step, error)
               : partitioner_run_locally(partitioner, &local, error);
}

static Status publish_block(Operands *operands, int index, Partitioner *partitioner,
                            const Operation *operation, const Split *split, Error *error) {
    Cut cut = split->outputs[index];
    Shape shape = cut_shape(operands->outputs[index]->shape, cut, split->extent);
    TRY(operands_publish(operands, index, partitioner, shape, cut, &operation->outputs[index],
                         error));
    if (operation->kind == OPERATION_CELL && cut == CUT_NONE) {
        Partition *partition = partition_of(operation->outputs[index]);
        CellOutput output = operation->cell.program->outputs[index];
        if (output.aggregate == AGGREGATE_MEAN) {
            partition->divisor = (double)cells_per_total(operation->shape, output.margin);
        } else {
            partition->aggregate = output.aggregate;
        }
    }
    return STATUS_OK;
}

static Status run_block(Operands *operands, Partitioner *partitioner, const Operation *operation,
                        const Split *split, Error *error) {
    // One matrix may be given twice, and gathering it for one place ends its part in the other.
    for (int i = 0; i < operation->input_count; i++) {
        Matrix *input = operation->inputs[i];
        TRY(matrix_cut(input) != split->inputs[i] && matrix_is_partitioned(input)
                ? partition_admit(input, error)
                : STATUS_OK);
    }
    for (int i = 0; i < operation->input_count; i++) {
        TRY(operands_share(operands, i, partitioner, operation, split->inputs[i], error));
    }
    Operation local = operands_operation(operands, operation);
    local.shape = cut_shape(local.shape, split->shape, own_share(partitioner, split->extent).count);
    if (local.kind == OPERATION_SLICE) {
        local.slice.region.shape = local.shape;
    }
    TRY(local.kind == OPERATION_CELL ? run_cell_block(partitioner, local, split, error)
                                     : partitioner_run_locally(partitioner, &local, error));
    for (int i = 0; i < operation_output_count(operation); i++) {
        TRY(publish_block(operands, i, partitioner, operation, split, error));
    }
    return STATUS_OK;
}

Status distribute_blocks(Partitioner *partitioner, const Operation *operation, Error *error) {
    Split split = {0};
    if (!choose_split(partitioner, operation, &split)) {
        return STATUS_DECLINED;
    }
    Operands operands = {0};
    return operands_free(&operands, run_block(&operands, partitioner, operation, &split, error));
}

static Status run_stage(void *partitioner, const Operation *stage, Error *error) {
    Status status = distribute_blocks(partitioner, stage, error);
    return status == STATUS_DECLINED ? operation_run_on_cpu(stage, error) : status;
}

static Status distribute_variance(Partitioner *partitioner, const Operation *operation,
                                  Error *error) {
    return variance_in_stages(operation, run_stage, partitioner, error);
}

static Rule *choose_rule(const Operation *operation, bool reads_parts) {
    switch (operation->kind) {
    case OPERATION_FILL:
    case OPERATION_SEQUENCE:
    case OPERATION_RAND:
        return distribute_source;
    case OPERATION_SLICE:
        return reads_parts ? distribute_slice : NULL;
    case OPERATION_ASSIGN:
        return reads_parts ? distribute_assign : NULL;
    case OPERATION_CBIND:
    case OPERATION_RBIND:
        return reads_parts ? distribute_bind : NULL;
    case OPERATION_DIAG:
        return reads_parts ? distribute_diag : NULL;
    case OPERATION_TABLE:
        return reads_parts ? distribute_table : NULL;
    case OPERATION_VARIANCE:
        return reads_parts ? distribute_variance : NULL;
    default:
        return distribute_blocks;
    }
}

Status partitioner_run(Partitioner *partitioner, const Operation *operation, Error *error) {
    bool reads_parts = false;
    for (int i = 0; i < operation->input_count; i++) {
        reads_parts |= matrix_is_partitioned(operation->inputs[i]);
    }
    bool may_divide = operation->input_count <= MAX_SPLIT_INPUTS &&
                      (reads_parts || partitioner_finds_large(partitioner, operation->shape));
    Rule *rule = may_divide ? choose_rule(operation, reads_parts) : NULL;
    Status status = rule ? rule(partitioner, operation, error) : STATUS_DECLINED;
    partitioner->runs[operation->kind] += status == STATUS_OK;
    // Whether a CSR matrix is edited in place decides which zeros it stores, and so must not depend
    // on what this rank has put off.
    bool edits = operation->kind == OPERATION_ASSIGN || operation->kind == OPERATION_RBIND;
    if (status == STATUS_DECLINED && edits && matrix_is_sparse(operation->inputs[0])) {
        TRY(partitioner_finish(partitioner, error));
    }
    for (int i = 0; status == STATUS_DECLINED && i < operation->input_count; i++) {
        if (partition_of(operation->inputs[i])) {
            TRY(matrix_to_host(operation->inputs[i], error));
        }
    }
    return status;
}
