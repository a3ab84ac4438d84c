#include "interp/value.h"

#include "interp/gradient/trace.h"
#include "interp/list.h"
#include "lib/base/memory.h"
#include "lib/frame/frame.h"

#include <string.h>

void value_release_object(Value value) {
    if (value.type == TYPE_MATRIX || value.type == TYPE_PENDING) {
        matrix_release(value.matrix);
    } else if (value.type == TYPE_LIST) {
        list_release(value.list);
    } else if (value.type == TYPE_FRAME) {
        frame_release(value.frame);
    } else if (drop_reference(value.references)) { // a string or a box
        value_release(value.type == TYPE_TRACED ? value.traced->value : (Value){0});
        memory_free(value.references);
    }
}

static String *allocate_string(const char *chars, size_t length, size_t capacity) {
    String *string = memory_allocate(1, sizeof(String) + capacity + 1);
    if (string) {
        *string = (String){1, length, capacity};
        memcpy(string->chars, chars, length);
        string->chars[length] = '\0';
    }
    return string;
}

Status string_new(const char *chars, size_t length, Value *string, Error *error) {
    String *made = allocate_string(chars, length, length);
    if (!made) {
        return FAIL_MEMORY(error);
    }
    *string = (Value){TYPE_STRING, .string = made};
    return STATUS_OK;
}

Status string_from_text(Text *text, Value *string, Error *error) {
    Status status = text->failed ? FAIL_MEMORY(error)
                                 : string_new(text_string(text), text->length, string, error);
    text_free(text);
    return status;
}

Status string_append(Value *string, const char *chars, size_t length, Error *error) {
    String *old = string->string;
    String *target = old;
    size_t total = old->length + length;
    if (atomic_load(&old->references) > 1 || total > old->capacity) {
        target = allocate_string(old->chars, old->length, total + total / 2);
        if (!target) {
            return FAIL_MEMORY(error);
        }
    }
    memcpy(target->chars + target->length, chars, length);
    target->chars[target->length = total] = '\0';
    if (target != old) {
        value_put(string, (Value){TYPE_STRING, .string = target});
    }
    return STATUS_OK;
}

Value aggregate_value(Matrix *one_cell) {
    if (!one_cell->values->host_valid) {
        return (Value){TYPE_PENDING, .matrix = one_cell};
    }
    double real = matrix_get(one_cell, 0, 0);
    matrix_release(one_cell);
    return double_value(real);
}

Status value_await(Value *value, Error *error) {
    if (value->type == TYPE_PENDING) {
        TRY(matrix_to_host(value->matrix, error));
        *value = aggregate_value(value->matrix);
    }
    return STATUS_OK;
}
