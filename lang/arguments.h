// Which parameter each argument goes to, for the compiler and for calls by name at run time.
#ifndef GRAM_LANG_ARGUMENTS_H
#define GRAM_LANG_ARGUMENTS_H

#include "lang/syntax.h"

typedef struct Placement {
    const char *label; // NULL for an argument by position
    int parameter;     // -1 if there is none for it
} Placement;

// Named arguments take their parameters first, and the others fill what is left, in order.
void place_arguments(Parameters parameters, Placement *placements, int count);

// Says why one of `count` arguments of `callee` has no parameter, and fails.
Status refuse_argument(const char *callee, Parameters parameters, const char *label, int count,
                       Error *error);

#endif
