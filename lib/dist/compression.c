#include "lib/dist/compression.h"

#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/table/quantile.h"
#include "lib/table/sort.h"

// Where it is inlined with a constant width, each loop is compiled for that width.
#define SPECIALIZED static inline __attribute__((always_inline))

// The upper half of a float32, rounded to nearest or even. It has float32's range, so unlike
// float16 it needs no scaling of the loss.
static inline uint16_t to_bfloat16(float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline float from_bfloat16(uint16_t half) {
    uint32_t bits = (uint32_t)half << 16;
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SPECIALIZED double decode(const void *numbers, int64_t i, int width) {
    return width == 2   ? from_bfloat16(((const uint16_t *)numbers)[i])
           : width == 4 ? ((const float *)numbers)[i]
                        : ((const double *)numbers)[i];
}

// Gives what the rounding lost.
SPECIALIZED double encode(void *numbers, int64_t i, int width, double value) {
    if (width == 2) {
        ((uint16_t *)numbers)[i] = to_bfloat16((float)value);
    } else if (width == 4) {
        ((float *)numbers)[i] = (float)value;
    } else {
        ((double *)numbers)[i] = value;
    }
    return value - decode(numbers, i, width);
}

static Status reserve(Compressor *compressor, int64_t numbers, int64_t wire_bytes, Error *error) {
    if (!compressor->unsent) {
        compressor->unsent = buffer_allocate_zeroed(numbers, sizeof(double));
        compressor->wire = buffer_allocate_zeroed(wire_bytes, 1);
    }
    return compressor->unsent && compressor->wire ? STATUS_OK : FAIL_MEMORY(error);
}

// Each rank adds up one slice of everybody's `numbers`, and rounds it once for all. MPI's own
// reduction would round after every addition.
SPECIALIZED Status add_by_slices(Ranks *ranks, char *numbers, int64_t slice, int width,
                                 double *unsent, Error *error) {
    int self = ranks->self;
    int count = ranks->count;
    int64_t bytes = slice * width;
    char *inbox = numbers + count * bytes;
    for (int step = 1; step < count; step++) {
        int to = (self + step) % count;
        int from = (self + count - step) % count;
        TRY(ranks_exchange(ranks, (Parcel){to, numbers + to * bytes, bytes},
                           (Parcel){from, inbox + (step - 1) * bytes, bytes}, error));
    }
    for (int64_t i = 0, own = self * slice; i < slice; i++, own++) {
        double sum = decode(numbers, own, width);
        for (int other = 0; other < count - 1; other++) {
            sum += decode(inbox, other * slice + i, width);
        }
        unsent[own] += encode(numbers, own, width, sum);
    }
    return ranks_all_gather_equal(ranks, numbers, bytes, error);
}

SPECIALIZED Status reduce_all(Compressor *compressor, Ranks *ranks, Matrix *column, int width,
                              Error *error) {
    int64_t length = column->shape.rows;
    int count = ranks ? ranks->count : 1;
    int64_t slice = divide_up(length, count);
    TRY(reserve(compressor, slice * count, slice * (2 * count - 1) * width, error));
    double *unsent = compressor->unsent;
    char *wire = compressor->wire;
    Matrix cells = *column; // which no store can change
    for (int64_t i = 0; i < length; i++) {
        unsent[i] = encode(wire, i, width, unsent[i] + matrix_load(&cells, i));
    }
    TRY(ranks ? add_by_slices(ranks, wire, slice, width, unsent, error) : STATUS_OK);
    for (int64_t i = 0; i < length; i++) {
        matrix_store(&cells, i, decode(wire, i, width));
    }
    return STATUS_OK;
}

// The key of the value that has place `place` from the top, counted from 1.
static Status find_threshold(const Matrix *column, int64_t place, uint64_t *key, Error *error) {
    Matrix *level = matrix_new_dense((Shape){1, 1}, PRECISION_DOUBLE, CONTENTS_UNSET, error);
    if (!level) {
        return STATUS_FAILED;
    }
    matrix_store(level, 0, 1 - ((double)place - 0.5) / (double)column->shape.rows);
    Matrix *value = NULL;
    Status status = quantiles((Sample){column, NULL}, level, &value, error);
    *key = status == STATUS_OK ? key_of(matrix_load(value, 0)) : 0;
    matrix_release(value);
    matrix_release(level);
    return status;
}

// Lists the places of the `count` largest values; among equals, the first. NaN is the largest.
static Status choose_largest(const Matrix *column, int64_t count, int32_t *places, Error *error) {
    uint64_t threshold = 0;
    TRY(find_threshold(column, count, &threshold, error));
    int64_t above = 0; // these fill the list from its start, and may overwrite the latest ties
    int64_t ties = count;
    for (int32_t i = 0; i < column->shape.rows; i++) {
        uint64_t key = key_of(matrix_load(column, i));
        if (key > threshold) {
            places[above++] = i;
        } else if (key == threshold && ties > above) {
            places[--ties] = i;
        }
    }
    return STATUS_OK;
}

// Each rank's message is its numbers and then their places.
static Status reduce_largest(Compressor *compressor, Ranks *ranks, Matrix *column, int width,
                             Error *error) {
    int64_t length = column->shape.rows;
    int64_t sent = (int64_t)ceil(compressor->compression.fraction * (double)length);
    int64_t number_bytes = round_up(sent * width, sizeof(int32_t));
    int64_t bytes = round_up(number_bytes + sent * (int64_t)sizeof(int32_t), sizeof(double));
    int count = ranks ? ranks->count : 1;
    TRY(reserve(compressor, length, bytes * count, error));
    double *unsent = compressor->unsent;
    for (int64_t i = 0; i < length; i++) {
        unsent[i] += matrix_load(column, i);
        matrix_store(column, i, fabs(unsent[i]));
    }
    char *message = compressor->wire + (ranks ? ranks->self * bytes : 0);
    int32_t *places = (int32_t *)(message + number_bytes);
    TRY(choose_largest(column, sent, places, error));
    for (int64_t i = 0; i < sent; i++) {
        unsent[places[i]] = encode(message, i, width, unsent[places[i]]);
    }
    TRY(ranks ? ranks_all_gather_equal(ranks, compressor->wire, bytes, error) : STATUS_OK);
    memset(matrix_values(column), 0, length * precision_size(column->precision));
    for (int rank = 0; rank < count; rank++) {
        message = compressor->wire + rank * bytes;
        places = (int32_t *)(message + number_bytes);
        for (int64_t i = 0; i < sent; i++) {
            matrix_store(column, places[i],
                         matrix_load(column, places[i]) + decode(message, i, width));
        }
    }
    return STATUS_OK;
}

Status compressor_all_reduce(Compressor *compressor, Ranks *ranks, Matrix *column, Error *error) {
    Compression compression = compressor->compression;
    int64_t length = column->shape.rows;
    if (length == 0 || !compression_loses(compression, column->precision)) {
        return ranks ? ranks_all_reduce(ranks, matrix_values(column), length, column->precision,
                                        AGGREGATE_SUM, error)
                     : STATUS_OK;
    }
    int width = (int)min_int(compression.width, (int64_t)precision_size(column->precision));
    return compression.fraction < 1 ? reduce_largest(compressor, ranks, column, width, error)
           : width == 2             ? reduce_all(compressor, ranks, column, 2, error)
                                    : reduce_all(compressor, ranks, column, 4, error);
}

void compressor_free(Compressor *compressor) {
    buffer_free(compressor->unsent);
    buffer_free(compressor->wire);
}
