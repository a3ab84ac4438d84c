// Values as the public API passes them.
#include "interp/api/interpreter.h"
#include "interp/list.h"
#include "lib/base/memory.h"
#include "lib/matrix/foreign.h"

_Static_assert((int)GRAM_BOOLEAN == TYPE_BOOLEAN && (int)GRAM_FRAME == TYPE_FRAME,
               "the two enumerations agree");

GramValue *handle_new(Value value) {
    GramValue *handle = memory_allocate(1, sizeof(GramValue));
    if (handle) {
        handle->value = value;
    } else {
        value_release(value);
    }
    return handle;
}

Status value_fetch(Value *value, Error *error) {
    TRY(value->type == TYPE_LIST ? list_make_exclusive(value, error) : STATUS_OK);
    for (int64_t i = 0; value->type == TYPE_LIST && i < value->list->count; i++) {
        TRY(value_fetch(&value->list->entries[i].value, error));
    }
    return value_to_host(value, error);
}

GramValue *gram_boolean(bool truth) {
    return handle_new(boolean_value(truth));
}

GramValue *gram_int(int64_t integer) {
    return handle_new(int_value(integer));
}

GramValue *gram_double(double real) {
    return handle_new(double_value(real));
}

GramValue *gram_string(const char *text, size_t length) {
    Error error;
    Value string;
    return string_new(text, length, &string, &error) == STATUS_OK ? handle_new(string) : NULL;
}

GramValue *gram_list(int64_t count, const GramValue *const *entries, const char *const *names) {
    Error error;
    Value list = {0};
    Status status = list_new(&list, &error);
    for (int64_t i = 0; i < count && status == STATUS_OK; i++) {
        status = entries[i]
                     ? list_append_named(&list, entries[i]->value, names ? names[i] : NULL, &error)
                     : STATUS_FAILED;
    }
    if (status != STATUS_OK) {
        value_release(list);
        return NULL;
    }
    return handle_new(list);
}

// Takes over the matrix.
static Matrix *in_precision(Matrix *matrix, Precision precision, Error *error) {
    if (!matrix || matrix->precision == precision) {
        return matrix;
    }
    Matrix model = *matrix;
    model.precision = precision;
    Matrix *copy = matrix_is_sparse(matrix)
                       ? matrix_new_on_pattern(&model, CONTENTS_UNSET, error)
                       : matrix_new_dense(matrix->shape, precision, CONTENTS_UNSET, error);
    for (int64_t i = 0, count = copy ? matrix_value_count(copy) : 0; i < count; i++) {
        matrix_store(copy, i, matrix_load(matrix, i));
    }
    matrix_release(matrix);
    return copy;
}

GramValue *gram_matrix(Gram *gram, const GramMatrix *matrix, void (*release)(void *owner),
                       void *owner) {
    Run run = run_begin(gram);
    Error *error = &gram->vm.error;
    ForeignArrays arrays = {{matrix->rows, matrix->cols},
                            matrix->is_single ? PRECISION_SINGLE : PRECISION_DOUBLE,
                            matrix->values,
                            matrix->row_starts,
                            matrix->columns,
                            release,
                            owner};
    Matrix *made = in_precision(matrix_borrow(&arrays, matrix->is_trusted, error),
                                gram->vm.context.precision, error);
    GramValue *handle = made ? handle_new(matrix_value(made)) : NULL;
    run_end(run, handle ? STATUS_OK : made ? FAIL_MEMORY(error) : STATUS_FAILED);
    return handle;
}

GramValue *gram_value_share(const GramValue *value) {
    return handle_new(value_retain(value->value));
}

void gram_value_free(GramValue *value) {
    if (value) {
        value_release(value->value);
        memory_free(value);
    }
}

GramType gram_type(const GramValue *value) {
    return (GramType)value->value.type;
}

int64_t gram_as_int(const GramValue *value) {
    Type type = value->value.type;
    return type == TYPE_INT || type == TYPE_BOOLEAN ? value->value.integer : 0;
}

double gram_as_double(const GramValue *value) {
    return type_is_number(value->value.type) ? value_real(value->value) : 0;
}

const char *gram_as_string(const GramValue *value, size_t *length) {
    const String *string = value->value.type == TYPE_STRING ? value->value.string : NULL;
    if (length) {
        *length = string ? string->length : 0;
    }
    return string ? string->chars : NULL;
}

bool gram_as_matrix(const GramValue *value, GramMatrix *matrix) {
    if (value->value.type != TYPE_MATRIX) {
        return false;
    }
    const Matrix *source = value->value.matrix;
    bool is_sparse = matrix_is_sparse(source);
    *matrix = (GramMatrix){source->shape.rows,
                           source->shape.cols,
                           matrix_values(source),
                           is_sparse ? matrix_row_starts(source) : NULL,
                           is_sparse ? matrix_columns(source) : NULL,
                           .is_single = source->precision == PRECISION_SINGLE,
                           .is_trusted = true,
                           .is_writable = matrix_is_exclusive(source) && !source->values->replica};
    return true;
}

int64_t gram_list_count(const GramValue *list) {
    return list->value.type == TYPE_LIST ? list->value.list->count : 0;
}

static const Entry *entry_at(const GramValue *list, int64_t index) {
    return index >= 0 && index < gram_list_count(list) ? &list->value.list->entries[index] : NULL;
}

const GramValue *gram_list_entry(const GramValue *list, int64_t index) {
    const Entry *entry = entry_at(list, index);
    return entry ? (const GramValue *)&entry->value : NULL;
}

const char *gram_list_name(const GramValue *list, int64_t index) {
    const Entry *entry = entry_at(list, index);
    return entry ? gram_as_string((const GramValue *)&entry->name, NULL) : NULL;
}
