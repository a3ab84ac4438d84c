// Matrices over memory that belongs to the host program.
#ifndef GRAM_MATRIX_FOREIGN_H
#define GRAM_MATRIX_FOREIGN_H

#include "lib/matrix/matrix.h"

// A foreign storage counts its references from here up. It never seems to have one owner, so
// nothing overwrites it.
enum { FOREIGN_REFERENCES = 1 << 30 };

typedef struct ForeignArrays {
    Shape shape;
    Precision precision;
    const void *values;
    const int64_t *row_starts; // NULL if it is dense
    const int32_t *columns;
    void (*release)(void *owner); // may be NULL
    void *owner;
} ForeignArrays;

// `release` is called once no matrix uses any of the arrays, or at once if this fails. Unless
// `is_trusted`, a CSR pattern is checked in full.
Matrix *matrix_borrow(const ForeignArrays *arrays, bool is_trusted, Error *error);

// For storage_release, when the last reference to a foreign storage has gone.
void foreign_release(Storage *storage);

#endif
