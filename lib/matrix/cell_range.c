#include "lib/matrix/cell_range.h"

#include <math.h>

static CellRange between(double low, double high) {
    return (CellRange){low, high, .may_be_zero = low <= 0 && high >= 0};
}

CellRange cell_range_constant(double value) {
    return (CellRange){value, value, .may_be_zero = value == 0, .may_be_nan = isnan(value)};
}

CellRange cell_range_unknown(void) {
    return (CellRange){-INFINITY, INFINITY, .may_be_zero = true, .may_be_nan = true};
}

CellRange cell_range_measured(double minimum, double maximum, bool has_zero) {
    return minimum <= maximum ? (CellRange){minimum, maximum, .may_be_zero = has_zero}
                              : cell_range_unknown();
}

static bool is_constant(CellRange range) {
    return isnan(range.low) || (range.low == range.high && !range.may_be_nan);
}

static bool is_zero(CellRange range) {
    return is_constant(range) && range.low == 0;
}

static bool is_finite(CellRange range) {
    return isfinite(range.low) && isfinite(range.high) && !range.may_be_nan;
}

static CellRange either(CellRange a, CellRange b) {
    if (isnan(a.low) || isnan(b.low)) {
        return cell_range_unknown();
    }
    return (CellRange){fmin(a.low, b.low), fmax(a.high, b.high), a.may_be_zero || b.may_be_zero,
                       a.may_be_nan || b.may_be_nan};
}

// For a function that is monotonic in each operand, and so is extreme at the corners.
static CellRange from_corners(CellFunction function, CellRange x, CellRange y) {
    double low = INFINITY;
    double high = -INFINITY;
    for (int corner = 0; corner < 4; corner++) {
        double value =
            cell_apply(function, corner & 1 ? x.low : x.high, corner & 2 ? y.low : y.high, 0);
        if (isnan(value)) {
            return cell_range_unknown();
        }
        low = fmin(low, value);
        high = fmax(high, value);
    }
    return between(low, high);
}

static CellRange zero_or_nan(bool may_be_nan) {
    return (CellRange){.may_be_zero = true, .may_be_nan = may_be_nan};
}

static CellRange quotient_range(CellFunction function, CellRange x, CellRange y) {
    return y.low > 0 || y.high < 0 ? from_corners(function, x, y) : cell_range_unknown();
}

static CellRange power_range(CellRange x, CellRange y) {
    bool is_even = is_constant(y) && y.low > 0 && fmod(y.low, 2) == 0;
    if (is_even) {
        double nearest = x.low > 0 ? x.low : x.high < 0 ? -x.high : 0;
        x = between(nearest, fmax(-x.low, x.high));
    }
    return x.low >= 0 && is_finite(y) ? from_corners(CELL_POWER, x, y) : cell_range_unknown();
}

// Neither operand may be NaN.
static CellRange number_range(CellFunction function, CellRange x, CellRange y) {
    switch (function) {
    case CELL_MULTIPLY:
        if ((x.may_be_zero && !is_finite(y)) || (y.may_be_zero && !is_finite(x))) {
            return cell_range_unknown();
        }
        return from_corners(function, x, y);
    case CELL_ADD:
    case CELL_SUBTRACT:
    case CELL_MIN:
    case CELL_MAX:
    case CELL_LESS:
    case CELL_LESS_EQUAL:
    case CELL_GREATER:
    case CELL_GREATER_EQUAL:
    case CELL_NEGATE:
    case CELL_SIGN:
    case CELL_ROUND:
    case CELL_FLOOR:
    case CELL_CEIL:
    case CELL_SQRT:
    case CELL_EXP:
    case CELL_LOG:
    case CELL_ATAN:
    case CELL_SINH:
    case CELL_TANH:
    case CELL_ASINH:
    case CELL_ERF:
    case CELL_IS_NAN:
        return from_corners(function, x, y);
    case CELL_DIVIDE:
    case CELL_QUOTIENT:
        return quotient_range(function, x, y);
    case CELL_POWER:
        return power_range(x, y);
    case CELL_SQUARE:
        return power_range(x, cell_range_constant(2));
    case CELL_ABS:
        return between(fmax(0, fmax(x.low, -x.high)), fmax(-x.low, x.high));
    case CELL_SIN:
    case CELL_COS:
        return is_finite(x) ? between(-1, 1) : cell_range_unknown();
    case CELL_EQUAL:
    case CELL_NOT_EQUAL:
        if (x.low > y.high || y.low > x.high || (is_zero(x) && !y.may_be_zero) ||
            (is_zero(y) && !x.may_be_zero)) {
            return cell_range_constant(function == CELL_NOT_EQUAL);
        }
        return cell_range_unknown();
    default:
        return cell_range_unknown();
    }
}

// Rounding is monotonic, so bounds that are rounded like the cells stay bounds.
static CellRange rounded(CellRange range, Precision precision) {
    if (precision == PRECISION_SINGLE) {
        range.low = (float)range.low;
        range.high = (float)range.high;
        range.may_be_zero |= range.low == 0 || range.high == 0;
    }
    return range;
}

static CellRange step_range(const CellStep *step, const CellRange *values) {
    CellFunction function = step->function;
    int arity = cell_functions[function].arity;
    CellRange x = values[step->operands[0]];
    CellRange y = arity > 1 ? values[step->operands[1]] : x;
    CellRange z = arity > 2 ? values[step->operands[2]] : x;
    if (is_constant(x) && is_constant(y) && is_constant(z)) {
        return cell_range_constant(cell_apply(function, x.low, y.low, z.low));
    }
    if (function == CELL_IFELSE) {
        return is_zero(x) ? z : !x.may_be_zero ? y : either(y, z);
    }
    if ((function == CELL_AND || function == CELL_CHAIN) && (is_zero(x) || is_zero(y))) {
        return cell_range_constant(0);
    }
    if (function == CELL_MULTIPLY && (is_zero(x) || is_zero(y))) {
        return zero_or_nan(!is_finite(x) || !is_finite(y));
    }
    if ((function == CELL_DIVIDE || function == CELL_QUOTIENT || function == CELL_REMAINDER) &&
        is_zero(x)) {
        return zero_or_nan(y.may_be_zero || y.may_be_nan ||
                           (function == CELL_REMAINDER && !is_finite(y)));
    }
    if (function == CELL_REPLACE && isnan(y.low)) {
        x.may_be_nan = false;
        return either(x, z);
    }
    CellRange range =
        x.may_be_nan || y.may_be_nan ? cell_range_unknown() : number_range(function, x, y);
    bool is_boolean = cell_functions[function].result == RESULT_BOOLEAN;
    return is_boolean && range.may_be_nan ? between(0, 1) : range;
}

bool cell_program_keeps_zeros(const CellProgram *program, Precision precision,
                              const CellRange *inputs, double *background) {
    CellRange values[MAX_CELL_VALUES];
    for (int i = 0; i < program->input_count; i++) {
        values[i] = rounded(inputs[i], precision);
    }
    for (int i = 0; i < program->step_count; i++) {
        values[program->input_count + i] =
            rounded(step_range(&program->steps[i], values), precision);
    }
    for (int i = 0; i < program->output_count; i++) {
        CellOutput output = program->outputs[i];
        CellRange range = values[output.value];
        if (output.aggregate == AGGREGATE_NONE ? !is_zero(range) : !is_constant(range)) {
            return false;
        }
        background[i] = range.low;
    }
    return true;
}
