// IDX, the format of MNIST: two zero bytes, the element type, the number of dimensions, each
// dimension in 32 bits, and the elements. All of it is big-endian.
#include "lib/io/array.h"
#include "lib/io/bytes.h"
#include "lib/io/formats.h"

Status idx_read(Source *source, const Description *description, Precision precision,
                Matrix **result, Error *error) {
    Cursor cursor = {.rest = source->parts->bytes};
    bool has_magic = take_unsigned(&cursor, 2) == 0;
    char code[] = {(char)take_unsigned(&cursor, 1), '\0'};
    Array array = {.part = source->parts,
                   .type = element_type_of(code, NOTATION_IDX),
                   .is_big_endian = true,
                   .filter = description->filter,
                   .rank = (int)take_unsigned(&cursor, 1)};
    for (int axis = 0; axis < min_int(array.rank, MAX_RANK); axis++) {
        array.sizes[axis] = (uint32_t)take_int32(&cursor);
    }
    if (!has_magic || cursor.is_short || array.type == ELEMENT_UNKNOWN || array.rank == 0 ||
        array.rank > MAX_RANK) {
        return FAIL(error, "%s is not an IDX file", description->path);
    }
    array.bytes = cursor.rest;
    return array_read(&array, precision, result, error);
}
