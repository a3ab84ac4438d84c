// What each operation requires of its operands, and the shape of its result.
#include "lib/base/integers.h"
#include "lib/matrix/operation.h"

#include <math.h>

static Shape input_shape(const Operation *operation, int index) {
    return operation->inputs[index]->shape;
}

static Shape flipped(Shape shape) {
    return (Shape){shape.cols, shape.rows};
}

static Status expect_shape(const Operation *operation, int index, const char *role, Shape wanted,
                           Error *error) {
    Shape given = input_shape(operation, index);
    if (shape_equal(given, wanted)) {
        return STATUS_OK;
    }
    return FAIL(error, "%s needs %s to be " SHAPE_FORMAT ", but it is " SHAPE_FORMAT,
                operation_name(operation->kind), role, SHAPE_OF(wanted), SHAPE_OF(given));
}

static Status check_dimensions(Operation *operation, Error *error) {
    Shape shape = operation->shape;
    if ((uint64_t)shape.rows <= MAX_DIMENSION && (uint64_t)shape.cols <= MAX_DIMENSION) {
        return STATUS_OK;
    }
    return FAIL(error, "a matrix cannot be " SHAPE_FORMAT ": each side must be from 0 to %d",
                SHAPE_OF(shape), MAX_DIMENSION);
}

static Status check_same_shape(Operation *operation, Error *error) {
    (void)error;
    operation->shape = input_shape(operation, 0);
    return STATUS_OK;
}

static Status check_square(Operation *operation, Error *error) {
    Shape shape = operation->shape = input_shape(operation, 0);
    if (shape.rows != shape.cols) {
        return FAIL(error, "%s needs a square matrix, not " SHAPE_FORMAT,
                    operation_name(operation->kind), SHAPE_OF(shape));
    }
    return STATUS_OK;
}

#define check_cell check_dimensions // cell_stages.c matches the operands, step by step
#define check_fill check_dimensions
#define check_cumulate check_same_shape
#define check_inverse check_square
#define check_cholesky check_square

static Status check_variance(Operation *operation, Error *error) {
    (void)error;
    Shape shape = input_shape(operation, 0);
    operation->shape = (Shape){operation->margin == MARGIN_ROWS ? shape.rows : 1,
                               operation->margin == MARGIN_COLUMNS ? shape.cols : 1};
    return STATUS_OK;
}

static Status check_row_index(Operation *operation, Error *error) {
    (void)error;
    operation->shape = (Shape){input_shape(operation, 0).rows, 1};
    return STATUS_OK;
}

static Status check_product(Operation *operation, Error *error) {
    Shape left = input_shape(operation, 0);
    Shape right = input_shape(operation, 1);
    left = operation->product.transposed[0] ? flipped(left) : left;
    right = operation->product.transposed[1] ? flipped(right) : right;
    if (left.cols != right.rows) {
        return FAIL(error,
                    "cannot multiply " SHAPE_FORMAT " by " SHAPE_FORMAT
                    ": the inner dimensions of %%*%% differ",
                    SHAPE_OF(left), SHAPE_OF(right));
    }
    operation->shape = (Shape){left.rows, right.cols};
    return STATUS_OK;
}

Shape batch_factor_shape(const Operation *operation, int side) {
    Shape shape = input_shape(operation, side);
    shape.rows /= operation->product.batches;
    return operation->product.transposed[side] ? flipped(shape) : shape;
}

static Status check_batch_product(Operation *operation, Error *error) {
    int64_t batches = operation->product.batches;
    Shape a = input_shape(operation, 0);
    Shape b = input_shape(operation, 1);
    if (batches < 1 || batches > MAX_DIMENSION || a.rows % batches != 0 || b.rows % batches != 0) {
        return FAIL(error,
                    "batchProduct cannot cut " SHAPE_FORMAT " and " SHAPE_FORMAT " into %" PRId64
                    " matrices each",
                    SHAPE_OF(a), SHAPE_OF(b), batches);
    }
    Shape left = batch_factor_shape(operation, 0);
    Shape right = batch_factor_shape(operation, 1);
    if (left.cols != right.rows) {
        return FAIL(error, "batchProduct cannot multiply " SHAPE_FORMAT " by " SHAPE_FORMAT,
                    SHAPE_OF(left), SHAPE_OF(right));
    }
    operation->shape = (Shape){batches * left.rows, right.cols};
    return check_dimensions(operation, error);
}

static Status check_solve(Operation *operation, Error *error) {
    Shape a = input_shape(operation, 0);
    Shape b = input_shape(operation, 1);
    if (a.rows != b.rows || a.rows < a.cols) {
        return FAIL(error, "cannot solve " SHAPE_FORMAT " against " SHAPE_FORMAT ": %s",
                    SHAPE_OF(a), SHAPE_OF(b),
                    a.rows != b.rows ? "their row counts differ"
                                     : "there are more unknowns than equations");
    }
    operation->shape = (Shape){a.cols, b.cols};
    return STATUS_OK;
}

static Status check_eigen(Operation *operation, Error *error) {
    TRY(check_square(operation, error));
    operation->shape.cols = 1;
    return STATUS_OK;
}

static Status check_svd(Operation *operation, Error *error) {
    (void)error;
    Shape shape = input_shape(operation, 0);
    operation->shape = (Shape){shape.rows, min_int(shape.rows, shape.cols)};
    return STATUS_OK;
}

static Status check_transpose(Operation *operation, Error *error) {
    (void)error;
    operation->shape = flipped(input_shape(operation, 0));
    return STATUS_OK;
}

static Status check_permute(Operation *operation, Error *error) {
    const Permutation *permutation = &operation->permute;
    unsigned seen = 0;
    double rows = 1; // a double, which the product of any sizes cannot wrap around
    int64_t cols = 1;
    for (int i = 0; i < permutation->rank; i++) {
        int axis = permutation->axes[i];
        if (axis >= permutation->rank || seen >> axis & 1 || permutation->sizes[axis] < 0) {
            return FAIL(error, "permute needs each axis from 1 to %d once, and no negative size",
                        permutation->rank);
        }
        seen |= 1U << axis;
        rows *= (double)cols;
        cols = permutation->sizes[axis];
    }
    Shape given = input_shape(operation, 0);
    if (rows * (double)cols != (double)shape_cells(given)) {
        return FAIL(error, "permute was given a shape of %.0f cells for a " SHAPE_FORMAT " matrix",
                    rows * (double)cols, SHAPE_OF(given));
    }
    operation->shape = (Shape){(int64_t)fmin(rows, 0x1p62), cols};
    return check_dimensions(operation, error);
}

static Status check_range(const char *unit, int64_t first, int64_t count, int64_t limit,
                          Shape whole, Error *error) {
    bool is_everything = first == 0 && count == limit;
    if (is_everything || (first >= 0 && count > 0 && count <= limit - first)) {
        return STATUS_OK;
    }
    if (count == 1) {
        return FAIL(error, "%s %" PRId64 " is out of range for a " SHAPE_FORMAT " matrix", unit,
                    first + 1, SHAPE_OF(whole));
    }
    return FAIL(error, "%ss %" PRId64 ":%" PRId64 " %s a " SHAPE_FORMAT " matrix", unit, first + 1,
                first + count, count < 1 ? "run backwards in" : "are out of range for",
                SHAPE_OF(whole));
}

static Status check_region(Region region, Shape whole, Error *error) {
    TRY(check_range("row", region.row, region.shape.rows, whole.rows, whole, error));
    return check_range("column", region.col, region.shape.cols, whole.cols, whole, error);
}

static Status check_slice(Operation *operation, Error *error) {
    operation->shape = operation->slice.region.shape;
    return check_region(operation->slice.region, input_shape(operation, 0), error);
}

static Status check_assign(Operation *operation, Error *error) {
    Region region = operation->assign.region;
    operation->shape = input_shape(operation, 0);
    TRY(check_region(region, operation->shape, error));
    if (operation->inputs[1] && !shape_equal(input_shape(operation, 1), region.shape)) {
        return FAIL(error, "cannot assign a " SHAPE_FORMAT " matrix to a " SHAPE_FORMAT " range",
                    SHAPE_OF(input_shape(operation, 1)), SHAPE_OF(region.shape));
    }
    return STATUS_OK;
}

static Status check_bind(Operation *operation, Error *error) {
    bool stacks = operation->kind == OPERATION_RBIND;
    Shape first = operation->shape = input_shape(operation, 0);
    for (int i = 1; i < operation->input_count; i++) {
        Shape next = input_shape(operation, i);
        if (stacks ? next.cols != first.cols : next.rows != first.rows) {
            return FAIL(error, "cannot %s " SHAPE_FORMAT " and " SHAPE_FORMAT ": their %s differ",
                        operation_name(operation->kind), SHAPE_OF(first), SHAPE_OF(next),
                        stacks ? "column counts" : "row counts");
        }
        operation->shape.rows += stacks ? next.rows : 0;
        operation->shape.cols += stacks ? 0 : next.cols;
    }
    return check_dimensions(operation, error);
}

#define check_cbind check_bind
#define check_rbind check_bind

static Status check_reshape(Operation *operation, Error *error) {
    TRY(check_dimensions(operation, error));
    if (shape_cells(operation->shape) != shape_cells(input_shape(operation, 0))) {
        return FAIL(error,
                    "cannot reshape " SHAPE_FORMAT " to " SHAPE_FORMAT ": their cell counts differ",
                    SHAPE_OF(input_shape(operation, 0)), SHAPE_OF(operation->shape));
    }
    return STATUS_OK;
}

static Status check_diag(Operation *operation, Error *error) {
    Shape shape = input_shape(operation, 0);
    if (shape.cols != 1 && shape.cols != shape.rows) {
        return FAIL(error, "diag needs a column or a square matrix, not " SHAPE_FORMAT,
                    SHAPE_OF(shape));
    }
    operation->shape = (Shape){shape.rows, shape.cols == 1 ? shape.rows : 1};
    return STATUS_OK;
}

static Status check_sequence(Operation *operation, Error *error) {
    double from = operation->sequence.from;
    double to = operation->sequence.to;
    double step = operation->sequence.step;
    if (!isfinite(from) || !isfinite(to) || !isfinite(step) || (to - from) * step < 0 ||
        (step == 0 && from != to)) {
        return FAIL(error, "seq cannot go from %g to %g in steps of %g", from, to, step);
    }
    // SystemDS's count, so that fractional steps end where they do there.
    double count = from == to ? 1 : floor(to / step - from / step) + 1;
    double next = from + count * step;
    count += from != to && (step > 0 ? next <= to : next >= to);
    if (!(count <= MAX_DIMENSION)) {
        return FAIL(error, "seq would have %.0f rows; the limit is %d", count, MAX_DIMENSION);
    }
    operation->shape = (Shape){(int64_t)count, 1};
    return STATUS_OK;
}

static Status check_rand(Operation *operation, Error *error) {
    if (!(operation->rand.sparsity >= 0 && operation->rand.sparsity <= 1)) {
        return FAIL(error, "rand needs a sparsity from 0 to 1, not %g", operation->rand.sparsity);
    }
    double lambda = operation->rand.lambda;
    if (operation->rand.distribution == POISSON && !(lambda > 0 && isfinite(lambda))) {
        return FAIL(error, "rand needs a positive lambda, not %g", lambda);
    }
    return check_dimensions(operation, error);
}

static Status check_sample(Operation *operation, Error *error) {
    int64_t range = operation->sample.range;
    int64_t size = operation->shape.rows;
    if (range < 1 || (!operation->sample.replace && size > range)) {
        return FAIL(error, "cannot sample %" PRId64 " %svalues from %" PRId64, size,
                    operation->sample.replace ? "" : "distinct ", range);
    }
    return check_dimensions(operation, error);
}

// A row may stand for a column.
static bool lists_same_items(Shape a, Shape b) {
    return shape_equal(a, b) ||
           ((a.rows == 1 || a.cols == 1) && a.rows == b.cols && a.cols == b.rows);
}

static Status check_table(Operation *operation, Error *error) {
    const Matrix *first = NULL;
    for (int i = 0; i < operation->input_count; i++) {
        const Matrix *input = operation->inputs[i];
        first = first ? first : input;
        if (input && !lists_same_items(input->shape, first->shape)) {
            return FAIL(error,
                        "table needs matrices of one shape, not " SHAPE_FORMAT " and " SHAPE_FORMAT,
                        SHAPE_OF(first->shape), SHAPE_OF(input->shape));
        }
    }
    return first ? check_dimensions(operation, error) : FAIL(error, "table needs a matrix");
}

// Completes the geometry, taking the number of images from input `batch`.
static Status check_geometry(Operation *operation, int batch, Error *error) {
    ImageGeometry *g = &operation->image;
    const char *name = operation_name(operation->kind);
    const int64_t sizes[] = {g->channels,      g->height,       g->width,       g->filters,
                             g->window_height, g->window_width, g->stride_down, g->stride_across};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        if (sizes[i] < 1 || sizes[i] > MAX_DIMENSION) {
            return FAIL(error, "%s needs sizes and strides from 1 to %d, not %" PRId64, name,
                        MAX_DIMENSION, sizes[i]);
        }
    }
    if ((uint64_t)g->pad_down > MAX_DIMENSION || (uint64_t)g->pad_across > MAX_DIMENSION) {
        return FAIL(error, "%s needs padding from 0 to %d", name, MAX_DIMENSION);
    }
    Shape padded = {g->height + 2 * g->pad_down, g->width + 2 * g->pad_across};
    if (padded.rows < g->window_height || padded.cols < g->window_width) {
        return FAIL(error,
                    "%s cannot fit a " SHAPE_FORMAT " window in a padded " SHAPE_FORMAT " image",
                    name, g->window_height, g->window_width, SHAPE_OF(padded));
    }
    if ((double)max_int(g->channels, g->filters) * (double)padded.rows * (double)padded.cols >
        MAX_DIMENSION) {
        return FAIL(error, "%s is limited to %d cells for each padded image", name, MAX_DIMENSION);
    }
    g->groups = max_int(g->groups, 1);
    if (g->channels % g->groups != 0 || g->filters % g->groups != 0) {
        return FAIL(error,
                    "%s cannot share %" PRId64 " channels and %" PRId64 " filters among %" PRId64
                    " groups",
                    name, g->channels, g->filters, g->groups);
    }
    g->images = input_shape(operation, batch).rows;
    g->out_height = (padded.rows - g->window_height) / g->stride_down + 1;
    g->out_width = (padded.cols - g->window_width) / g->stride_across + 1;
    return STATUS_OK;
}

static Shape images_shape(const ImageGeometry *g) {
    return (Shape){g->images, g->channels * g->height * g->width};
}

static Shape filters_shape(const ImageGeometry *g) {
    return (Shape){g->filters, g->channels / g->groups * g->window_height * g->window_width};
}

static Shape maps_shape(const ImageGeometry *g) {
    return (Shape){g->images, g->filters * g->out_height * g->out_width};
}

static Status check_pool(Operation *operation, Error *error) {
    TRY(check_geometry(operation, 0, error));
    operation->shape = maps_shape(&operation->image);
    return expect_shape(operation, 0, "the input", images_shape(&operation->image), error);
}

static Status check_conv(Operation *operation, Error *error) {
    TRY(check_pool(operation, error));
    if (operation->input_count > 2) {
        TRY(expect_shape(operation, 2, "the bias", (Shape){operation->image.filters, 1}, error));
    }
    return expect_shape(operation, 1, "the filter", filters_shape(&operation->image), error);
}

static Status check_pool_gradient(Operation *operation, Error *error) {
    TRY(check_pool(operation, error));
    operation->shape = images_shape(&operation->image);
    return expect_shape(operation, 1, "the gradient", maps_shape(&operation->image), error);
}

static Status check_conv_filter_gradient(Operation *operation, Error *error) {
    TRY(check_pool_gradient(operation, error));
    operation->shape = filters_shape(&operation->image);
    return STATUS_OK;
}

static Status check_conv_data_gradient(Operation *operation, Error *error) {
    TRY(check_geometry(operation, 1, error));
    operation->shape = images_shape(&operation->image);
    TRY(expect_shape(operation, 0, "the filter", filters_shape(&operation->image), error));
    return expect_shape(operation, 1, "the gradient", maps_shape(&operation->image), error);
}

// Inputs from `first` on are columns with a cell for each channel of input 0.
static Status check_channels(Operation *operation, int first, Error *error) {
    Shape channels = input_shape(operation, first);
    operation->shape = input_shape(operation, 0);
    if (channels.cols != 1 || channels.rows == 0 || operation->shape.cols % channels.rows != 0) {
        return FAIL(error,
                    "%s needs a column with one cell for each channel of its " SHAPE_FORMAT
                    " input, not " SHAPE_FORMAT,
                    operation_name(operation->kind), SHAPE_OF(operation->shape),
                    SHAPE_OF(channels));
    }
    for (int i = first + 1; i < operation->input_count; i++) {
        TRY(expect_shape(operation, i, "each column of channels", channels, error));
    }
    return STATUS_OK;
}

static Status check_bias(Operation *operation, Error *error) {
    return check_channels(operation, 1, error);
}

#define check_batch_norm check_bias

static Status check_batch_norm_gradient(Operation *operation, Error *error) {
    TRY(check_channels(operation, 2, error));
    return expect_shape(operation, 1, "the gradient", operation->shape, error);
}

Status operation_check(Operation *operation, Error *error) {
    static Status (*const rules[OPERATION_COUNT])(Operation *, Error *) = {
#define X(id, stem, name) check_##stem,
        OPERATIONS(X)
#undef X
    };
    return rules[operation->kind](operation, error);
}
