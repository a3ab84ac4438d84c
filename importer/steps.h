// The steps that operators are made of.
#ifndef GRAM_IMPORTER_STEPS_H
#define GRAM_IMPORTER_STEPS_H

#include "importer/tensor.h"

// In broadcast.c.

// Where two sizes are not known to match, the larger tensor's holds, and the script checks.
Sizes broadcast_shape(Script *script, const Sizes *a, const Sizes *b);
Tensor expand(Script *script, const Tensor *tensor, const Sizes *shape);
// Repeats the run of cells that starts at `axis`. The caller says what shape that gives.
Tensor repeat(Script *script, const Tensor *tensor, int axis, Size times, const Sizes *shape);

enum { MAX_OPERANDS = 3 };

// A DML expression by cell, in which $1, $2 and $3 are the operands.
Tensor apply(Script *script, const OnnxType *type, const char *pattern, const Tensor *operands,
             int count);
#define APPLY(script, type, pattern, ...)                       \
    apply(script, type, pattern, (const Tensor[]){__VA_ARGS__}, \
          COUNT_OF(((const Tensor[]){__VA_ARGS__})))

// In moves.c. Axes and positions count from 0.

Tensor fill(Script *script, const Tensor *value, const Sizes *shape);
Tensor permuted(Script *script, const Tensor *tensor, const int *axes);
Tensor concatenated(Script *script, const Tensor *parts, int count, int axis);
Tensor take_range(Script *script, const Tensor *tensor, int axis, Size start, Size count,
                  Size step);
// `positions` is a matrix of `count` cells. One outside the axis gives zeros.
Tensor take(Script *script, const Tensor *tensor, int axis, const char *positions, Size count);
// Declines, with no type, unless the cells and the positions, which lie inside the axis, are known.
Tensor take_entries(Script *script, const Tensor *tensor, int axis, const Size *positions,
                    int count);
// A negative amount crops. Without a value, the mode is "edge", "reflect" or "wrap".
Tensor padded(Script *script, const Tensor *tensor, int axis, Size before, Size after,
              const Tensor *value, const char *mode);

// In reductions.c. Each flag is 0 or 1.

Sizes flags_from(int first, int end, int rank);
Sizes sizes_without(Script *script, const Sizes *sizes, const Sizes *flags, int flag_count);

#endif
