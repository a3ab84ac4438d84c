// The one table of functions that apply by cell. Scalar instructions, constant folding, the SIMD
// loops, the GPU kernels and the gradients all come from these rows.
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
#define IS_REPLACED OF(OR, OF(EQUAL, x, y), OF(AND, OF(IS_NAN, x), OF(IS_NAN, y)))

// X(ID, name, arity, scalar result, cost, expression, slopes...)
//
// The expression must be valid C with <tgmath.h>, CUDA C and OpenCL C. It sees x, y and z, of the
// type `real`, and is converted to `real`; fractional constants need a cast. The cost is rough, in
// additions.
//
// The slopes are the derivatives by x, y and z, in terms of those and of the result f, which is
// often kept anyway. OF applies a row of this table. FLAT means none, as does a slope left out.
// CHAIN is the product in which zero always wins; TIMES and the chain rule use it.
// clang-format off
#define CELL_FUNCTIONS(X)                                                                          \
    X(ADD,           "+",          2, WHOLE,   1,  x + y, ONE, ONE)                                \
    X(SUBTRACT,      "-",          2, WHOLE,   1,  x - y, ONE, NUMBER(-1))                         \
    X(MULTIPLY,      "*",          2, WHOLE,   1,  x * y, y, x)                                    \
    X(DIVIDE,        "/",          2, DOUBLE,  4,  x / y, OVER(ONE, y), OVER(f, OF(NEGATE, y)))    \
    X(POWER,         "^",          2, DOUBLE,  40, pow(x, y) * (fabs(x) == 1 ? y - y + 1 : 1),     \
      TIMES(y, OF(POWER, x, MINUS(y, ONE))), TIMES(f, OF(LOG, x)))                                 \
    X(QUOTIENT,      "%/%",        2, WHOLE,   6,  WHOLE_QUOTIENT, FLAT)                           \
    X(REMAINDER,     "%%",         2, WHOLE,   6,  x - WHOLE_QUOTIENT * y,                         \
      ONE, OF(NEGATE, OF(QUOTIENT, x, y)))                                                         \
    X(MIN,           "min",        2, WHOLE,   1,                                                  \
      (x < y) | (x != x) ? x : (x == 0) & (y == 0) ? -(-x - y) : y,                                \
      OF(LESS, f, y), OF(GREATER_EQUAL, x, y))                                                     \
    X(MAX,           "max",        2, WHOLE,   1,                                                  \
      (x > y) | (x != x) ? x : (x == 0) & (y == 0) ? x + y : y,                                    \
      OF(GREATER, f, y), OF(LESS_EQUAL, x, y))                                                     \
    X(LESS,          "<",          2, BOOLEAN, 1,  x < y, FLAT)                                    \
    X(LESS_EQUAL,    "<=",         2, BOOLEAN, 1,  x <= y, FLAT)                                   \
    X(GREATER,       ">",          2, BOOLEAN, 1,  x > y, FLAT)                                    \
    X(GREATER_EQUAL, ">=",         2, BOOLEAN, 1,  x >= y, FLAT)                                   \
    X(EQUAL,         "==",         2, BOOLEAN, 1,  x == y, FLAT)                                   \
    X(NOT_EQUAL,     "!=",         2, BOOLEAN, 1,  x != y, FLAT)                                   \
    X(AND,           "&",          2, BOOLEAN, 1,  (x != 0) & (y != 0), FLAT)                      \
    X(OR,            "|",          2, BOOLEAN, 1,  (x != 0) | (y != 0), FLAT)                      \
    X(XOR,           "xor",        2, BOOLEAN, 1,  (x != 0) != (y != 0), FLAT)                     \
    X(NOT,           "!",          1, BOOLEAN, 1,  x == 0, FLAT)                                   \
    X(NEGATE,        "-",          1, WHOLE,   1,  -x, NUMBER(-1))                                 \
    X(SQUARE,        "^2",         1, DOUBLE,  1,  x * x, PLUS(x, x))                              \
    X(CHAIN,         "*0",         2, DOUBLE,  1,  (x == 0) | (y == 0) ? 0 : x * y, y, x)          \
    X(IFELSE,        "ifelse",     3, DOUBLE,  1,  x != 0 ? y : z,                                 \
      FLAT, OF(NOT_EQUAL, x, NUMBER(0)), OF(NOT, x))                                               \
    X(ABS,           "abs",        1, DOUBLE,  1,  fabs(x), OF(SIGN, x))                           \
    X(SIGN,          "sign",       1, DOUBLE,  1,  x > 0 ? 1 : x < 0 ? -1 : x, FLAT)               \
    X(ROUND,         "round",      1, DOUBLE,  2,  floor(x) + (x - floor(x) >= (real)0.5 ? 1 : 0), \
      FLAT)                                                                                        \
    X(FLOOR,         "floor",      1, DOUBLE,  1,  floor(x), FLAT)                                 \
    X(CEIL,          "ceil",       1, DOUBLE,  1,  ceil(x), FLAT)                                  \
    X(SQRT,          "sqrt",       1, DOUBLE,  6,  sqrt(x), OVER(NUMBER(0.5), f))                  \
    X(EXP,           "exp",        1, DOUBLE,  10, exp(x), f)                                      \
    X(LOG,           "log",        1, DOUBLE,  10, log(x), OVER(ONE, x))                           \
    X(LOG_BASE,      "log",        2, DOUBLE,  24, log(x) / log(y),                                \
      OVER(ONE, TIMES(x, OF(LOG, y))), OVER(f, TIMES(OF(NEGATE, y), OF(LOG, y))))                  \
    X(SIN,           "sin",        1, DOUBLE,  12, sin(x), OF(COS, x))                             \
    X(COS,           "cos",        1, DOUBLE,  12, cos(x), OF(NEGATE, OF(SIN, x)))                 \
    X(TAN,           "tan",        1, DOUBLE,  16, tan(x), PLUS(ONE, OF(SQUARE, f)))               \
    X(ASIN,          "asin",       1, DOUBLE,  16, asin(x),                                        \
      OVER(ONE, OF(SQRT, MINUS(ONE, OF(SQUARE, x)))))                                              \
    X(ACOS,          "acos",       1, DOUBLE,  16, acos(x),                                        \
      OVER(NUMBER(-1), OF(SQRT, MINUS(ONE, OF(SQUARE, x)))))                                       \
    X(ATAN,          "atan",       1, DOUBLE,  16, atan(x), OVER(ONE, PLUS(ONE, OF(SQUARE, x))))   \
    X(SINH,          "sinh",       1, DOUBLE,  16, sinh(x), OF(COSH, x))                           \
    X(COSH,          "cosh",       1, DOUBLE,  16, cosh(x), OF(SINH, x))                           \
    X(TANH,          "tanh",       1, DOUBLE,  16, tanh(x), MINUS(ONE, OF(SQUARE, f)))             \
    X(ASINH,         "asinh",      1, DOUBLE,  24, asinh(x),                                       \
      OVER(ONE, OF(SQRT, PLUS(OF(SQUARE, x), ONE))))                                               \
    X(ACOSH,         "acosh",      1, DOUBLE,  24, acosh(x),                                       \
      OVER(ONE, OF(SQRT, MINUS(OF(SQUARE, x), ONE))))                                              \
    X(ATANH,         "atanh",      1, DOUBLE,  24, atanh(x), OVER(ONE, MINUS(ONE, OF(SQUARE, x)))) \
    X(ERF,           "erf",        1, DOUBLE,  16, erf(x),                                         \
      TIMES(NUMBER(M_2_SQRTPI), OF(EXP, OF(NEGATE, OF(SQUARE, x)))))                               \
    X(IS_NAN,        "isNaN",      1, DOUBLE,  1,  x != x, FLAT)                                   \
    X(IS_INFINITE,   "isInf",      1, DOUBLE,  1,  (x == x) & (x - x != 0), FLAT)                  \
    X(REPLACE,       "replace",    3, DOUBLE,  1,  (x == y) | ((x != x) & (y != y)) ? z : x,       \
      OF(NOT, IS_REPLACED), FLAT, IS_REPLACED)                                                     \
    X(BIT_AND,       "bitwAnd",    2, WHOLE,   4,  TO_INT32(x) & TO_INT32(y), FLAT)                \
    X(BIT_OR,        "bitwOr",     2, WHOLE,   4,  TO_INT32(x) | TO_INT32(y), FLAT)                \
    X(BIT_XOR,       "bitwXor",    2, WHOLE,   4,  TO_INT32(x) ^ TO_INT32(y), FLAT)                \
    X(SHIFT_LEFT,    "bitwShiftL", 2, WHOLE,   4,                                                  \
      (int)((unsigned)TO_INT32(x) << (TO_INT32(y) & 31)), FLAT)                                    \
    X(SHIFT_RIGHT,   "bitwShiftR", 2, WHOLE,   4,  TO_INT32(x) >> (TO_INT32(y) & 31), FLAT)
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

// The function of two operands with this name; CELL_FUNCTION_COUNT if there is none.
CellFunction cell_operator_named(const char *name);

// One cell, in float64. Operands beyond the arity are ignored.
double cell_apply(CellFunction function, double x, double y, double z);

#endif
