// Packed arrays of numbers, as IDX, NumPy and safetensors files hold them.
#ifndef GRAM_IO_ARRAY_H
#define GRAM_IO_ARRAY_H

#include "lib/io/rows.h"
#include "lib/io/sink.h"
#include "lib/io/source.h"
#include "lib/matrix/matrix.h"

// X(ID, bytes, NumPy's code, safetensors' code, IDX's code, the value of `bits`)
#define ELEMENT_TYPES(X)                                      \
    X(BOOL, 1, "b1", "BOOL", "", bits != 0)                   \
    X(U8, 1, "u1", "U8", "\x08", (uint8_t)bits)               \
    X(I8, 1, "i1", "I8", "\x09", (int8_t)bits)                \
    X(U16, 2, "u2", "U16", "", (uint16_t)bits)                \
    X(I16, 2, "i2", "I16", "\x0B", (int16_t)bits)             \
    X(U32, 4, "u4", "U32", "", (uint32_t)bits)                \
    X(I32, 4, "i4", "I32", "\x0C", (int32_t)bits)             \
    X(U64, 8, "u8", "U64", "", bits)                          \
    X(I64, 8, "i8", "I64", "", (int64_t)bits)                 \
    X(F16, 2, "f2", "F16", "", half_value(bits))              \
    X(BF16, 2, "", "BF16", "", (FloatBits){bits << 16}.value) \
    X(F32, 4, "f4", "F32", "\x0D", (FloatBits){bits}.value)   \
    X(F64, 8, "f8", "F64", "\x0E", (DoubleBits){bits}.value)

typedef enum ElementType {
#define X(id, ...) ELEMENT_##id,
    ELEMENT_TYPES(X)
#undef X
        ELEMENT_UNKNOWN
} ElementType;

typedef enum Notation {
    NOTATION_NUMPY,
    NOTATION_SAFETENSORS,
    NOTATION_IDX,
    NOTATION_COUNT
} Notation;

ElementType element_type_of(const char *code, Notation notation);
const char *element_code(Precision precision, Notation notation);

enum { MAX_RANK = 64 }; // as in NumPy

typedef struct Array {
    const Part *part;
    Span bytes;
    ElementType type;
    bool is_big_endian;
    bool is_column_major;
    int rank;
    int64_t sizes[MAX_RANK];
    RowFilter *filter; // may be NULL
} Array;

// Gives a row for each index of the first dimension. Fails unless the sizes fit the bytes exactly.
// The caller releases *result even after a failure.
Status array_read(const Array *array, Precision precision, Matrix **result, Error *error);

double array_cell(const Array *array, int64_t position); // in the order of its bytes

// Writes every cell by rows, little-endian, in the matrix's precision.
Status array_write(Sink *sink, const Matrix *matrix, Error *error);

#endif
