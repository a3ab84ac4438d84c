// What a traced loop carries from turn to turn. It can be fused if that is nothing but totals.
#include "interp/parallel/fused_loop.h"
#include "lib/base/integers.h"

#include <stdlib.h>

static bool is_same_place(const LoopTerm *a, const LoopTerm *b) {
    return a->matrix == b->matrix && a->first.integer == b->first.integer && a->slope == b->slope;
}

// Follows a chain such as s + a - b down to the term that `origin` describes, and gives that, or
// NO_TERM. The steps of the chain become totals. Nothing else may use them: no turn computes them.
static int make_totals(LoopTerm *terms, int index, const LoopTerm *origin, CellFunction joins) {
    LoopTerm *term = &terms[index];
    if (term->uses != 1) {
        return NO_TERM;
    }
    if (term == origin || (term->kind == TERM_LOAD && is_same_place(term, origin))) {
        return index;
    }
    bool subtracts = joins == CELL_ADD && term->step.function == CELL_SUBTRACT;
    if (term->kind != TERM_STEP || (term->step.function != joins && !subtracts)) {
        return NO_TERM;
    }
    uint8_t *operands = term->step.operands;
    for (int side = 0; side < 2 - subtracts; side++) {
        int start = make_totals(terms, operands[side], origin, joins);
        if (start != NO_TERM) {
            term->kind = TERM_TOTAL;
            term->step =
                (CellStep){term->step.function, .operands = {operands[side], operands[1 - side]}};
            return start;
        }
    }
    return NO_TERM;
}

Status fused_add_total(FusedLoop *fused, int index, const LoopTerm *origin, Value *home) {
    const LoopTerm *last = &fused->terms[index];
    CellFunction joins = last->step.function == CELL_SUBTRACT ? CELL_ADD : last->step.function;
    bool is_typed = last->types == MAY_BE_DOUBLE ||
                    (last->types == MAY_BE_INT && last->bound * (double)fused->turns < EXACT_INTS);
    if (last->kind != TERM_STEP || !is_typed ||
        (joins != CELL_ADD && joins != CELL_MIN && joins != CELL_MAX)) {
        return STATUS_DECLINED;
    }
    int start = make_totals(fused->terms, index, origin, joins);
    fused->totals[fused->total_count++] = (LoopTotal){index, start, home};
    return start == NO_TERM ? STATUS_DECLINED : STATUS_OK;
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
