#include "lib/matrix/lstm_steps.h"

#include "lib/base/memory.h"
#include "lib/matrix/format.h"
#include "lib/matrix/kernels/gemm.h"
#include "lib/matrix/kernels/layout.h"
#include "lib/matrix/kernels/lstm_cells.h"
#include "lib/matrix/network.h"

#include <string.h>

enum { GATES = 4, MOST_WEIGHT_BYTES = 4 << 20 };

// Going forward, GIVEN is the inputs' share of the gates. Going back, it is dout.
enum { WEIGHTS, BIAS, OUT0, C0, GIVEN, DC, STACKS, INPUTS = STACKS + LSTM_CACHES };

typedef struct Job {
    Matrix *in[INPUTS]; // dense, and on the host
    Matrix *const *results;
    Matrix *const *stacks;
    Precision precision;
    int64_t batch, steps, units;
    int64_t stack_step; // rows from one step to the next; 0 if only the latest is kept
    int64_t block;      // sequences in a task
    bool gives_steps;
    Gemm recurrence; // with the weights packed, and no rows yet
} Job;

bool lstm_steps_suit(const Lstm *lstm) {
    int64_t units = lstm->out->shape.cols;
    return GATES * units * units <=
           MOST_WEIGHT_BYTES / (int64_t)precision_size(lstm->weights->precision);
}

// Step `step` of a sequence, in a matrix with a row for each sequence.
static void *in_sequences(const Job *job, const Matrix *matrix, int64_t row, int64_t step) {
    return matrix_cell_address(matrix, row, step * (matrix->shape.cols / job->steps));
}

// The same in a stack. The step before the first has the initial state.
static void *in_stack(const Job *job, int cache, int64_t row, int64_t step) {
    return step < 0 ? matrix_cell_address(job->in[cache == LSTM_CACHE_C ? C0 : OUT0], row, 0)
                    : matrix_cell_address(job->stacks[cache], step * job->stack_step + row, 0);
}

static void copy_units(const Job *job, void *to, const void *from) {
    memcpy(to, from, job->units * precision_size(job->precision));
}

static void recur(const Job *job, int64_t rows, Factor left, void *out) {
    Gemm gemm = job->recurrence;
    gemm.rows = rows;
    gemm.left = left;
    gemm.out = out;
    gemm_kernels(job->precision)->multiply_packed(&gemm);
}

static void advance_block(void *context, int64_t index, int worker) {
    (void)worker;
    const Job *job = context;
    const LstmKernels *kernels = lstm_kernels(job->precision);
    Part rows = part_of(index, job->block, job->batch);
    for (int64_t step = 0; step < job->steps; step++) {
        bool is_last = step == job->steps - 1;
        recur(job, rows.count,
              (Factor){in_stack(job, LSTM_CACHE_OUT, rows.first, step - 1), job->units, false},
              in_stack(job, LSTM_CACHE_GATES, rows.first, step));
        for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
            LstmAdvance cells = {.gates = in_stack(job, LSTM_CACHE_GATES, row, step),
                                 .input_share = in_sequences(job, job->in[GIVEN], row, step),
                                 .bias = matrix_values(job->in[BIAS]),
                                 .previous_c = in_stack(job, LSTM_CACHE_C, row, step - 1),
                                 .c = in_stack(job, LSTM_CACHE_C, row, step),
                                 .out = in_stack(job, LSTM_CACHE_OUT, row, step)};
            kernels->advance(&cells, job->units);
            if (job->gives_steps || is_last) {
                int64_t col = job->gives_steps ? step * job->units : 0;
                copy_units(job, matrix_cell_address(job->results[0], row, col), cells.out);
            }
            if (is_last) {
                copy_units(job, matrix_cell_address(job->results[1], row, 0), cells.c);
            }
        }
    }
}

static void retreat_block(void *context, int64_t index, int worker) {
    (void)worker;
    const Job *job = context;
    const LstmKernels *kernels = lstm_kernels(job->precision);
    Matrix *const *unwound = job->results;
    Part rows = part_of(index, job->block, job->batch);
    for (int64_t step = job->steps - 1; step >= 0; step--) {
        for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
            LstmRetreat cells = {.gates = in_stack(job, LSTM_CACHE_GATES, row, step),
                                 .previous_c = in_stack(job, LSTM_CACHE_C, row, step - 1),
                                 .c = in_stack(job, LSTM_CACHE_C, row, step),
                                 .dout = matrix_cell_address(unwound[UNWOUND_DOUT0], row, 0),
                                 .dc = matrix_cell_address(unwound[UNWOUND_DC0], row, 0),
                                 .dgates = in_sequences(job, unwound[UNWOUND_GATES], row, step)};
            const void *given =
                matrix_cell_address(job->in[GIVEN], row, job->gives_steps ? step * job->units : 0);
            if (step == job->steps - 1) {
                cells.dout = given;
                copy_units(job, cells.dc, matrix_cell_address(job->in[DC], row, 0));
            } else if (job->gives_steps) {
                cells.dout_of_caller = given;
            }
            kernels->retreat(&cells, job->units);
            copy_units(job, in_sequences(job, unwound[UNWOUND_PREVIOUS], row, step),
                       in_stack(job, LSTM_CACHE_OUT, row, step - 1));
        }
        const Matrix *gates = unwound[UNWOUND_GATES];
        recur(job, rows.count,
              (Factor){in_sequences(job, gates, rows.first, step), gates->stride, false},
              matrix_cell_address(unwound[UNWOUND_DOUT0], rows.first, 0));
    }
}

static Job job_of(const Lstm *lstm, Matrix *given) {
    Shape state = lstm->out->shape;
    return (Job){.in = {lstm->weights, lstm->bias, lstm->out, lstm->c, given},
                 .precision = given->precision,
                 .batch = state.rows,
                 .steps = lstm->x->shape.cols / (lstm->weights->shape.rows - state.cols),
                 .units = state.cols,
                 .stack_step = state.rows,
                 .block = divide_up(state.rows, parallel_width()),
                 .gives_steps = lstm->gives_steps};
}

static Status run_dense(Job *job, bool goes_back, Error *error) {
    const GemmKernels *kernels = gemm_kernels(job->precision);
    const Matrix *weights = job->in[WEIGHTS];
    int64_t wide = GATES * job->units;
    Gemm *gemm = &job->recurrence;
    *gemm = (Gemm){job->precision, .cols = goes_back ? job->units : wide,
                   .inner = goes_back ? wide : job->units,
                   .right = {matrix_cell_address(weights, weights->shape.rows - job->units, 0),
                             wide, .transposed = goes_back}};
    gemm->out_stride = gemm->cols;
    void *packed = buffer_allocate(gemm->inner * round_up(gemm->cols, kernels->tiles.tile.cols),
                                   precision_size(job->precision));
    if (!packed) {
        return FAIL_MEMORY(error);
    }
    kernels->pack_right(gemm, packed);
    gemm->right.cells = packed;
    network_for((double)job->batch * (double)job->steps * (double)wide,
                divide_up(job->batch, job->block), goes_back ? retreat_block : advance_block, job);
    buffer_free(packed);
    return STATUS_OK;
}

static Status run(Job *job, bool goes_back, Error *error) {
    Status status = STATUS_OK;
    for (int i = 0; i < INPUTS; i++) {
        Matrix *input = job->in[i];
        status = input && status == STATUS_OK ? matrix_to_host(input, error) : status;
        job->in[i] = input && status == STATUS_OK ? matrix_to_dense(input, error) : NULL;
        status = input && !job->in[i] ? STATUS_FAILED : status;
    }
    status = status == STATUS_OK ? run_dense(job, goes_back, error) : status;
    for (int i = 0; i < INPUTS; i++) {
        matrix_release(job->in[i]);
    }
    return status;
}

// A matrix of `rows` rows for each of `count` widths, which are in multiples of the units.
static Status make_matrices(const Job *job, int64_t rows, const int64_t *widths, int count,
                            Matrix **made, Error *error) {
    for (int i = 0; i < count; i++) {
        made[i] = matrix_new_dense((Shape){rows, widths[i] * job->units}, job->precision,
                                   CONTENTS_UNSET, error);
        if (!made[i]) {
            return STATUS_FAILED;
        }
    }
    return STATUS_OK;
}

Status lstm_steps_forward(const Lstm *lstm, Matrix *projected, Matrix *results[2], Matrix **stacks,
                          Error *error) {
    Job job = job_of(lstm, projected);
    Matrix *latest[LSTM_CACHES] = {0};
    Matrix **states = stacks ? stacks : latest;
    job.results = results;
    job.stacks = states;
    job.stack_step = stacks ? job.batch : 0;
    TRY(make_matrices(&job, job.batch, (int64_t[]){job.gives_steps ? job.steps : 1, 1}, 2, results,
                      error));
    Status status = make_matrices(&job, job.batch * (stacks ? job.steps : 1),
                                  (int64_t[]){1, 1, GATES}, LSTM_CACHES, states, error);
    status = status == STATUS_OK ? run(&job, false, error) : status;
    for (int cache = 0; cache < LSTM_CACHES; cache++) {
        matrix_release(latest[cache]);
    }
    return status;
}

Status lstm_steps_backward(const Lstm *lstm, Matrix *dout, Matrix *dc, Matrix *const *stacks,
                           Matrix *unwound[UNWOUND_COUNT], Error *error) {
    Job job = job_of(lstm, dout);
    job.in[DC] = dc;
    for (int cache = 0; cache < LSTM_CACHES; cache++) {
        job.in[STACKS + cache] = stacks[cache];
    }
    job.results = unwound;
    job.stacks = job.in + STACKS;
    TRY(make_matrices(&job, job.batch, (int64_t[]){GATES * job.steps, 1, 1, job.steps},
                      UNWOUND_COUNT, unwound, error));
    return run(&job, true, error);
}
