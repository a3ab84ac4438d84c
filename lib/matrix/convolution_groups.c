// Convolution in groups, and its gradients. A group may have a single channel and a single filter,
// so registers are filled with pixels instead.
//
// A padded channel is split into phases, one for each remainder of row and column by the stride. In
// them, the pixels that one tap reads for a whole map are a single run, if the map's rows are
// widened to those of a phase. The extra columns are dropped from a result, and 0 in an input.
#include "lib/base/memory.h"
#include "lib/matrix/convolution.h"
#include "lib/matrix/kernels/planes.h"

#include <limits.h>
#include <string.h>

typedef struct Job {
    Convolution c;
    const Operation *operation;
    const PlaneKernels *kernels;
    int64_t channels, filters, taps; // of one group, or of one of its filters
    Shape phase;
    int64_t phases;    // of a channel
    int64_t map_cells; // of a widened map, up to its last real cell
    int64_t map_room;  // with zeros before it, for the images' gradient to read, and after it
    int64_t *offsets;  // of each tap, in the phases of a group
    // The real cells of widened maps. The zeros between them must not meet an infinity or NaN.
    void *mask;
    bool masks_weights;
    char *scratch;
    int64_t worker_bytes;
} Job;

// One worker's space. Only real pixels are ever written to its inputs, so the padding stays 0.
typedef struct Scratch {
    int64_t *offsets;
    void *weights, *phases, *maps;
} Scratch;

static int64_t phase_cells(const Job *job) {
    return job->channels * job->phases * shape_cells(job->phase) + PLANE_SLACK;
}

static int64_t terms_room(const Job *job) {
    return round_up(job->filters * job->c.window, BUFFER_ALIGNMENT);
}

static Scratch scratch_of(const Job *job, int worker) {
    Scratch s = {.offsets = (int64_t *)(job->scratch + worker * job->worker_bytes)};
    s.weights = s.offsets + terms_room(job);
    s.phases = cell_at(&job->c, s.weights, terms_room(job));
    s.maps = cell_at(&job->c, s.phases, phase_cells(job) + shape_cells(job->phase));
    return s;
}

// Of the rows or columns of an image, those that fall in one phase.
typedef struct Share {
    int64_t first, place, count; // `place` is the first one's in the phase
} Share;

static Share share_of(int64_t remainder, int64_t side, int64_t stride, int64_t pad) {
    int64_t place = divide_up(max_int(pad - remainder, 0), stride);
    int64_t first = place * stride + remainder - pad;
    return (Share){first, place, divide_up(max_int(side - first, 0), stride)};
}

// A stride may exceed the window. The phases that no tap reads are left out.
static int64_t phases_across(const ImageGeometry *g) {
    return min_int(g->stride_across, g->window_width);
}

// Copies a channel's pixels to or from one of its phases.
static void move_phase(const Job *job, void *channel, int64_t phase, void *cells, bool to_phase) {
    const ImageGeometry *g = &job->c.g;
    Share rows = share_of(phase / phases_across(g), g->height, g->stride_down, g->pad_down);
    Share cols = share_of(phase % phases_across(g), g->width, g->stride_across, g->pad_across);
    Lattice image = {cell_at(&job->c, channel, rows.first * g->width + cols.first),
                     g->stride_down * g->width, g->stride_across};
    Lattice part = {cell_at(&job->c, cells, rows.place * job->phase.cols + cols.place),
                    job->phase.cols, 1};
    job->kernels->copy(to_phase ? part : image, to_phase ? image : part,
                       (Shape){rows.count, cols.count});
}

// `index` counts the groups of all images, here and below.
static void *channel_of(const Job *job, const Matrix *images, int64_t index, int64_t channel) {
    return matrix_value_address(images, (index * job->channels + channel) * job->c.g.height *
                                            job->c.g.width);
}

static Shifts split_group(const Job *job, int64_t index, void *phases) {
    for (int64_t i = 0; i < job->channels * job->phases; i++) {
        move_phase(job, channel_of(job, job->operation->inputs[0], index, i / job->phases),
                   i % job->phases, cell_at(&job->c, phases, i * shape_cells(job->phase)), true);
    }
    return (Shifts){phases, job->offsets, job->taps, job->map_cells};
}

static void move_map(const Job *job, const Matrix *maps, int64_t map, void *cells, bool widens) {
    const ImageGeometry *g = &job->c.g;
    Lattice narrow = {matrix_value_address(maps, map * job->c.map), g->out_width, 1};
    Lattice wide = {cells, job->phase.cols, 1};
    job->kernels->copy(widens ? wide : narrow, widens ? narrow : wide,
                       (Shape){g->out_height, g->out_width});
}

static void convolve_group(void *context, int64_t index, int worker) {
    const Job *job = context;
    const Operation *operation = job->operation;
    Scratch s = scratch_of(job, worker);
    Shifts runs = split_group(job, index, s.phases);
    for (int64_t map = index * job->filters; map < (index + 1) * job->filters; map++) {
        int64_t filter = map % job->c.g.filters;
        double bias = operation->input_count > 2 ? matrix_load(operation->inputs[2], filter) : 0;
        job->kernels->combine(s.maps, bias,
                              matrix_value_address(operation->inputs[1], filter * job->taps), &runs,
                              NULL);
        move_map(job, operation->outputs[0], map, s.maps, false);
    }
}

// A task sums over all the images, in order.
static void sum_group_filters(void *context, int64_t group, int worker) {
    const Job *job = context;
    const Operation *operation = job->operation;
    Scratch s = scratch_of(job, worker);
    void *sums = matrix_value_address(operation->outputs[0], group * job->filters * job->taps);
    memset(sums, 0, job->filters * job->taps * job->c.cell_bytes);
    for (int64_t image = 0; image < job->c.g.images; image++) {
        int64_t index = image * job->c.g.groups + group;
        Shifts runs = split_group(job, index, s.phases);
        for (int64_t f = 0; f < job->filters; f++) {
            move_map(job, operation->inputs[1], index * job->filters + f, s.maps, true);
            job->kernels->correlate(cell_at(&job->c, sums, f * job->taps), s.maps, job->mask,
                                    &runs);
        }
    }
}

// Lists the weight and the shifted map of each tap that reads this phase of the group.
static Shifts list_terms(const Job *job, Scratch s, int64_t group, int64_t phase) {
    int64_t cells = shape_cells(job->phase);
    int64_t first_tap = phase / job->phases * job->c.window;
    Shifts runs = {s.maps, s.offsets, 0, cells};
    for (int64_t tap = first_tap; tap < first_tap + job->c.window; tap++) {
        int64_t shift = job->offsets[tap] - phase * cells;
        for (int64_t f = 0; f < job->filters && shift >= 0 && shift < cells; f++) {
            int64_t weight = (group * job->filters + f) * job->taps + tap;
            memcpy(cell_at(&job->c, s.weights, runs.count),
                   matrix_value_address(job->operation->inputs[0], weight), job->c.cell_bytes);
            s.offsets[runs.count++] = f * job->map_room - shift;
        }
    }
    return runs;
}

static void spread_group(void *context, int64_t index, int worker) {
    const Job *job = context;
    const ImageGeometry *g = &job->c.g;
    const Matrix *images = job->operation->outputs[0];
    Scratch s = scratch_of(job, worker);
    for (int64_t f = 0; f < job->filters; f++) {
        move_map(job, job->operation->inputs[1], index * job->filters + f,
                 cell_at(&job->c, s.maps, f * job->map_room), true);
    }
    if (g->stride_down > g->window_height || g->stride_across > g->window_width) {
        memset(channel_of(job, images, index, 0), 0,
               job->channels * g->height * g->width * job->c.cell_bytes);
    }
    for (int64_t i = 0; i < job->channels * job->phases; i++) {
        Shifts runs = list_terms(job, s, index % g->groups, i);
        job->kernels->combine(s.phases, 0, s.weights, &runs, job->masks_weights ? job->mask : NULL);
        move_phase(job, channel_of(job, images, index, i / job->phases), i % job->phases, s.phases,
                   false);
    }
}

static Job job_of(const Operation *operation) {
    Job job = {convolution_of(operation), operation,
               .kernels = plane_kernels(operation->precision)};
    const ImageGeometry *g = &job.c.g;
    job.channels = g->channels / g->groups;
    job.filters = g->filters / g->groups;
    job.taps = job.channels * job.c.window;
    job.phase = (Shape){divide_up(job.c.padded.rows, g->stride_down),
                        divide_up(job.c.padded.cols, g->stride_across)};
    job.phases = min_int(g->stride_down, g->window_height) * phases_across(g);
    job.map_cells = (g->out_height - 1) * job.phase.cols + g->out_width;
    job.map_room = 2 * shape_cells(job.phase) + PLANE_SLACK;
    int64_t cells = terms_room(&job) + phase_cells(&job) + job.filters * job.map_room;
    job.worker_bytes = round_up(
        terms_room(&job) * (int64_t)sizeof(int64_t) + cells * job.c.cell_bytes, BUFFER_ALIGNMENT);
    return job;
}

static void list_taps(Job *job) {
    const ImageGeometry *g = &job->c.g;
    for (int64_t tap = 0; tap < job->taps; tap++) {
        int64_t row = tap % job->c.window / g->window_width;
        int64_t col = tap % g->window_width;
        int64_t phase = tap / job->c.window * job->phases +
                        row % g->stride_down * phases_across(g) + col % g->stride_across;
        job->offsets[tap] = phase * shape_cells(job->phase) +
                            row / g->stride_down * job->phase.cols + col / g->stride_across;
    }
}

// The mask lies in the scratch space after the last worker's.
static void make_mask(Job *job) {
    const Convolution *c = &job->c;
    job->mask = scratch_of(job, parallel_width()).maps;
    for (int64_t i = 0; i < job->filters * c->g.out_height; i++) {
        int64_t first = i / c->g.out_height * job->map_room + i % c->g.out_height * job->phase.cols;
        memset(cell_at(c, job->mask, first), UCHAR_MAX, c->g.out_width * c->cell_bytes);
    }
    job->masks_weights =
        job->operation->kind == OPERATION_CONV_DATA_GRADIENT &&
        !c->kernels->are_finite(matrix_values(job->operation->inputs[0]), c->g.filters * job->taps);
}

Status convolve_in_groups(const Operation *operation, Error *error) {
    TRY(network_new_output(operation, error));
    Job job = job_of(operation);
    const ImageGeometry *g = &job.c.g;
    job.offsets = memory_allocate(job.taps, sizeof(int64_t));
    job.scratch = buffer_allocate_zeroed(parallel_width() + 1, job.worker_bytes);
    Status status = job.offsets && job.scratch ? STATUS_OK : FAIL_MEMORY(error);
    if (status == STATUS_OK) {
        list_taps(&job);
        make_mask(&job);
        double work = job.c.work / (double)g->groups + (double)(job.c.positions * g->filters);
        if (operation->kind == OPERATION_CONV_FILTER_GRADIENT) {
            network_for(work, g->groups, sum_group_filters, &job);
        } else {
            network_for(work, g->images * g->groups,
                        operation->kind == OPERATION_CONV ? convolve_group : spread_group, &job);
        }
    }
    memory_free(job.offsets);
    buffer_free(job.scratch);
    return status;
}
