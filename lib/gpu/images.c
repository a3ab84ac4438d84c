// Convolution and pooling. Without a library, a convolution is a product with the images' patches.
#include "lib/gpu/formula.h"
#include "lib/gpu/operations.h"
#include "lib/gpu/teams.h"

#define GEOMETRY(g)                                                                          \
    INTEGER((g)->images), INTEGER((g)->channels), INTEGER((g)->height), INTEGER((g)->width), \
        INTEGER((g)->window_height), INTEGER((g)->window_width), INTEGER((g)->stride_down),  \
        INTEGER((g)->stride_across), INTEGER((g)->pad_down), INTEGER((g)->pad_across),       \
        INTEGER((g)->out_height), INTEGER((g)->out_width)

// The patches of one batch take up to twice this share of the device.
enum { PATCHES_SHARE = 32 };

// One of the three is computed from the other two.
typedef struct Convolution {
    ImageGeometry geometry;
    Dense images, filters, maps;
} Convolution;

static int64_t windows_of(const ImageGeometry *g) {
    return g->out_height * g->out_width;
}

static void swap_axes(Job *job, Dense from, Dense to, int64_t outer, int64_t middle,
                      int64_t inner) {
    LAUNCH(job, KERNEL_SWAP_AXES, groups_for(outer * middle * inner), CELLS(from), CELLS(to),
           INTEGER(outer), INTEGER(middle), INTEGER(inner));
}

// `patches` is described in kernels/images.cl. `by_filter` is the maps with a row for each filter.
static void convolve_patches(Job *job, const Convolution *c, Dense patches, Dense by_filter) {
    const ImageGeometry *g = &c->geometry;
    OperationKind kind = job->operation->kind;
    patches.shape.cols = by_filter.shape.cols = g->images * windows_of(g);
    if (kind != OPERATION_CONV_DATA_GRADIENT) {
        LAUNCH(job, KERNEL_UNFOLD, groups_for(g->channels * patches.shape.cols), CELLS(c->images),
               CELLS(patches), GEOMETRY(g));
    }
    if (kind == OPERATION_CONV) {
        multiply_cells(job, c->filters, patches, (bool[]){false, false}, by_filter);
        swap_axes(job, by_filter, c->maps, g->filters, g->images, windows_of(g));
        return;
    }
    swap_axes(job, c->maps, by_filter, g->images, g->filters, windows_of(g));
    if (kind == OPERATION_CONV_FILTER_GRADIENT) {
        multiply_cells(job, by_filter, patches, (bool[]){false, true}, c->filters);
    } else {
        multiply_cells(job, c->filters, by_filter, (bool[]){true, false}, patches);
        LAUNCH(job, KERNEL_FOLD, groups_for(shape_cells(c->images.shape)), CELLS(patches),
               CELLS(c->images), GEOMETRY(g));
    }
}

static Dense rows_of(Dense x, int64_t first, int64_t count) {
    return dense_part(x, first * x.shape.cols, (Shape){count, x.shape.cols});
}

// Returns false, with the output unfinished, if the library is asked and declines.
static bool convolve_batches(Job *job, const Convolution *whole, int64_t size, bool by_library) {
    const ImageGeometry *g = &whole->geometry;
    OperationKind kind = job->operation->kind;
    size = min_int(max_int(size, 1), g->images);
    int64_t windows = by_library ? 0 : size * windows_of(g);
    Dense patches = job_scratch(job, (Shape){whole->filters.shape.cols, windows});
    Dense by_filter = job_scratch(job, (Shape){g->filters, windows});
    bool adds = kind == OPERATION_CONV_FILTER_GRADIENT && size < g->images;
    Dense later_filters = adds ? job_scratch(job, whole->filters.shape) : whole->filters;
    for (int64_t first = 0; first < g->images; first += size) {
        int64_t count = min_int(size, g->images - first);
        Convolution batch = {*g, rows_of(whole->images, first, count),
                             first == 0 ? whole->filters : later_filters,
                             rows_of(whole->maps, first, count)};
        batch.geometry.images = count;
        if (!by_library) {
            convolve_patches(job, &batch, patches, by_filter);
        } else if (!JOB_CALL(job, convolve, kind, &batch.geometry, batch.images, batch.filters,
                             batch.maps)) {
            return false;
        }
        if (adds && first > 0) {
            apply_function(job, CELL_ADD, operand_of(READ_FULL, whole->filters),
                           operand_of(READ_FULL, later_filters), whole->filters);
        }
    }
    return true;
}

static void convolve(Job *job, Dense images, Dense filters, Dense maps) {
    Convolution whole = {job->operation->image, images, filters, maps};
    const DeviceInfo *info = &job->device->info;
    if (!job_require(job, shape_cells(filters.shape) <= INT32_MAX && whole.geometry.groups == 1)) {
        return;
    }
    int64_t image_cells = max_int(images.shape.cols, maps.shape.cols);
    if (!convolve_batches(job, &whole, INT32_MAX / image_cells, true)) {
        // A power of two, so that the order of a sum does not follow each change in free memory.
        int64_t room = 1 << min_int(bits_for(info->memory / PATCHES_SHARE / sizeof(double)), 30);
        int64_t patch_cells = max_int(filters.shape.rows, filters.shape.cols);
        convolve_batches(job, &whole, room / patch_cells / windows_of(&whole.geometry), false);
    }
}

void gpu_conv(Job *job) {
    Dense images = job_input(job, 0);
    Dense filters = job_input(job, 1);
    Dense maps = job_output(job, 0, job->operation->shape);
    convolve(job, images, filters, maps);
    if (job->operation->input_count > 2) {
        apply_by_channel(job, CELL_ADD, maps, job_input(job, 2), maps);
    }
}

void gpu_conv_filter_gradient(Job *job) {
    Dense images = job_input(job, 0);
    Dense maps = job_input(job, 1);
    convolve(job, images, job_output(job, 0, job->operation->shape), maps);
}

void gpu_conv_data_gradient(Job *job) {
    Dense filters = job_input(job, 0);
    Dense maps = job_input(job, 1);
    convolve(job, job_output(job, 0, job->operation->shape), filters, maps);
}

void gpu_pool(Job *job) {
    const ImageGeometry *g = &job->operation->image;
    Dense x = job_input(job, 0);
    Dense out = job_output(job, 0, job->operation->shape);
    LAUNCH(job, KERNEL_POOL, groups_for(shape_cells(out.shape)), CELLS(x), CELLS(out),
           INTEGER(g->averages), GEOMETRY(g));
}

static bool windows_tile(int64_t side, int64_t window, int64_t stride, int64_t pad,
                         int64_t windows) {
    return window == stride && windows * stride >= side + pad;
}

// Windows that overlap go in different launches, so that their sum has a fixed order.
void gpu_pool_gradient(Job *job) {
    const ImageGeometry *g = &job->operation->image;
    Dense x = job_input(job, 0);
    Dense dout = job_input(job, 1);
    Dense dx = job_output(job, 0, x.shape);
    bool tiles =
        windows_tile(g->height, g->window_height, g->stride_down, g->pad_down, g->out_height) &&
        windows_tile(g->width, g->window_width, g->stride_across, g->pad_across, g->out_width);
    if (!tiles) {
        fill_block(job, 0, dx, dx.shape.cols);
    }
    Shape apart = {min_int(divide_up(g->window_height, g->stride_down), g->out_height),
                   min_int(divide_up(g->window_width, g->stride_across), g->out_width)};
    for (int64_t phase = 0; phase < shape_cells(apart); phase++) {
        Shape first = {phase / apart.cols, phase % apart.cols};
        Shape taken = {divide_up(g->out_height - first.rows, apart.rows),
                       divide_up(g->out_width - first.cols, apart.cols)};
        LAUNCH(job, KERNEL_POOL_GRADIENT, groups_for(g->images * g->channels * shape_cells(taken)),
               CELLS(x), CELLS(dout), CELLS(dx), INTEGER(g->averages), INTEGER(tiles), SHAPE(first),
               SHAPE(apart), SHAPE(taken), GEOMETRY(g));
    }
}
