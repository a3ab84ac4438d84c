// cell_apply for callers that name the function as a constant, and so get its expression alone.
#ifndef GRAM_MATRIX_CELL_INLINE_H
#define GRAM_MATRIX_CELL_INLINE_H

#include "lib/matrix/cell_functions.h"

#include <math.h>

#define SPECIALIZED static inline __attribute__((always_inline))

SPECIALIZED double cell_apply_inline(CellFunction function, double x, double y, double z) {
    typedef double real;
    switch (function) {
#define X(id, name, arity, result, cost, expression, ...) \
    case CELL_##id:                                       \
        return (real)(expression);
        CELL_FUNCTIONS(X)
#undef X
    case CELL_FUNCTION_COUNT:
        break;
    }
    return NAN;
}

#endif
