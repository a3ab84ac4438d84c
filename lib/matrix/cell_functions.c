#include "lib/matrix/cell_functions.h"

#include "lib/matrix/cell_inline.h"

#include <string.h>

const CellFunctionInfo cell_functions[CELL_FUNCTION_COUNT] = {
#define X(id, name, arity, result, cost, ...) {name, arity, RESULT_##result, cost},
    CELL_FUNCTIONS(X)
#undef X
};

CellFunction cell_operator_named(const char *name) {
    CellFunction function = 0;
    while (function < CELL_FUNCTION_COUNT && (cell_functions[function].arity != 2 ||
                                              strcmp(cell_functions[function].name, name) != 0)) {
        function++;
    }
    return function;
}

double cell_apply(CellFunction function, double x, double y, double z) {
    return cell_apply_inline(function, x, y, z);
}
