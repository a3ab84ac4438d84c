// What a traced loop carries from turn to turn. It can be fused if that is nothing but totals.
#include "interp/parallel/fused_loop.h"
#include "lib/base/integers.h"

#include <stdlib.h>

static bool is_same_place(const LoopTerm *a, const LoopTerm *b) {
    return a->matrix == b->matrix && a->first.integer == b->first.integer && a->slope == b->slope;
}

static bool is_start(const LoopTerm *term, const LoopTerm *origin) {
    return term->uses == 1 &&
           (term == origin || (term->kind == TERM_LOAD && is_same_place(term, origin)));
}

// Takes the term that `origin` describes out of a chain such as s + a - b. Gives what is left,
// a - b, or NO_TERM. Nothing else may use the steps of the chain: no turn computes them as they
// were. Summing a and b apart would lose all the digits of a small difference.
static int take_out_start(LoopTerm *terms, int index, const LoopTerm *origin, CellFunction joins,
                          int *start) {
    LoopTerm *term = &terms[index];
    bool subtracts = joins == CELL_ADD && term->step.function == CELL_SUBTRACT;
    if (term->uses != 1 || term->kind != TERM_STEP ||
        (term->step.function != joins && !subtracts)) {
        return NO_TERM;
    }
    uint8_t *operands = term->step.operands;
    for (int side = 0; side < 2 - subtracts; side++) {
        if (!is_start(&terms[operands[side]], origin)) {
            int rest = take_out_start(terms, operands[side], origin, joins, start);
            if (rest == NO_TERM) {
                continue;
            }
            operands[side] = (uint8_t)rest;
            return index;
        }
        *start = operands[side];
        if (subtracts) {
            term->step = (CellStep){CELL_NEGATE, .operands = {operands[1]}};
            return index;
        }
        term->uses = 0;
        return operands[!side];
    }
    return NO_TERM;
}

Status fused_add_total(FusedLoop *fused, int index, const LoopTerm *origin, Value *home) {
    const LoopTerm *last = &fused->terms[index];
    CellFunction joins = last->step.function == CELL_SUBTRACT ? CELL_ADD : last->step.function;
    bool is_typed = last->types == MAY_BE_DOUBLE ||
                    (last->types == MAY_BE_INT && last->bound * (double)fused->turns < EXACT_INTS);
    if (!is_typed || fused->count == MAX_TERMS_IN_LOOP ||
        (joins != CELL_ADD && joins != CELL_MIN && joins != CELL_MAX)) {
        return STATUS_DECLINED;
    }
    int start = NO_TERM;
    int share = take_out_start(fused->terms, index, origin, joins, &start);
    if (share == NO_TERM) {
        return STATUS_DECLINED;
    }
    fused->totals[fused->total_count++] = (LoopTotal){fused->count, start, home};
    fused->terms[fused->count++] =
        (LoopTerm){TERM_TOTAL, last->types, .step = {(uint8_t)joins, .operands = {(uint8_t)share}}};
    return STATUS_OK;
}

// Whether two accesses can reach one cell in different turns.
static bool may_collide(const LoopTerm *a, const LoopTerm *b, int64_t turns) {
    int64_t gap = b->first.integer - a->first.integer;
    if (a->slope == b->slope && a->slope != 0) {
        return gap != 0 && gap % a->slope == 0 && llabs(gap / a->slope) < turns;
    }
    int64_t a_reach = a->slope * (turns - 1);
    int64_t b_reach = b->slope * (turns - 1);
    return gap + min_int(b_reach, 0) <= max_int(a_reach, 0) &&
           gap + max_int(b_reach, 0) >= min_int(a_reach, 0);
}

// A store to one cell must be a total, rounded as a variable's would be.
static Status check_store(FusedLoop *fused, LoopTerm *store) {
    const LoopTerm *start = NULL;
    if (store->slope == 0) {
        TRY(store->matrix->precision == PRECISION_DOUBLE
                ? fused_add_total(fused, store->step.operands[0], store, NULL)
                : STATUS_DECLINED);
        start = &fused->terms[fused->totals[fused->total_count - 1].start];
    }
    for (const LoopTerm *other = fused->terms; other < fused->terms + fused->count; other++) {
        if (other != store && other != start && other->matrix == store->matrix &&
            may_collide(store, other, fused->turns)) {
            return STATUS_DECLINED;
        }
    }
    return STATUS_OK;
}

Status fused_check_stores(FusedLoop *fused) {
    for (int i = 0; i < fused->count; i++) {
        TRY(fused->terms[i].kind == TERM_STORE ? check_store(fused, &fused->terms[i]) : STATUS_OK);
    }
    return STATUS_OK;
}
