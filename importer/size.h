// Integers that may depend on the inputs, such as the sizes of tensors. One is a whole number times
// some of the script's variables. Arithmetic folds where it can, and otherwise defines a variable,
// so the same code serves a shape that the model fixes and one that it computes.
#ifndef GRAM_IMPORTER_SIZE_H
#define GRAM_IMPORTER_SIZE_H

#include "importer/script.h"

typedef struct Bounds {
    double low, high;
} Bounds;

#define ANY_INTEGER ((Bounds){-0x1p63, 0x1p63})
#define ANY_COUNT ((Bounds){0, 0x1p63})

typedef struct Unknown {
    const char *variable;
    Bounds bounds;
} Unknown;

typedef struct Size {
    int64_t factor;
    int unknown_count;
    const Unknown *unknowns; // in the order of their names
} Size;

static inline Size known(int64_t value) {
    return (Size){.factor = value};
}

static inline bool size_is_known(Size size) {
    return size.unknown_count == 0;
}

static inline bool size_is(Size size, int64_t value) {
    return size_is_known(size) && size.factor == value;
}

Size size_of_variable(Script *script, const char *variable, Bounds bounds);
Size size_of_expression(Script *script, const char *expression, Bounds bounds);
const char *size_text(Script *script, Size size); // a product, or a number with its sign
Bounds size_bounds(Size size);
bool size_equals(Size a, Size b); // whatever the inputs

typedef Size SizeOperator(Script *script, Size a, Size b);
SizeOperator size_add, size_subtract, size_multiply, size_min, size_max;
SizeOperator size_divide; // toward zero

Size size_if_less(Script *script, Size a, Size b, Size yes, Size no);
Size size_if_equal(Script *script, Size a, Size b, Size yes, Size no);

// These refuse the model if they fail for certain. If they might, the script checks.
void size_require_equal(Script *script, Size a, Size b);
void size_require_at_most(Script *script, Size a, Size b);

#endif
