#include "interp/training/reports.h"

#include "interp/builtins/builtins.h"
#include "interp/convert.h"
#include "interp/list.h"

#include <math.h>

enum { MOST_TERMS = MAX_CELL_INPUTS - 1 }; // the divisor is an input too

// The entries in one place of several reports. The result replaces the first.
typedef struct Terms {
    Value *items[MOST_TERMS];
    int count;
    double divisor;
} Terms;

static bool is_quantity(Value value) {
    return value.type == TYPE_INT || value.type == TYPE_DOUBLE;
}

static bool are_alike(Value a, Value b) {
    if (a.type != b.type) {
        return is_quantity(a) && is_quantity(b);
    }
    return (a.type != TYPE_MATRIX && a.type != TYPE_LIST) ||
           shape_equal(value_shape(a), value_shape(b));
}

static Status add_matrices(Call *call, const Terms *terms) {
    int count = terms->count;
    CellProgram program = {.input_count = count + (terms->divisor != 1), .output_count = 1};
    Matrix *inputs[MAX_CELL_INPUTS] = {terms->items[0]->matrix};
    double scalars[MAX_CELL_INPUTS] = {0};
    uint8_t *result = &program.outputs[0].value;
    for (int i = 1; i < program.input_count; i++) {
        inputs[i] = i < count ? matrix_retain(terms->items[i]->matrix) : NULL;
        *result = program_add(&program, i < count ? CELL_ADD : CELL_DIVIDE, *result, i);
    }
    scalars[count] = terms->divisor;
    Context *context = &call->vm->context;
    Matrix *sum = NULL;
    Operation whole = {OPERATION_CELL,   context->precision, program.input_count,
                       .inputs = inputs, .outputs = &sum,    .cell = {&program, scalars}};
    int failed_step = -1;
    Status status = context_run_cells(context, &whole, &failed_step, call->error);
    for (int i = 1; i < count; i++) {
        matrix_release(inputs[i]);
    }
    TRY(status);
    value_put(terms->items[0], matrix_value(sum));
    return STATUS_OK;
}

// A counter in a model stays an int if its mean is whole.
static Value number_like(Value old, double real) {
    bool stays_int = old.type == TYPE_INT && real == floor(real) && fabs(real) < 0x1p63;
    return stays_int ? int_value((int64_t)real) : double_value(real);
}

static void add_numbers(const Terms *terms) {
    double sum = value_real(*terms->items[0]);
    for (int i = 1; i < terms->count; i++) {
        sum += value_real(*terms->items[i]);
    }
    *terms->items[0] = number_like(*terms->items[0], sum / terms->divisor);
}

static Status add_terms(Call *call, const Terms *terms) {
    Value *first = terms->items[0];
    for (int i = 0; i < terms->count; i++) {
        TRY(value_await(terms->items[i], call->error));
        if (!are_alike(*first, *terms->items[i])) {
            return FAIL(call->error, "paramserv cannot add %s and %s, which stand in one place",
                        value_describe(*first).text, value_describe(*terms->items[i]).text);
        }
    }
    if (first->type == TYPE_MATRIX) {
        return add_matrices(call, terms);
    }
    if (is_quantity(*first)) {
        add_numbers(terms);
    }
    for (int64_t entry = 0; first->type == TYPE_LIST && entry < first->list->count; entry++) {
        TRY(list_make_exclusive(first, call->error));
        Terms inner = *terms;
        for (int i = 0; i < terms->count; i++) {
            inner.items[i] = &terms->items[i]->list->entries[entry].value;
        }
        TRY(add_terms(call, &inner));
    }
    return STATUS_OK;
}

Status reports_add(Call *call, Value *reports, int64_t count, double divisor) {
    for (int64_t next = 1; next < count || divisor != 1;) {
        Terms terms = {{reports}, 1, 1};
        while (terms.count < MOST_TERMS && next < count) {
            terms.items[terms.count++] = &reports[next++];
        }
        if (next == count) {
            terms.divisor = divisor;
            divisor = 1;
        }
        TRY(add_terms(call, &terms));
    }
    return STATUS_OK;
}
