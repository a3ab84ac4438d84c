// The ways in which an operation divides into independent blocks. Data with its observations in
// columns divides just as well as data with them in rows.
#ifndef GRAM_DEFERRED_SPLIT_H
#define GRAM_DEFERRED_SPLIT_H

#include "lib/matrix/operation.h"

enum { MAX_SPLITS = 3, MAX_SPLIT_INPUTS = MAX_CELL_INPUTS };

// An input that is not cut is read whole by every block. Every block adds to such an output.
typedef enum Cut { CUT_NONE, CUT_ROWS, CUT_COLUMNS } Cut;

typedef struct Split {
    int64_t extent; // the number of rows or columns that are dealt into blocks
    uint8_t shape;  // each of these is a Cut; this one, of the operation's shape
    uint8_t inputs[MAX_SPLIT_INPUTS];
    uint8_t outputs[MAX_OPERATION_OUTPUTS];
} Split;

// Both give their number. The second leaves out those that a pipeline cannot run.
int operation_list_splits(const Operation *operation, Split splits[MAX_SPLITS]);
int operation_splits(const Operation *operation, Split splits[MAX_SPLITS]);

// How well a split suits the operation alone: long, and preferably along contiguous rows.
double split_merit(const Split *split);

static inline int64_t cut_extent(Shape shape, Cut cut) {
    return cut == CUT_ROWS ? shape.rows : shape.cols;
}

static inline Shape cut_shape(Shape shape, Cut cut, int64_t count) {
    return (Shape){cut == CUT_ROWS ? count : shape.rows, cut == CUT_COLUMNS ? count : shape.cols};
}

#endif
