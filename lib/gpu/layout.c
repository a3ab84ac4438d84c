// Operations that move cells. Large CSR results are made in sparse_layout.c and patterns.c.
#include "lib/gpu/operations.h"
#include "lib/gpu/teams.h"
#include "lib/matrix/permutation.h"

static int64_t block_groups(Shape shape) {
    return divide_up(shape_cells(shape), DEPTH * GROUP_SIZE);
}

void copy_cells(Job *job, Dense from, Dense to) {
    Device *device = job->device;
    size_t size = precision_size(job->precision);
    JOB_TRY(job,
            device->backend->copy(device->context, to.buffer, to.offset * size, from.buffer,
                                  from.offset * size, shape_cells(from.shape) * size, job->error));
}

void copy_block(Job *job, Dense from, int64_t from_stride, Dense to, int64_t to_stride) {
    LAUNCH(job, KERNEL_COPY_BLOCK, block_groups(to.shape), CELLS(from), INTEGER(from_stride),
           CELLS(to), INTEGER(to_stride), SHAPE(to.shape));
}

void fill_block(Job *job, double value, Dense to, int64_t to_stride) {
    LAUNCH(job, KERNEL_FILL_BLOCK, block_groups(to.shape), NUMBER(value), CELLS(to),
           INTEGER(to_stride), SHAPE(to.shape));
}

static bool is_vector(Shape shape) {
    return shape.rows == 1 || shape.cols == 1;
}

static int64_t region_offset(Region region, int64_t stride) {
    return region.row * stride + region.col;
}

bool is_view(const Operation *operation) {
    switch (operation->kind) {
    case OPERATION_TRANSPOSE:
        return is_vector(operation->shape) && !matrix_is_sparse(operation->inputs[0]);
    case OPERATION_RESHAPE:
        return !operation->by_column && !matrix_is_sparse(operation->inputs[0]);
    case OPERATION_SLICE: {
        const Matrix *x = operation->inputs[0];
        bool is_contiguous = operation->shape.rows == 1 || operation->shape.cols == x->shape.cols;
        return !matrix_is_sparse(x) &&
               operation->slice.sharing >= (is_contiguous ? SHARE_ROWS : SHARE_WINDOW);
    }
    default:
        return false;
    }
}

Status make_view(const Operation *operation, Error *error) {
    const Matrix *x = operation->inputs[0];
    bool is_slice = operation->kind == OPERATION_SLICE;
    operation->outputs[0] = matrix_new_view(
        x, operation->shape, is_slice ? region_offset(operation->slice.region, x->stride) : 0,
        is_slice ? x->stride : operation->shape.cols, error);
    return operation->outputs[0] ? STATUS_OK : STATUS_FAILED;
}

// Tiles are square, unless one side of the matrix is shorter than that.
void transpose_cells(Job *job, Dense from, Dense to) {
    int tile_bits = bits_for(DEPTH * GROUP_SIZE);
    Shape shape = from.shape;
    int64_t col_bits = shape.cols < shape.rows
                           ? min_int(bits_for(shape.cols), tile_bits / 2)
                           : tile_bits - min_int(bits_for(shape.rows), tile_bits / 2);
    int64_t row_bits = tile_bits - col_bits;
    int64_t tiles = divide_up(shape.rows, 1 << row_bits) * divide_up(shape.cols, 1 << col_bits);
    LAUNCH(job, KERNEL_TRANSPOSE, tiles, CELLS(from), CELLS(to), SHAPE(shape), INTEGER(col_bits),
           INTEGER(row_bits));
}

Dense transposed_cells(Job *job, Dense from) {
    Shape shape = {from.shape.cols, from.shape.rows};
    if (is_vector(shape)) {
        return dense_part(from, 0, shape);
    }
    Dense to = job_scratch(job, shape);
    transpose_cells(job, from, to);
    return to;
}

void gpu_transpose(Job *job) {
    const Matrix *x = job->operation->inputs[0];
    if (matrix_is_sparse(x)) {
        Matrix *transpose = transposed_sparse(job, x);
        job_set_output(job, 0, transpose ? matrix_retain(transpose) : NULL);
    } else {
        Dense from = job_dense(job, x);
        transpose_cells(job, from, job_output(job, 0, job->operation->shape));
    }
}

void gpu_permute(Job *job) {
    Walk walk = permutation_walk(&job->operation->permute);
    Dense from = job_input(job, 0);
    Dense to = job_output(job, 0, job->operation->shape);
    int64_t cells = shape_cells(to.shape);
    enum { FIRST_AXIS = 5 };
    Argument arguments[FIRST_AXIS + 2 * MAX_AXES] = {CELLS(from), CELLS(to), INTEGER(cells)};
    for (int i = 0; i < MAX_AXES; i++) {
        int axis = walk.rank - 1 - i;
        arguments[FIRST_AXIS + 2 * i] = INTEGER(axis < 0 ? 1 : walk.sizes[axis]);
        arguments[FIRST_AXIS + 2 * i + 1] = INTEGER(axis < 0 ? 0 : walk.strides[axis]);
    }
    job_launch(job, job_kernel(job, KERNEL_PERMUTE), groups_for(cells), arguments,
               COUNT_OF(arguments));
}

void gpu_slice(Job *job) {
    const Matrix *x = job->operation->inputs[0];
    Region region = job->operation->slice.region;
    if (matrix_is_sparse(x)) {
        double share = (double)shape_cells(region.shape) / (double)shape_cells(x->shape);
        job_require(job, share > 0.5 || !job_should_leave(job, x));
        if (is_affordable_as_dense(region.shape, (int64_t)(share * (double)x->entries))) {
            job_densify(job, x, region, job_output(job, 0, region.shape));
        } else {
            slice_sparse(job);
        }
    } else {
        Matrix window = {.precision = x->precision,
                         .shape = region.shape,
                         .values = x->values,
                         .offset = x->offset + region_offset(region, x->stride),
                         .stride = x->stride};
        Dense from = job_dense(job, &window);
        copy_block(job, from, x->stride, job_output(job, 0, region.shape), region.shape.cols);
    }
}

void gpu_assign(Job *job) {
    const Operation *operation = job->operation;
    Matrix *x = operation->inputs[0];
    Region region = operation->assign.region;
    int64_t stride = x->shape.cols;
    Dense from = operation->inputs[1] ? job_input(job, 1) : (Dense){0};
    Dense whole = job_dense(job, x);
    bool is_in_place = job_can_overwrite(x);
    if (!is_in_place) {
        Dense original = whole;
        whole = job_output(job, 0, x->shape);
        copy_cells(job, original, whole);
    }
    Dense block = dense_part(whole, region_offset(region, stride), region.shape);
    if (operation->inputs[1]) {
        copy_block(job, from, region.shape.cols, block, stride);
    } else {
        fill_block(job, operation->assign.scalar, block, stride);
    }
    if (is_in_place) {
        job_overwrite(job, 0, x);
    }
}

static void bind_dense(Job *job, bool stacks) {
    const Operation *operation = job->operation;
    Dense out = job_output(job, 0, operation->shape);
    int64_t offset = 0;
    for (int i = 0; i < operation->input_count; i++) {
        Shape shape = operation->inputs[i]->shape;
        if (shape_cells(shape) > 0) {
            copy_block(job, job_cells(job, operation->inputs[i]), shape.cols,
                       dense_part(out, offset, shape), out.shape.cols);
        }
        offset += stacks ? shape_cells(shape) : shape.cols;
    }
}

static void bind(Job *job, bool stacks) {
    const Operation *operation = job->operation;
    int64_t entries = 0;
    for (int i = 0; i < operation->input_count; i++) {
        entries += matrix_value_count(operation->inputs[i]);
    }
    if (is_affordable_as_dense(operation->shape, entries)) {
        bind_dense(job, stacks);
    } else if (stacks || operation->input_count == 1) {
        rbind_sparse(job, entries);
    } else {
        cbind_sparse(job);
    }
}

void gpu_cbind(Job *job) {
    bind(job, false);
}

void gpu_rbind(Job *job) {
    bind(job, true);
}

void gpu_reshape(Job *job) {
    const Operation *operation = job->operation;
    Shape shape = operation->shape;
    Dense x = job_input(job, 0);
    Dense out = job_output(job, 0, shape);
    if (operation->by_column) {
        Dense by_column = transposed_cells(job, x);
        transpose_cells(job, dense_part(by_column, 0, (Shape){shape.cols, shape.rows}), out);
    } else {
        copy_cells(job, x, out);
    }
}

void spread_diagonal(Job *job, Dense column, Dense square) {
    int64_t side = square.shape.rows;
    fill_block(job, 0, square, side);
    copy_block(job, column, 1, dense_part(square, 0, (Shape){side, 1}), side + 1);
}

void gpu_diag(Job *job) {
    Shape shape = job->operation->shape;
    job_require(job, is_affordable_as_dense(shape, shape.rows));
    Dense x = job_input(job, 0);
    Dense out = job_output(job, 0, shape);
    if (shape.cols == 1) {
        copy_block(job, x, shape.rows + 1, out, 1);
    } else {
        spread_diagonal(job, x, out);
    }
}
