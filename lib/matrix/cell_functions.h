// The one table of functions that apply by cell. Scalar instructions, constant folding, the SIMD
// loops and the GPU kernels all come from these rows.
#ifndef GRAM_MATRIX_CELL_FUNCTIONS_H
#define GRAM_MATRIX_CELL_FUNCTIONS_H

#include <stdbool.h>

// Division toward zero. The nudge is SystemDS's: it makes 1 %/% 0.1 come out as 10.
#define WHOLE_QUOTIENT (trunc(x / y + copysign((real)1.1102230246251565e-16, x / y)) + 0)
// Java's conversion to a 32-bit integer, which C leaves undefined for NaN and out of range.
#define TO_INT32(v)                                   \
    ((v) != (v)                     ? 0               \
     : (v) >= (real)2147483647      ? 2147483647      \
     : (v) <= (real)-2147483647 - 1 ? -2147483647 - 1 \
                                    : (int)(v))

// X(ID, name, arity, scalar result, cost, expression)
//
// The expression must be valid C with <tgmath.h>, CUDA C and OpenCL C. It sees x, y and z, of the
// type `real`, and is converted to `real`; fractional constants need a cast. The cost is rough, in
// additions.
// clang-format off
#define CELL_FUNCTIONS(X)                                                                          \
    X(ADD,           "+",          2, WHOLE,   1,  x + y)                                          \
    X(SUBTRACT,      "-",          2, WHOLE,   1,  x - y)                                          \
    X(MULTIPLY,      "*",          2, WHOLE,   1,  x * y)                                          \
    X(DIVIDE,        "/",          2, DOUBLE,  4,  x / y)                                          \
    X(POWER,         "^",          2, DOUBLE,  40, pow(x, y) * (fabs(x) == 1 ? y - y + 1 : 1))     \
    X(QUOTIENT,      "%/%",        2, WHOLE,   6,  WHOLE_QUOTIENT)                                  \
    X(REMAINDER,     "%%",         2, WHOLE,   6,  x - WHOLE_QUOTIENT * y)                          \
    X(MIN,           "min",        2, WHOLE,   1,                                                  \
      (x < y) | (x != x) ? x : (x == 0) & (y == 0) ? -(-x - y) : y)                                \
    X(MAX,           "max",        2, WHOLE,   1,                                                  \
      (x > y) | (x != x) ? x : (x == 0) & (y == 0) ? x + y : y)                                    \
    X(LESS,          "<",          2, BOOLEAN, 1,  x < y)                                          \
    X(LESS_EQUAL,    "<=",         2, BOOLEAN, 1,  x <= y)                                         \
    X(GREATER,       ">",          2, BOOLEAN, 1,  x > y)                                          \
    X(GREATER_EQUAL, ">=",         2, BOOLEAN, 1,  x >= y)                                         \
    X(EQUAL,         "==",         2, BOOLEAN, 1,  x == y)                                         \
    X(NOT_EQUAL,     "!=",         2, BOOLEAN, 1,  x != y)                                         \
    X(AND,           "&",          2, BOOLEAN, 1,  (x != 0) & (y != 0))                            \
    X(OR,            "|",          2, BOOLEAN, 1,  (x != 0) | (y != 0))                            \
    X(XOR,           "xor",        2, BOOLEAN, 1,  (x != 0) != (y != 0))                           \
    X(NOT,           "!",          1, BOOLEAN, 1,  x == 0)                                         \
    X(NEGATE,        "-",          1, WHOLE,   1,  -x)                                             \
    X(SQUARE,        "^2",         1, DOUBLE,  1,  x * x)                                          \
    X(IFELSE,        "ifelse",     3, DOUBLE,  1,  x != 0 ? y : z)                                 \
    X(ABS,           "abs",        1, DOUBLE,  1,  fabs(x))                                        \
    X(SIGN,          "sign",       1, DOUBLE,  1,  x > 0 ? 1 : x < 0 ? -1 : x)                     \
    X(ROUND,         "round",      1, DOUBLE,  2,  floor(x) + (x - floor(x) >= (real)0.5 ? 1 : 0)) \
    X(FLOOR,         "floor",      1, DOUBLE,  1,  floor(x))                                       \
    X(CEIL,          "ceil",       1, DOUBLE,  1,  ceil(x))                                        \
    X(SQRT,          "sqrt",       1, DOUBLE,  6,  sqrt(x))                                        \
    X(EXP,           "exp",        1, DOUBLE,  10, exp(x))                                         \
    X(LOG,           "log",        1, DOUBLE,  10, log(x))                                         \
    X(LOG_BASE,      "log",        2, DOUBLE,  24, log(x) / log(y))                                \
    X(SIN,           "sin",        1, DOUBLE,  12, sin(x))                                         \
    X(COS,           "cos",        1, DOUBLE,  12, cos(x))                                         \
    X(TAN,           "tan",        1, DOUBLE,  16, tan(x))                                         \
    X(ASIN,          "asin",       1, DOUBLE,  16, asin(x))                                        \
    X(ACOS,          "acos",       1, DOUBLE,  16, acos(x))                                        \
    X(ATAN,          "atan",       1, DOUBLE,  16, atan(x))                                        \
    X(SINH,          "sinh",       1, DOUBLE,  16, sinh(x))                                        \
    X(COSH,          "cosh",       1, DOUBLE,  16, cosh(x))                                        \
    X(TANH,          "tanh",       1, DOUBLE,  16, tanh(x))                                        \
    X(ASINH,         "asinh",      1, DOUBLE,  24, asinh(x))                                       \
    X(ACOSH,         "acosh",      1, DOUBLE,  24, acosh(x))                                       \
    X(ATANH,         "atanh",      1, DOUBLE,  24, atanh(x))                                       \
    X(ERF,           "erf",        1, DOUBLE,  16, erf(x))                                         \
    X(IS_NAN,        "isNaN",      1, DOUBLE,  1,  x != x)                                         \
    X(IS_INFINITE,   "isInf",      1, DOUBLE,  1,  (x == x) & (x - x != 0))                        \
    X(REPLACE,       "replace",    3, DOUBLE,  1,  (x == y) | ((x != x) & (y != y)) ? z : x)       \
    X(BIT_AND,       "bitwAnd",    2, WHOLE,   4,  TO_INT32(x) & TO_INT32(y))                      \
    X(BIT_OR,        "bitwOr",     2, WHOLE,   4,  TO_INT32(x) | TO_INT32(y))                      \
    X(BIT_XOR,       "bitwXor",    2, WHOLE,   4,  TO_INT32(x) ^ TO_INT32(y))                      \
    X(SHIFT_LEFT,    "bitwShiftL", 2, WHOLE,   4,                                                  \
      (int)((unsigned)TO_INT32(x) << (TO_INT32(y) & 31)))                                          \
    X(SHIFT_RIGHT,   "bitwShiftR", 2, WHOLE,   4,  TO_INT32(x) >> (TO_INT32(y) & 31))
// clang-format on

typedef enum CellFunction {
#define X(id, ...) CELL_##id,
    CELL_FUNCTIONS(X)
#undef X
        CELL_FUNCTION_COUNT
} CellFunction;

// The type of the result when the operands are scalars.
typedef enum ScalarResult {
    RESULT_DOUBLE,
    RESULT_BOOLEAN,
    RESULT_WHOLE, // an int if every operand is one, otherwise a double
} ScalarResult;

typedef struct CellFunctionInfo {
    const char *name;
    int arity;
    ScalarResult result;
    int cost;
} CellFunctionInfo;

extern const CellFunctionInfo cell_functions[CELL_FUNCTION_COUNT];

// One cell, in float64. Operands beyond the arity are ignored.
double cell_apply(CellFunction function, double x, double y, double z);

#endif
