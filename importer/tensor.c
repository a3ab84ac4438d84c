#include "importer/tensor.h"

#include <float.h>
#include <math.h>

void sizes_append(Script *script, Sizes *sizes, Size size) {
    if (sizes->rank == MAX_AXES) {
        REFUSE(script, "a tensor may have at most %d axes", MAX_AXES);
    }
    sizes->at[sizes->rank++] = size;
}

Size sizes_product(Script *script, const Sizes *sizes, int first, int end) {
    Size product = known(1);
    for (int axis = first; axis < end && axis < sizes->rank; axis++) {
        product = size_multiply(script, product, sizes->at[axis]);
    }
    return product;
}

static const char *joined(Script *script, const Size *sizes, int count, const char *separator) {
    const char **texts = NEW_ARRAY(&script->arena, const char *, count);
    for (int i = 0; i < count; i++) {
        texts[i] = size_text(script, sizes[i]);
    }
    return script_join(script, texts, count, separator);
}

const char *sizes_text(Script *script, const Sizes *sizes) {
    return joined(script, sizes->at, sizes->rank, ", ");
}

static Tensor tensor_of(Script *script, const OnnxType *type, const Sizes *shape, Cells cells) {
    for (int axis = 0; axis < shape->rank; axis++) {
        size_require_at_most(script, known(0), shape->at[axis]);
    }
    Tensor tensor = {type, *shape, NEW(&script->arena, Cells)};
    *tensor.cells = cells;
    return tensor;
}

Tensor tensor_of_matrix(Script *script, const OnnxType *type, const Sizes *shape,
                        const char *variable, Size rows, Size cols) {
    return tensor_of(script, type, shape, (Cells){.variable = variable, rows, cols});
}

Tensor tensor_of_split(Script *script, const OnnxType *type, const Sizes *shape,
                       const char *variable, int split) {
    return tensor_of_matrix(script, type, shape, variable, sizes_product(script, shape, 0, split),
                            sizes_product(script, shape, split, MAX_AXES));
}

Tensor tensor_of_scalar(Script *script, const OnnxType *type, const char *expression) {
    if (type_is_float(type)) {
        return tensor_of(script, type, &(Sizes){0}, (Cells){.scalar = expression});
    }
    Bounds bounds = type_is_integer(type) ? ANY_INTEGER : (Bounds){0, 1};
    return tensor_of_size(
        script, type,
        size_of_expression(script, SPELL(script, "as.integer(%s)", expression), bounds));
}

Tensor tensor_of_size(Script *script, const OnnxType *type, Size size) {
    Size *entry = NEW(&script->arena, Size);
    *entry = size;
    return tensor_of_entries(script, type, &(Sizes){0}, entry);
}

Tensor tensor_of_zero(Script *script, const OnnxType *type) {
    return type_is_float(type) ? tensor_of_scalar(script, type, "0.0")
                               : tensor_of_size(script, type, known(0));
}

Tensor tensor_of_entries(Script *script, const OnnxType *type, const Sizes *shape,
                         const Size *entries) {
    Tensor tensor = tensor_of(script, type, shape, (Cells){.entries = entries});
    int64_t largest = type->digits < 63 ? ((int64_t)1 << type->digits) - 1 : INT64_MAX;
    for (int i = 0; i < tensor_length(script, &tensor); i++) {
        if (type->digits < 63) {
            size_require_at_most(script, entries[i], known(largest));
        }
        if (type->digits != 63) {
            size_require_at_most(script, known(type->is_signed ? -largest - 1 : 0), entries[i]);
        }
    }
    return tensor;
}

Tensor tensor_of_stored(Script *script, const char *name, OnnxTensor *stored, const char *folder) {
    Failure *failure = script->arena.failure;
    if (onnx_tensor_load(stored, folder, &failure->error) != STATUS_OK) {
        failure_escape(failure, (Site){0});
    }
    return tensor_of_loaded(script, name, stored);
}

Tensor tensor_of_loaded(Script *script, const char *name, const OnnxTensor *stored) {
    Sizes shape = {0};
    for (size_t axis = 0; axis < stored->n_dims; axis++) {
        sizes_append(script, &shape, known(stored->dims[axis]));
    }
    Tensor tensor = tensor_of(script, onnx_type(stored->data_type), &shape,
                              (Cells){.stored = stored, .name = name});
    int64_t count = tensor_cell_count(script, &tensor).factor;
    if (type_is_float(tensor.type) && shape.rank == 0) {
        tensor.cells->scalar = tensor_number(script, &tensor, 0);
    } else if (!type_is_float(tensor.type) && tensor.type->digits < 64 && count <= MAX_ENTRIES) {
        Size *entries = NEW_ARRAY(&script->arena, Size, count);
        for (int i = 0; i < count; i++) {
            entries[i] = known(onnx_tensor_integer(stored, i));
        }
        tensor.cells->entries = entries;
    }
    return tensor;
}

Size tensor_cell_count(Script *script, const Tensor *tensor) {
    return sizes_product(script, &tensor->shape, 0, MAX_AXES);
}

int tensor_length(Script *script, const Tensor *tensor) {
    Size count = tensor_cell_count(script, tensor);
    if (!size_is_known(count) || count.factor > INT16_MAX) {
        REFUSE(script, "a list of sizes or axes must be short, and of a fixed length");
    }
    return (int)count.factor;
}

const char *tensor_number(Script *script, const Tensor *tensor, int index) {
    const Cells *cells = tensor->cells;
    Size count = tensor_cell_count(script, tensor);
    size_require_at_most(script, known(index + 1), count);
    if (cells->scalar) {
        return cells->scalar;
    }
    if (cells->stored) {
        return script_number(script, onnx_tensor_number(cells->stored, index));
    }
    if (cells->entries) {
        Size entry = cells->entries[index];
        return size_is_known(entry) ? script_number(script, (double)entry.factor)
                                    : SPELL(script, "as.double(%s)", size_text(script, entry));
    }
    const char *column = size_is(cells->cols, 1)
                             ? cells->variable
                             : DEFINE(script, "%s", tensor_matrix(script, tensor, count, known(1)));
    return SPELL(script, "as.scalar(%s[%d, 1])", column, index + 1);
}

Size tensor_entry(Script *script, const Tensor *tensor, int index) {
    const Cells *cells = tensor->cells;
    size_require_at_most(script, known(index + 1), tensor_cell_count(script, tensor));
    if (cells->entries) {
        return cells->entries[index];
    }
    if (cells->stored && !type_is_float(tensor->type)) {
        return known(onnx_tensor_integer(cells->stored, index));
    }
    return size_of_expression(
        script, SPELL(script, "as.integer(%s)", tensor_number(script, tensor, index)), ANY_INTEGER);
}

static const char *in_shape(Script *script, const char *data, Size rows, Size cols) {
    return SPELL(script, "matrix(%s, rows=%s, cols=%s)", data, size_text(script, rows),
                 size_text(script, cols));
}

static const char *type_limits(Script *script, const OnnxType *type) {
    double end = ldexp(1, type->digits);
    return type->digits == 63
               ? ""
               : SPELL(script, ", %.0f.0, %.0f.0", type->is_signed ? -end : 0, end - 1);
}

static const char *list_entries(Script *script, const Size *entries, int count, Size rows,
                                Size cols) {
    bool are_known = true;
    for (int i = 0; i < count; i++) {
        are_known &= size_is_known(entries[i]);
    }
    const char *list = count ? joined(script, entries, count, are_known ? " " : ", ") : "0";
    const char *form = count <= 1 ? "%s" : are_known ? "\"%s\"" : "as.matrix(list(%s))";
    return in_shape(script, SPELL(script, form, list), rows, cols);
}

bool entry_fits_any_matrix(Size entry) {
    Bounds bounds = size_bounds(entry);
    return fmax(-bounds.low, bounds.high) < 1 << FLT_MANT_DIG;
}

static void make_matrix(Script *script, const Tensor *tensor, Size rows, Size cols) {
    Cells *cells = tensor->cells;
    Size count = tensor_cell_count(script, tensor);
    if (!size_is_known(rows) || !size_is_known(cols) ||
        !size_equals(size_multiply(script, rows, cols), count)) {
        rows = count;
        cols = known(1);
    }
    cells->rows = rows;
    cells->cols = cols;
    bool needs_check = false;
    if (cells->scalar) {
        cells->variable = DEFINE(script, "as.matrix(%s)", cells->scalar);
    } else if (cells->entries) {
        int length = tensor_length(script, tensor);
        cells->variable =
            DEFINE(script, "%s", list_entries(script, cells->entries, length, rows, cols));
        for (int i = 0; i < length; i++) {
            needs_check |= !entry_fits_any_matrix(cells->entries[i]);
        }
    } else {
        cells->variable =
            script_weight(script, cells->name, cells->stored, (Shape){rows.factor, cols.factor});
        needs_check = !type_is_float(tensor->type);
    }
    if (needs_check) {
        cells->variable = DEFINE(script, "onnx::integers(%s)", cells->variable);
    }
}

const char *tensor_matrix(Script *script, const Tensor *tensor, Size rows, Size cols) {
    const Cells *cells = tensor->cells;
    size_require_equal(script, size_multiply(script, rows, cols),
                       tensor_cell_count(script, tensor));
    if (!cells->variable) {
        make_matrix(script, tensor, rows, cols);
    }
    bool fits = size_equals(cells->rows, rows) && size_equals(cells->cols, cols);
    return fits ? cells->variable : in_shape(script, cells->variable, rows, cols);
}

const char *tensor_split(Script *script, const Tensor *tensor, int split) {
    return tensor_matrix(script, tensor, sizes_product(script, &tensor->shape, 0, split),
                         sizes_product(script, &tensor->shape, split, MAX_AXES));
}

Tensor tensor_as(Script *script, const Tensor *tensor, const OnnxType *type) {
    const Cells *cells = tensor->cells;
    if (!cells->variable) {
        tensor_split(script, tensor, 1);
    }
    return tensor_of_matrix(script, type, &tensor->shape, cells->variable, cells->rows,
                            cells->cols);
}

Tensor tensor_reshaped(Script *script, const Tensor *tensor, const Sizes *shape) {
    Size count = sizes_product(script, shape, 0, MAX_AXES);
    Size own_count = tensor_cell_count(script, tensor);
    size_require_equal(script, count, own_count);
    Tensor view = tensor_of(script, tensor->type, shape, (Cells){0});
    // Only a matrix may have a cell count that is not known.
    view.cells = size_equals(count, own_count) ? tensor->cells
                                               : tensor_as(script, tensor, tensor->type).cells;
    return view;
}

Tensor tensor_through(Script *script, const Tensor *tensor, const char *function,
                      const char *further_arguments) {
    Tensor result = tensor_as(script, tensor, tensor->type);
    result.cells->variable =
        DEFINE(script, "%s(%s%s)", function, result.cells->variable, further_arguments);
    return result;
}

Tensor tensor_checked(Script *script, const Tensor *tensor) {
    if (!type_is_integer(tensor->type) || tensor->cells->entries) {
        return *tensor;
    }
    return tensor_through(script, tensor, "onnx::integers", type_limits(script, tensor->type));
}
