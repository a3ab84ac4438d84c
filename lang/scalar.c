#include "lang/scalar.h"

const char *type_name(Type type) {
    static const char *const names[] = {
        [TYPE_NONE] = "nothing",          [TYPE_BOOLEAN] = "a boolean", [TYPE_INT] = "an int",
        [TYPE_DOUBLE] = "a double",       [TYPE_STRING] = "a string",   [TYPE_MATRIX] = "a matrix",
        [TYPE_LIST] = "a list",           [TYPE_FRAME] = "a frame",     [TYPE_PENDING] = "a double",
        [TYPE_TRACED] = "a traced value",
    };
    return names[type];
}

Scalar scalar_convert(Scalar number, Type type) {
    switch (type) {
    case TYPE_BOOLEAN:
        return (Scalar){type, .integer = scalar_real(number) != 0};
    case TYPE_INT:
        return (Scalar){type, .integer = number.type == TYPE_DOUBLE ? truncate_to_int(number.real)
                                                                    : number.integer};
    default:
        return (Scalar){TYPE_DOUBLE, .real = scalar_real(number)};
    }
}
