// Which of a script's functions can apply to each cell of a matrix.
#ifndef GRAM_LANG_CELL_FUNCTION_H
#define GRAM_LANG_CELL_FUNCTION_H

#include "lang/compiler.h"

// It has parameters and results, and all are declared as numbers.
bool maps_numbers_to_numbers(const Function *function);

// What keeps the function from becoming one expression of cell functions, as a clause such as
// "line 4 has a loop", in the scratch arena. NULL if nothing does.
const char *obstacle_to_cells(Compiler *compiler, const Function *function);

#endif
