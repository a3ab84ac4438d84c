// The result is cut into planes: its last axis, and one other. Each is copied or transposed.
#include "lib/matrix/permutation.h"

#include "lib/base/ranges.h"
#include "lib/matrix/kernels/layout.h"
#include "lib/matrix/network.h"

enum { BAND = 64 }; // the lines of a plane that one item moves

Walk permutation_walk(const Permutation *permutation) {
    int64_t strides[MAX_AXES];
    uint64_t cells = 1; // it wraps only if there are none
    for (int axis = permutation->rank - 1; axis >= 0; axis--) {
        strides[axis] = (int64_t)cells;
        cells *= permutation->sizes[axis];
    }
    Walk walk = {0};
    for (int i = 0; i < permutation->rank && cells > 0; i++) {
        int64_t size = permutation->sizes[permutation->axes[i]];
        int64_t stride = strides[permutation->axes[i]];
        if (size == 1) {
            continue;
        }
        if (walk.rank > 0 && walk.strides[walk.rank - 1] == size * stride) {
            size *= walk.sizes[--walk.rank];
        }
        walk.sizes[walk.rank] = size;
        walk.strides[walk.rank++] = stride;
    }
    return walk;
}

typedef struct Planes {
    const Operation *operation;
    Walk walk;
    int64_t to_strides[MAX_AXES];
    int line_axis;
    int64_t bands; // in each plane
} Planes;

static void move_bands(void *context, int64_t begin, int64_t end) {
    const Planes *planes = context;
    const Walk *walk = &planes->walk;
    const LayoutKernels *kernels = layout_kernels(planes->operation->precision);
    int across = walk->rank - 1;
    int down = planes->line_axis;
    for (int64_t item = begin; item < end; item++) {
        Part lines = part_of(item % planes->bands, BAND, walk->sizes[down]);
        int64_t from = lines.first * walk->strides[down];
        int64_t to = lines.first * planes->to_strides[down];
        int64_t plane = item / planes->bands;
        for (int axis = across - 1; axis >= 0; axis--) {
            int64_t size = axis == down ? 1 : walk->sizes[axis];
            from += plane % size * walk->strides[axis];
            to += plane % size * planes->to_strides[axis];
            plane /= size;
        }
        const void *source = matrix_value_address(planes->operation->inputs[0], from);
        void *target = matrix_value_address(planes->operation->outputs[0], to);
        if (walk->strides[across] == 1) {
            kernels->copy(target, planes->to_strides[down], source, walk->strides[down],
                          (Shape){lines.count, walk->sizes[across]});
        } else {
            kernels->transpose(target, planes->to_strides[down], source, walk->strides[across],
                               (Shape){walk->sizes[across], lines.count});
        }
    }
}

static Status dense_permute(const Operation *operation, Error *error) {
    Planes planes = {operation, .walk = permutation_walk(&operation->permute)};
    const Walk *walk = &planes.walk;
    if (walk->rank < 2) {
        operation->outputs[0] = matrix_new_view(operation->inputs[0], operation->shape, 0,
                                                operation->shape.cols, error);
        return operation->outputs[0] ? STATUS_OK : STATUS_FAILED;
    }
    TRY(network_new_output(operation, error));
    planes.line_axis = walk->rank - 2;
    int64_t cells = 1;
    for (int axis = walk->rank - 1; axis >= 0; axis--) {
        planes.to_strides[axis] = cells;
        cells *= walk->sizes[axis];
        if (walk->strides[axis] == 1 && axis < walk->rank - 1) {
            planes.line_axis = axis;
        }
    }
    int64_t lines = walk->sizes[planes.line_axis];
    planes.bands = divide_up(lines, BAND);
    parallel_ranges(cells / lines / walk->sizes[walk->rank - 1] * planes.bands, cells, move_bands,
                    &planes);
    return STATUS_OK;
}

Status cpu_permute(const Operation *operation, Error *error) {
    return network_run_dense(operation, dense_permute, error);
}
