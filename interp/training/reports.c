#include "interp/training/reports.h"

#include "interp/builtins/builtins.h"
#include "interp/convert.h"
#include "interp/list.h"
#include "lib/matrix/mosaic.h"

#include <math.h>

enum { MOST_TERMS = MAX_CELL_INPUTS - 1 }; // the divisor is an input too

// The entries in one place of several reports. The result replaces the first.
typedef struct Terms {
    Value *items[MOST_TERMS];
    int count;
    double divisor;
} Terms;

static bool is_quantity(Value value) {
    return value.type == TYPE_INT || value.type == TYPE_DOUBLE || value.type == TYPE_PENDING;
}

static Status check_alike(Value a, Value b, Error *error) {
    bool has_shape = a.type == TYPE_MATRIX || a.type == TYPE_LIST;
    if (a.type == b.type ? !has_shape || shape_equal(value_shape(a), value_shape(b))
                         : is_quantity(a) && is_quantity(b)) {
        return STATUS_OK;
    }
    return FAIL(error, "paramserv cannot add %s and %s, which stand in the same place of two lists",
                value_describe(a).text, value_describe(b).text);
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
        TRY(check_alike(*first, *terms->items[i], call->error));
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

int64_t report_length(Value report) {
    int64_t length =
        report.type == TYPE_MATRIX ? shape_cells(report.matrix->shape) : is_quantity(report);
    for (int64_t i = 0; report.type == TYPE_LIST && i < report.list->count; i++) {
        length += report_length(report.list->entries[i].value);
    }
    return length;
}

// The column's next cells, in the shape of `like`.
static Matrix *next_view(const Matrix *column, int64_t *used, const Matrix *like, Error *error) {
    int64_t offset = *used;
    *used += shape_cells(like->shape);
    return matrix_new_view(column, like->shape, offset, like->shape.cols, error);
}

static Status flatten(Value *value, Value like, Matrix *column, int64_t *used, Error *error) {
    TRY(check_alike(like, *value, error));
    TRY(value_await(value, error));
    if (is_quantity(*value)) {
        matrix_store(column, (*used)++, value_real(*value));
    } else if (value->type == TYPE_MATRIX) {
        TRY(matrix_to_host(value->matrix, error));
        Matrix *place = next_view(column, used, value->matrix, error);
        if (!place) {
            return STATUS_FAILED;
        }
        Piece piece = {{0, 0, place->shape}, .source = value->matrix};
        mosaic_paint(&(Mosaic){place->shape, place->precision, &piece, 1}, place);
        matrix_release(place);
    }
    for (int64_t i = 0; value->type == TYPE_LIST && i < value->list->count; i++) {
        TRY(flatten(&value->list->entries[i].value, like.list->entries[i].value, column, used,
                    error));
    }
    return STATUS_OK;
}

Status report_flatten(Value *report, Value like, Matrix *column, Error *error) {
    return flatten(report, like, column, &(int64_t){0}, error);
}

static Status refill(Value *value, const Matrix *column, int64_t *used, Error *error) {
    if (is_quantity(*value)) {
        value_put(value, number_like(*value, matrix_load(column, (*used)++)));
    } else if (value->type == TYPE_MATRIX) {
        Matrix *view = next_view(column, used, value->matrix, error);
        if (!view) {
            return STATUS_FAILED;
        }
        value_put(value, matrix_value(view));
    }
    for (int64_t i = 0; value->type == TYPE_LIST && i < value->list->count; i++) {
        TRY(list_make_exclusive(value, error));
        TRY(refill(&value->list->entries[i].value, column, used, error));
    }
    return STATUS_OK;
}

Status report_refill(Value *report, const Matrix *column, Error *error) {
    return refill(report, column, &(int64_t){0}, error);
}
