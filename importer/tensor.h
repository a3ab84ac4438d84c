// A value of the graph. At run time it is a matrix that has the tensor's cells by row. Where the
// rows end is up to each reader, since giving a dense matrix another shape moves nothing.
#ifndef GRAM_IMPORTER_TENSOR_H
#define GRAM_IMPORTER_TENSOR_H

#include "importer/size.h"
#include "lib/matrix/operation.h"

enum { MAX_ENTRIES = 64 }; // integer tensors up to this length are followed cell by cell

typedef struct Sizes {
    int rank;
    Size at[MAX_AXES];
} Sizes;

// What tensors that differ only in shape share. One of the first three may stand in for the matrix,
// which is then made when somebody needs it.
typedef struct Cells {
    const Size *entries;
    const char *scalar; // the only cell
    const OnnxTensor *stored;
    const char *name; // of a stored tensor
    const char *variable;
    Size rows, cols;
} Cells;

typedef struct Tensor {
    const OnnxType *type; // NULL for an input that is left out
    Sizes shape;
    Cells *cells;
} Tensor;

static inline bool type_is_float(const OnnxType *type) {
    return type->max_exponent > 0;
}

static inline bool type_is_integer(const OnnxType *type) {
    return !type_is_float(type) && type->digits > 1;
}

void sizes_append(Script *script, Sizes *sizes, Size size);
Size sizes_product(Script *script, const Sizes *sizes, int first, int end);
const char *sizes_text(Script *script, const Sizes *sizes); // with commas

Tensor tensor_of_matrix(Script *script, const OnnxType *type, const Sizes *shape,
                        const char *variable, Size rows, Size cols);
// The matrix has a column for each cell of the axes from `split` on.
Tensor tensor_of_split(Script *script, const OnnxType *type, const Sizes *shape,
                       const char *variable, int split);
Tensor tensor_of_scalar(Script *script, const OnnxType *type, const char *expression);
Tensor tensor_of_size(Script *script, const OnnxType *type, Size size);
Tensor tensor_of_zero(Script *script, const OnnxType *type);
Tensor tensor_of_entries(Script *script, const OnnxType *type, const Sizes *shape,
                         const Size *entries);
Tensor tensor_of_loaded(Script *script, const char *name, const OnnxTensor *stored);
// Loads the tensor first. `folder` is where external data may lie.
Tensor tensor_of_stored(Script *script, const char *name, OnnxTensor *stored, const char *folder);

Size tensor_cell_count(Script *script, const Tensor *tensor);
int tensor_length(Script *script, const Tensor *tensor); // the same, which must be known
Size tensor_entry(Script *script, const Tensor *tensor, int index);
const char *tensor_number(Script *script, const Tensor *tensor, int index); // an operand

bool entry_fits_any_matrix(Size entry); // exactly, in either precision

// These give operands. The cell count must match, which the script checks if it is not known.
const char *tensor_matrix(Script *script, const Tensor *tensor, Size rows, Size cols);
const char *tensor_split(Script *script, const Tensor *tensor, int split);

Tensor tensor_reshaped(Script *script, const Tensor *tensor, const Sizes *shape);
Tensor tensor_as(Script *script, const Tensor *tensor, const OnnxType *type); // the same matrix
// The result of a DML function, such as stopGradient, that keeps any matrix's shape.
Tensor tensor_through(Script *script, const Tensor *tensor, const char *function,
                      const char *further_arguments);
// For integers that the script computes or is given: cuts off fractions, and stops the run if a
// cell is too large for the type or for a matrix. Other tensors stay as they are.
Tensor tensor_checked(Script *script, const Tensor *tensor);

#endif
