#include "lib/matrix/foreign.h"

#include "lib/base/memory.h"

enum { VALUES, ROW_STARTS, COLUMNS, MAX_PARTS };

// Another matrix may go on sharing the pattern after the values have been dropped.
typedef struct Ledger {
    struct Part {
        Storage storage;
        struct Ledger *ledger;
    } parts[MAX_PARTS];
    atomic_int outstanding;
    ForeignArrays arrays;
} Ledger;

static void give_back(const ForeignArrays *arrays) {
    if (arrays->release) {
        arrays->release(arrays->owner);
    }
}

void foreign_release(Storage *storage) {
    Ledger *ledger = ((struct Part *)storage)->ledger;
    if (drop_reference(&ledger->outstanding)) {
        give_back(&ledger->arrays);
        memory_free(ledger);
    }
}

static Storage *wrap(Ledger *ledger, int index, const void *data, int64_t count, size_t size) {
    static const double nothing = 0; // an empty array may have no address
    struct Part *part = &ledger->parts[index];
    part->ledger = ledger;
    part->storage = (Storage){.references = FOREIGN_REFERENCES + 1,
                              .host_valid = true,
                              .bytes = (size_t)count * size,
                              .host = (void *)(data ? data : &nothing)};
    ledger->outstanding++;
    return &part->storage;
}

static Status check_pattern(const ForeignArrays *arrays, Error *error) {
    const int64_t *starts = arrays->row_starts;
    for (int64_t row = 0; row < arrays->shape.rows; row++) {
        if (starts[row + 1] < starts[row] || starts[row + 1] > starts[arrays->shape.rows]) {
            return FAIL(error, "the row starts of a CSR matrix must not decrease");
        }
        for (int64_t entry = starts[row]; entry < starts[row + 1]; entry++) {
            int64_t lowest = entry > starts[row] ? (int64_t)arrays->columns[entry - 1] + 1 : 0;
            if (arrays->columns[entry] < lowest || arrays->columns[entry] >= arrays->shape.cols) {
                return FAIL(error,
                            "the columns of a CSR matrix must increase within a row and lie "
                            "below %" PRId64 ", unlike those of row %" PRId64,
                            arrays->shape.cols, row + 1);
            }
        }
    }
    return STATUS_OK;
}

static int64_t value_count(const ForeignArrays *arrays) {
    return arrays->row_starts ? arrays->row_starts[arrays->shape.rows] : shape_cells(arrays->shape);
}

static Status check_arrays(const ForeignArrays *arrays, bool is_trusted, Error *error) {
    Shape shape = arrays->shape;
    if ((uint64_t)shape.rows > MAX_DIMENSION || (uint64_t)shape.cols > MAX_DIMENSION) {
        return FAIL(error, "each side of a matrix must be from 0 to %d, unlike " SHAPE_FORMAT,
                    MAX_DIMENSION, SHAPE_OF(shape));
    }
    if (arrays->row_starts && (arrays->row_starts[0] != 0 || value_count(arrays) < 0)) {
        return FAIL(error, "the row starts of a CSR matrix must count up from 0");
    }
    if (value_count(arrays) > 0 && (!arrays->values || (arrays->row_starts && !arrays->columns))) {
        return FAIL(error, "an array of a " SHAPE_FORMAT " matrix is missing", SHAPE_OF(shape));
    }
    return arrays->row_starts && !is_trusted ? check_pattern(arrays, error) : STATUS_OK;
}

static Matrix *new_matrix(const ForeignArrays *arrays, Error *error) {
    Matrix *matrix = memory_allocate_zeroed(1, sizeof(Matrix));
    Ledger *ledger = memory_allocate_zeroed(1, sizeof(Ledger));
    if (!matrix || !ledger) {
        memory_free(matrix);
        memory_free(ledger);
        error_set(error, "out of memory");
        return NULL;
    }
    int64_t count = value_count(arrays);
    ledger->arrays = *arrays;
    *matrix = (Matrix){
        1, arrays->precision, arrays->shape, .stride = arrays->shape.cols,
        .values = wrap(ledger, VALUES, arrays->values, count, precision_size(arrays->precision))};
    if (arrays->row_starts) {
        matrix->entries = count;
        matrix->row_starts =
            wrap(ledger, ROW_STARTS, arrays->row_starts, arrays->shape.rows + 1, sizeof(int64_t));
        matrix->columns = wrap(ledger, COLUMNS, arrays->columns, count, sizeof(int32_t));
    }
    return matrix;
}

Matrix *matrix_borrow(const ForeignArrays *arrays, bool is_trusted, Error *error) {
    Matrix *matrix =
        check_arrays(arrays, is_trusted, error) == STATUS_OK ? new_matrix(arrays, error) : NULL;
    if (!matrix) {
        give_back(arrays);
    }
    return matrix;
}
