// How each kind of operation runs on parts. A rule may decline, and then does so on every rank.
#ifndef GRAM_DIST_RULES_H
#define GRAM_DIST_RULES_H

#include "lib/dist/partition.h"

typedef Status Rule(Partitioner *partitioner, const Operation *operation, Error *error);

// operations.c: for those that divide into independent blocks.
Rule distribute_blocks;
// rearranging.c: for those that change where rows lie.
Rule distribute_slice, distribute_assign, distribute_bind, distribute_diag;
// sources.c
Rule distribute_source, distribute_table;

static inline Stretch own_share(const Partitioner *partitioner, int64_t extent) {
    return ranks_share(partitioner->ranks, extent, partitioner->ranks->self);
}

// This rank's matrices for an operation.
typedef struct Operands {
    Matrix *inputs[MAX_SPLIT_INPUTS], *outputs[MAX_OPERATION_OUTPUTS];
    bool is_borrowed[MAX_SPLIT_INPUTS];
} Operands;

// Sets input `index` to this rank's share along `cut`, or with CUT_NONE to the whole. The part of
// an exclusive matrix is exclusive too.
Status operands_share(Operands *operands, int index, Partitioner *partitioner,
                      const Operation *operation, Cut cut, Error *error);
// The operation over these operands, to be adjusted and then run locally.
Operation operands_operation(Operands *operands, const Operation *operation);
// Makes output `index` the part of a new matrix.
Status operands_publish(Operands *operands, int index, Partitioner *partitioner, Shape shape,
                        Cut cut, Matrix **whole, Error *error);
Status operands_free(Operands *operands, Status status); // gives `status`

#endif
