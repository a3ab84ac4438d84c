// Whether two iterations can reach the same cell, from bounds on the subscripts.
#include "lang/polynomial.h"
#include "lang/usage.h"
#include "lib/base/integers.h"

#include <string.h>

// Subscripts are followed through the variables that compute them, but only this many times.
enum { SUBSTITUTION_BUDGET = 64 };

// slope * i + offset, where i is the loop's variable.
typedef struct Affine {
    Polynomial slope, offset;
} Affine;

typedef struct Unknown {
    uint64_t hash;
    const Expression *expression;
} Unknown;

typedef struct Proof {
    Analysis *analysis;
    int substitutions;
    ARRAY(Unknown) unknowns;
    ARRAY(const Expression *) assumed; // variables and sizes, to be whole numbers from 1 up
    bool is_doubtful;                  // it also assumes what the VM cannot check
} Proof;

static bool is_loop_variable(const Analysis *analysis, const Expression *variable) {
    return strcmp(variable->name, analysis->loop->targets.items[0]->name) == 0;
}

// A hash of an expression that has one value throughout the loop, or 0.
static uint64_t invariant_hash(Analysis *analysis, const Expression *expression, bool only_size) {
    if (expression->kind == EXPRESSION_VARIABLE) {
        const Usage *usage = usage_of(analysis, expression->name);
        if (is_loop_variable(analysis, expression) || usage->whole_writes || usage->accumulations ||
            (usage->part_writes && !only_size)) {
            return 0;
        }
    }
    const char *text = expression->name ? expression->name : "";
    uint64_t hash = hash_more(expression->kind << 8 | expression->function, text, strlen(text));
    hash = hash_more(hash, &expression->constant.integer, sizeof(int64_t));
    for (int i = 0; i < expression->operands.count; i++) {
        const Expression *operand = expression->operands.items[i];
        uint64_t part =
            operand ? invariant_hash(analysis, operand, asks_size(analysis, expression)) : 1;
        if (!part) {
            return 0;
        }
        hash = hash_more(hash, &part, sizeof part);
    }
    return hash | 1;
}

// Whether the same operands give the same value, as those of rand do not.
static bool is_repeatable(const Analysis *analysis, const Expression *expression) {
    static const char *const plain[] = {"nrow", "ncol", "length", "as.scalar", "as.integer",
                                        "min",  "max",  "floor",  "ceil"};
    bool holds = expression->kind != EXPRESSION_CALL;
    for (int i = 0; i < COUNT_OF(plain); i++) {
        holds |= calls(analysis, expression, plain[i]);
    }
    for (int i = 0; i < expression->operands.count; i++) {
        const Expression *operand = expression->operands.items[i];
        holds &= !operand || is_repeatable(analysis, operand);
    }
    return holds;
}

static void assume_count(Proof *proof, Unknown unknown) {
    const Expression *expression = unknown.expression;
    proof->is_doubtful |=
        expression->kind != EXPRESSION_VARIABLE && !asks_size(proof->analysis, expression);
    PUSH(proof->analysis->arena, proof->assumed, expression);
}

// Fails unless `product` is of one or two unknowns.
static bool assume_factors(Proof *proof, uint64_t product) {
    const Unknown *unknowns = proof->unknowns.items;
    for (int i = 0; i < proof->unknowns.count; i++) {
        for (int j = i; j < proof->unknowns.count; j++) {
            if (product == unknowns[i].hash + unknowns[j].hash ||
                (i == j && product == unknowns[i].hash)) {
                assume_count(proof, unknowns[i]);
                assume_count(proof, unknowns[j]);
                return true;
            }
        }
    }
    return false;
}

static void assume_whole(Proof *proof, Polynomial polynomial) {
    proof->is_doubtful |= polynomial.is_unknown;
    for (int i = 0; i < polynomial.count; i++) {
        uint64_t product = polynomial.terms[i].unknowns;
        if (product != 0 && !assume_factors(proof, product)) {
            proof->is_doubtful = true;
        }
    }
}

// With no negative coefficient but the constant, a polynomial is least where each unknown is 1.
static void assume_at_least(Proof *proof, Polynomial polynomial, int64_t least) {
    assume_whole(proof, polynomial);
    for (int i = 0; i < polynomial.count; i++) {
        Term term = polynomial.terms[i];
        proof->is_doubtful |= term.unknowns != 0 && term.coefficient < 0;
        least -= term.coefficient;
    }
    proof->is_doubtful |= least > 0;
}

static Affine bound_of(Proof *proof, const Expression *expression, int side);

static const Affine NOT_AFFINE = {.offset.is_unknown = true};

static Affine bound_of_variable(Proof *proof, const Expression *variable, int side) {
    const Usage *usage = usage_of(proof->analysis, variable->name);
    if (is_loop_variable(proof->analysis, variable)) {
        bool is_written = usage->whole_writes || usage->accumulations;
        return is_written ? NOT_AFFINE : (Affine){.slope = polynomial_term(1, 0)};
    }
    const Statement *definition = usage->definition;
    if (usage->whole_writes != 1 || usage->part_writes || usage->accumulations ||
        usage->early_use || definition->targets.count != 1 ||
        ++proof->substitutions > SUBSTITUTION_BUDGET) {
        return NOT_AFFINE;
    }
    if (definition->kind == STATEMENT_ASSIGN) {
        return bound_of(proof, definition->value, side);
    }
    if (side == 0) {
        return NOT_AFFINE;
    }
    Affine from = bound_of(proof, definition->from, 0); // the inner loop must count up
    Affine to = bound_of(proof, definition->to, 0);
    proof->is_doubtful |= !polynomial_is_zero(polynomial_add(to.slope, -1, from.slope));
    assume_whole(proof, to.offset);
    assume_at_least(proof, polynomial_add(to.offset, -1, from.offset), 0);
    return bound_of(proof, side < 0 ? definition->from : definition->to, side);
}

static Affine bound_of_product(Proof *proof, const Expression *factor, const Expression *other,
                               int side) {
    Affine scale = bound_of(proof, factor, 0);
    if (scale.offset.is_unknown || !polynomial_is_zero(scale.slope)) {
        return NOT_AFFINE;
    }
    int64_t constant = 0;
    bool is_constant = polynomial_is_constant(scale.offset, &constant);
    bool flips = is_constant && constant < 0;
    Affine scaled = bound_of(proof, other, flips ? -side : side);
    if (!is_constant) {
        assume_at_least(proof, scale.offset, 0);
    }
    return (Affine){polynomial_multiply(scale.offset, scaled.slope),
                    polynomial_multiply(scale.offset, scaled.offset)};
}

static Affine bound_of_operator(Proof *proof, const Expression *expression, int side) {
    Expression *const *operands = expression->operands.items;
    CellFunction function = expression->function;
    if (function == CELL_MULTIPLY) {
        int factor = invariant_hash(proof->analysis, operands[0], false) ? 0 : 1;
        return bound_of_product(proof, operands[factor], operands[1 - factor], side);
    }
    if (function != CELL_ADD && function != CELL_SUBTRACT && function != CELL_NEGATE) {
        return NOT_AFFINE;
    }
    int sign = function == CELL_ADD ? 1 : -1;
    Affine left = function == CELL_NEGATE ? (Affine){0} : bound_of(proof, operands[0], side);
    Affine right = bound_of(proof, operands[expression->operands.count - 1], sign * side);
    return (Affine){polynomial_add(left.slope, sign, right.slope),
                    polynomial_add(left.offset, sign, right.offset)};
}

// A lower (side -1) or upper (side 1) bound on a subscript, or its exact value (side 0).
static Affine bound_of(Proof *proof, const Expression *expression, int side) {
    Expression *const *operands = expression->operands.items;
    Scalar constant = expression->constant;
    if (expression->kind == EXPRESSION_CONSTANT) {
        bool is_whole = type_is_number(constant.type) &&
                        (double)truncate_to_int(scalar_real(constant)) == scalar_real(constant);
        return is_whole
                   ? (Affine){.offset =
                                  polynomial_term(scalar_convert(constant, TYPE_INT).integer, 0)}
                   : NOT_AFFINE;
    }
    Affine bound = NOT_AFFINE;
    if (expression->kind == EXPRESSION_VARIABLE) {
        bound = bound_of_variable(proof, expression, side);
    } else if (expression->kind == EXPRESSION_APPLY) {
        bound = bound_of_operator(proof, expression, side);
    } else if (calls(proof->analysis, expression, "as.integer") &&
               expression->operands.count == 1) {
        bound = bound_of(proof, operands[0], side);
        assume_whole(proof, bound.offset);
    } else if (side != 0 && calls(proof->analysis, expression, side > 0 ? "min" : "max") &&
               expression->operands.count == 2) {
        bound = bound_of(proof, operands[invariant_hash(proof->analysis, operands[0], false) != 0],
                         side);
    }
    uint64_t hash =
        bound.offset.is_unknown ? invariant_hash(proof->analysis, expression, false) : 0;
    if (!hash) {
        return bound;
    }
    proof->is_doubtful |= !is_repeatable(proof->analysis, expression);
    PUSH(proof->analysis->arena, proof->unknowns, (Unknown){hash, expression});
    return (Affine){.offset = polynomial_term(1, hash)};
}

static bool is_negative(Polynomial polynomial) {
    int64_t value = 0;
    return polynomial_is_constant(polynomial, &value) && value < 0;
}

// Whether two ranges that move by `stride` each iteration meet only within one iteration.
// Each reach is how far one range's end passes the other's start.
static bool ranges_stay_apart(Polynomial stride, Polynomial reach, Polynomial other_reach) {
    int64_t step = 0;
    int64_t ahead = 0;
    int64_t behind = 0;
    bool is_fixed = polynomial_is_constant(stride, &step);
    bool is_exact = polynomial_is_constant(reach, &ahead);
    is_exact = polynomial_is_constant(other_reach, &behind) && is_exact;
    if (is_fixed && step == 0) {
        return is_negative(reach) || is_negative(other_reach);
    }
    if (is_exact && ahead == -behind && !stride.is_unknown) { // two single cells
        return ahead == 0 || (is_fixed && ahead % step != 0);
    }
    int sign = is_fixed && step < 0 ? 1 : -1;
    return is_negative(polynomial_add(reach, sign, stride)) &&
           is_negative(polynomial_add(other_reach, sign, stride));
}

static bool differ_along(Proof *proof, const Expression *a, const Expression *b, int first) {
    const Expression *indexes[] = {a, b};
    Affine ends[2][2];
    for (int i = 0; i < 2; i++) {
        const Expression *low = indexes[i]->operands.items[first];
        const Expression *high = indexes[i]->operands.items[first + 1];
        for (int end = 0; end < 2; end++) {
            proof->substitutions = 0;
            ends[i][end] =
                low ? bound_of(proof, end && high ? high : low, end ? 1 : -1) : NOT_AFFINE;
            if (!polynomial_is_zero(polynomial_add(ends[i][end].slope, -1, ends[0][0].slope))) {
                return false;
            }
        }
    }
    Polynomial stride = ends[0][0].slope;
    Polynomial reach = polynomial_add(ends[0][1].offset, -1, ends[1][0].offset);
    Polynomial other_reach = polynomial_add(ends[1][1].offset, -1, ends[0][0].offset);
    const Expression *step = proof->analysis->loop->step;
    if (step && !ranges_stay_apart(stride, reach, other_reach)) { // any whole step would have done
        stride = polynomial_multiply(stride, bound_of(proof, step, 0).offset);
    }
    int64_t constant = 0;
    if (!polynomial_is_constant(stride, &constant)) {
        assume_at_least(proof, stride, 1);
    }
    return ranges_stay_apart(stride, reach, other_reach);
}

static void keep_assumptions(const Proof *proof) {
    Analysis *analysis = proof->analysis;
    for (int i = 0; i < proof->assumed.count; i++) {
        const Expression *unknown = proof->assumed.items[i];
        if (unknown->kind == EXPRESSION_VARIABLE) {
            add_name(analysis->arena, &analysis->found.counts, unknown->name);
        } else {
            add_name(analysis->arena, &analysis->found.sized, unknown->operands.items[0]->name);
        }
    }
}

Separation separation(Analysis *analysis, const Expression *a, const Expression *b) {
    Separation best = MAY_MEET;
    for (int first = FIRST_ROW; first < INDEX_OPERANDS; first += 2) {
        Proof proof = {.analysis = analysis};
        if (!differ_along(&proof, a, b, first)) {
            continue;
        }
        if (!proof.is_doubtful) {
            keep_assumptions(&proof);
            return STAY_APART;
        }
        best = SEEM_APART;
    }
    return best;
}

bool has_fixed_subscripts(Analysis *analysis, const Expression *index) {
    bool is_fixed = true;
    for (int i = FIRST_ROW; i < INDEX_OPERANDS; i++) {
        const Expression *subscript = index->operands.items[i];
        is_fixed &= !subscript || invariant_hash(analysis, subscript, false);
    }
    return is_fixed;
}
