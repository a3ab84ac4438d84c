// What a register holds. Numbers are unboxed; the rest is reference-counted, and copied on write.
#ifndef GRAM_INTERP_VALUE_H
#define GRAM_INTERP_VALUE_H

#include "lang/scalar.h"
#include "lib/base/text.h"
#include "lib/matrix/matrix.h"

typedef struct String {
    atomic_int references;
    size_t length, capacity;
    char chars[]; // terminated
} String;

typedef struct Value {
    Type type;
    union {
        int64_t integer; // 0 or 1 in a boolean
        double real;
        String *string;
        Matrix *matrix; // 1x1 and float64 in a TYPE_PENDING
        struct List *list;
        struct Frame *frame;
        struct Traced *traced;
        atomic_int *references; // the first member of each of the above
    };
} Value;

static inline Value boolean_value(bool truth) {
    return (Value){TYPE_BOOLEAN, .integer = truth};
}

static inline Value int_value(int64_t integer) {
    return (Value){TYPE_INT, .integer = integer};
}

static inline Value double_value(double real) {
    return (Value){TYPE_DOUBLE, .real = real};
}

static inline Value matrix_value(Matrix *matrix) {
    return (Value){TYPE_MATRIX, .matrix = matrix};
}

static inline Value frame_value(struct Frame *frame) {
    return (Value){TYPE_FRAME, .frame = frame};
}

static inline Value number_value(Scalar number) {
    return (Value){number.type, .integer = number.integer};
}

static inline Scalar value_number(Value number) {
    return (Scalar){number.type, .integer = number.integer};
}

static inline double value_real(Value number) {
    return scalar_real(value_number(number));
}

// As a script sees it: a number that is still on its way from a device is a double.
static inline Type value_apparent_type(Value value) {
    return value.type == TYPE_PENDING ? TYPE_DOUBLE : value.type;
}

static inline bool value_is_scalar(Value value) {
    return type_is_number(value.type) || value.type == TYPE_STRING;
}

static inline Value value_retain(Value value) {
    if (value.type >= TYPE_STRING) {
        atomic_fetch_add_explicit(value.references, 1, memory_order_relaxed);
    }
    return value;
}

void value_release_object(Value value);

static inline void value_release(Value value) {
    if (value.type >= TYPE_STRING) {
        value_release_object(value);
    }
}

static inline void value_release_all(const Value *values, int count) {
    for (int i = 0; i < count; i++) {
        value_release(values[i]);
    }
}

// Moves a value out, leaving nothing.
static inline Value value_take(Value *slot) {
    Value value = *slot;
    slot->type = TYPE_NONE;
    return value;
}

// Moves a value in, releasing what was there.
static inline void value_put(Value *slot, Value value) {
    Value old = *slot;
    *slot = value;
    if (__builtin_expect(old.type >= TYPE_STRING, 0)) {
        value_release_object(old);
    }
}

Status string_new(const char *chars, size_t length, Value *string, Error *error);
Status string_from_text(Text *text, Value *string, Error *error); // frees the text
// In place if *string has no other owner, so that building a string in a loop is amortized.
Status string_append(Value *string, const char *chars, size_t length, Error *error);

// The result of a whole-matrix aggregate, which it takes over: a double, or pending on a device.
Value aggregate_value(Matrix *one_cell);
Status value_await(Value *value, Error *error); // a pending value becomes a double

// Brings a matrix or a pending value to the host. It does not look inside a list.
static inline Status value_to_host(Value *value, Error *error) {
    return value->type == TYPE_MATRIX    ? matrix_to_host(value->matrix, error)
           : value->type == TYPE_PENDING ? value_await(value, error)
                                         : STATUS_OK;
}

#endif
