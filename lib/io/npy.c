// NumPy's .npy: magic, version, the length of a Python dictionary, that dictionary, the elements.
#include "lib/io/array.h"
#include "lib/io/bytes.h"
#include "lib/io/formats.h"

#include <stdio.h>
#include <stdlib.h>

enum { HEADER_CHARS = 2048, WRITTEN_HEADER_BYTES = 128 };

// Where the value of a key starts, or an empty string.
static const char *find_value(const char *dictionary, const char *key) {
    const char *found = strstr(dictionary, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool read_sizes(Array *array, const char *tuple) {
    if (*tuple++ != '(') {
        return false;
    }
    for (char *end = NULL; array->rank < MAX_RANK; array->rank++) {
        array->sizes[array->rank] = strtoll(tuple, &end, 10);
        if (end == tuple) {
            break;
        }
        tuple = end + strspn(end, "L, "); // Python 2 wrote 3L
    }
    return *tuple == ')';
}

static Status read_dictionary(Array *array, Span header, Error *error) {
    char dictionary[HEADER_CHARS];
    snprintf(dictionary, sizeof dictionary, "%.*s", (int)min_int(span_length(header), HEADER_CHARS),
             header.begin);
    const char *type = find_value(dictionary, "descr");
    char byte_order = 0;
    char code[8] = "";
    bool is_plain = sscanf(type, "%*1['\"]%c%7[^'\"]", &byte_order, code) == 2;
    array->type = is_plain ? element_type_of(code, NOTATION_NUMPY) : ELEMENT_UNKNOWN;
    if (*type && array->type == ELEMENT_UNKNOWN) {
        return FAIL(error,
                    "cannot read %s: its dtype, %.*s, is not a boolean, an integer or a float of "
                    "up to 64 bits",
                    array->part->path, (int)strcspn(type, ","), type);
    }
    const char *order = find_value(dictionary, "fortran_order");
    array->is_big_endian = byte_order == '>';
    array->is_column_major = *order == 'T';
    return *type && *order && read_sizes(array, find_value(dictionary, "shape"))
               ? STATUS_OK
               : FAIL(error, "%s has a damaged .npy header", array->part->path);
}

Status npy_read(Source *source, const Description *description, Precision precision,
                Matrix **result, Error *error) {
    Cursor cursor = {.rest = source->parts->bytes};
    bool has_magic = span_equals(take_bytes(&cursor, sizeof NPY_MAGIC - 1), NPY_MAGIC);
    int length_bytes = take_unsigned(&cursor, 2) >> 8 == 1 ? 2 : 4; // by the major version
    const char *length = take_bytes(&cursor, length_bytes).begin;
    if (!has_magic || cursor.is_short) {
        return FAIL(error, "%s is not a .npy file", description->path);
    }
    Array array = {.part = source->parts, .filter = description->filter};
    TRY(read_dictionary(&array, take_bytes(&cursor, (int64_t)little_endian(length, length_bytes)),
                        error));
    array.bytes = cursor.rest;
    return array_read(&array, precision, result, error);
}

Status npy_write(Sink *sink, Description *description, const Matrix *matrix, Error *error) {
    if (sink->first_row > 0) {
        return array_write(sink, matrix, error);
    }
    char header[WRITTEN_HEADER_BYTES] = NPY_MAGIC "\1\0";
    enum { LENGTH = sizeof NPY_MAGIC + 1, DICTIONARY = LENGTH + 2 };
    header[LENGTH] = sizeof header - DICTIONARY;
    int end = DICTIONARY + snprintf(header + DICTIONARY, sizeof header - DICTIONARY,
                                    "{'descr': '<%s', 'fortran_order': False, "
                                    "'shape': (%" PRId64 ", %" PRId64 "), }",
                                    element_code(matrix->precision, NOTATION_NUMPY),
                                    SHAPE_OF(description_shape(description)));
    memset(header + end, ' ', sizeof header - end);
    header[sizeof header - 1] = '\n';
    TRY(sink_write(sink, header, sizeof header, error));
    return array_write(sink, matrix, error);
}
