// Matrices that are divided among the ranks, and operations on their parts.
//
// A partitioned matrix has its whole shape and no cells. Each rank keeps its share of the rows, or
// after a transpose of the columns, as an ordinary matrix: the part. A sum over the parts is put
// off in the same way, with each rank's addend as its part. matrix_to_host is then a collective,
// after which the matrix is an ordinary one, replicated.
//
// All that is replicated must have the same bits on every rank, or the ranks would take different
// branches. So no choice here depends on one rank's part, unless it affects only that part.
#ifndef GRAM_DIST_PARTITION_H
#define GRAM_DIST_PARTITION_H

#include "lib/deferred/deferred.h"
#include "lib/deferred/split.h"
#include "lib/dist/ranks.h"
#include "lib/gpu/devices.h"

typedef struct Partitioner {
    Ranks *ranks;
    int64_t least_cells; // of a matrix that is made in parts
    double memory;       // the bytes that the least endowed rank may use
    // For the parts, whose sizes differ between ranks, and must not sway how the rest is computed.
    Placer *placer;     // may be NULL
    Deferred *deferred; // may be NULL
    const void *origin;
    bool is_alone; // the other ranks are not in step with this one
    void (*on_gather)(void *context, Shape shape);
    void *context;
    int64_t runs[OPERATION_COUNT], reads, writes, loops, gathers; // for -stats
} Partitioner;

typedef struct Partition {
    Replica replica;
    Partitioner *partitioner;
    Matrix *whole; // which owns this
    Matrix *part;
    Cut cut;
    const Stretch *held; // by each rank, while rows are on their way to even shares; else NULL
    int visits;          // how often a few of its rows have been read or written
    // With CUT_NONE: how the parts combine, and what the result is then divided by.
    Aggregate aggregate;
    double divisor;
} Partition;

// ---- partition.c ----

Partition *partition_of(const Matrix *matrix); // NULL for an ordinary matrix, or for NULL

static inline Cut matrix_cut(const Matrix *matrix) {
    const Partition *partition = partition_of(matrix);
    return partition ? partition->cut : CUT_NONE;
}

static inline bool matrix_is_partitioned(const Matrix *matrix) {
    return matrix_cut(matrix) != CUT_NONE;
}

bool partitioner_finds_large(const Partitioner *partitioner, Shape shape);

// Makes a matrix of `shape` from this rank's `part`, which it takes over even if it fails.
Status partition_new(Partitioner *partitioner, Shape shape, Cut cut, Matrix *part, Matrix **whole,
                     Error *error);

// Makes a matrix replicated, and fit to be read by the operations on parts.
Status partition_admit(Matrix *matrix, Error *error);

// Gathers a partitioned matrix if that leaves most of the memory free, and otherwise declines.
Status partition_gather_if_small(Matrix *matrix, Error *error);

// Checks an operation on this rank's own matrices, and runs it. `opaque` is the Partitioner.
Status partitioner_run_locally(void *opaque, Operation *operation, Error *error);
Status partitioner_finish(Partitioner *partitioner, Error *error);
void partitioner_report(const Partitioner *partitioner, Text *out); // for -stats

// ---- moves.c: the caller releases each result even after a failure ----

static inline Stretch stretch_of(Region region, Cut cut) {
    return (Stretch){cut == CUT_ROWS ? region.row : region.col, cut_extent(region.shape, cut)};
}

static inline Region region_with(Region region, Cut cut, Stretch stretch) {
    *(cut == CUT_ROWS ? &region.row : &region.col) = stretch.first;
    region.shape = cut_shape(region.shape, cut, stretch.count);
    return region;
}

static inline Region region_along(Shape shape, Cut cut, Stretch stretch) {
    return region_with((Region){0, 0, shape}, cut, stretch);
}

// A slice, which may be empty, of a matrix that this rank has.
Status partition_cut_out(Partitioner *partitioner, Matrix *matrix, Region region, Sharing sharing,
                         Matrix **piece, Error *error);

// Gives each rank the cells that it wants, which may be none.
Status partition_fetch(const Partition *partition, Region wanted, Matrix **fetched, Error *error);
// The same where all want the same cells.
Status partition_collect(const Partition *partition, Region wanted, Matrix **collected,
                         Error *error);

// Makes a partitioned matrix of these cells, with the same cut and even shares.
Status partition_spread(const Partition *partition, Region wanted, Matrix **spread, Error *error);

// Gives each rank the rows or columns that it wants of any matrix, and gathers one that has the
// other cut. They may be a view, or with SHARE_WINDOW a window.
Status partition_take(Partitioner *partitioner, Matrix *matrix, Cut cut, Stretch wanted,
                      Sharing sharing, Matrix **taken, Error *error);

Status partition_bytes(const Partition *partition, double *bytes, Error *error); // of all parts

// ---- reduction.c ----

// Combines the parts of a Partition that has no cut.
Status partition_reduce(Partition *partition, Matrix **result, Error *error);

// ---- operations.c ----

// Runs a checked operation on the parts. If it declines, every input is replicated by then.
Status partitioner_run(Partitioner *partitioner, const Operation *operation, Error *error);

#endif
