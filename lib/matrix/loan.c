#include "lib/matrix/loan.h"

#include "lib/base/memory.h"

enum { VALUES, ROW_STARTS, COLUMNS, MAX_PARTS };

// Another matrix may go on sharing the pattern after the values have been dropped.
typedef struct Ledger {
    struct Part {
        Storage storage;
        struct Ledger *ledger;
    } parts[MAX_PARTS];
    atomic_int outstanding;
    Loan loan;
} Ledger;

static void give_back(const Loan *loan) {
    if (loan->release) {
        loan->release(loan->owner);
    }
}

void loan_return(Storage *storage) {
    Ledger *ledger = ((struct Part *)storage)->ledger;
    if (drop_reference(&ledger->outstanding)) {
        give_back(&ledger->loan);
        memory_free(ledger);
    }
}

static Storage *lend(Ledger *ledger, int index, const void *data, int64_t count, size_t size) {
    static const double nothing = 0; // an empty array may have no address
    struct Part *part = &ledger->parts[index];
    part->ledger = ledger;
    part->storage = (Storage){.references = LENT_REFERENCES + 1,
                              .host_valid = true,
                              .host_inline = true,
                              .bytes = (size_t)count * size,
                              .host = (void *)(data ? data : &nothing)};
    ledger->outstanding++;
    return &part->storage;
}

static Status check_pattern(const Loan *loan, Error *error) {
    const int64_t *starts = loan->row_starts;
    for (int64_t row = 0; row < loan->shape.rows; row++) {
        if (starts[row + 1] < starts[row] || starts[row + 1] > starts[loan->shape.rows]) {
            return FAIL(error, "the row starts of a CSR matrix must not decrease");
        }
        for (int64_t entry = starts[row]; entry < starts[row + 1]; entry++) {
            int64_t lowest = entry > starts[row] ? (int64_t)loan->columns[entry - 1] + 1 : 0;
            if (loan->columns[entry] < lowest || loan->columns[entry] >= loan->shape.cols) {
                return FAIL(error,
                            "the columns of a CSR matrix must increase within a row and lie "
                            "below %" PRId64 ", unlike those of row %" PRId64,
                            loan->shape.cols, row + 1);
            }
        }
    }
    return STATUS_OK;
}

static int64_t value_count(const Loan *loan) {
    return loan->row_starts ? loan->row_starts[loan->shape.rows] : shape_cells(loan->shape);
}

static Status check_loan(const Loan *loan, bool is_trusted, Error *error) {
    Shape shape = loan->shape;
    if ((uint64_t)shape.rows > MAX_DIMENSION || (uint64_t)shape.cols > MAX_DIMENSION) {
        return FAIL(error, "each side of a matrix must be from 0 to %d, unlike " SHAPE_FORMAT,
                    MAX_DIMENSION, SHAPE_OF(shape));
    }
    if (loan->row_starts && (loan->row_starts[0] != 0 || value_count(loan) < 0)) {
        return FAIL(error, "the row starts of a CSR matrix must count up from 0");
    }
    if (value_count(loan) > 0 && (!loan->values || (loan->row_starts && !loan->columns))) {
        return FAIL(error, "an array of a " SHAPE_FORMAT " matrix is missing", SHAPE_OF(shape));
    }
    return loan->row_starts && !is_trusted ? check_pattern(loan, error) : STATUS_OK;
}

static Matrix *new_matrix(const Loan *loan, Error *error) {
    Matrix *matrix = memory_allocate_zeroed(1, sizeof(Matrix));
    Ledger *ledger = memory_allocate_zeroed(1, sizeof(Ledger));
    if (!matrix || !ledger) {
        memory_free(matrix);
        memory_free(ledger);
        error_set(error, "out of memory");
        return NULL;
    }
    int64_t count = value_count(loan);
    ledger->loan = *loan;
    *matrix = (Matrix){
        1, loan->precision, loan->shape, .stride = loan->shape.cols,
        .values = lend(ledger, VALUES, loan->values, count, precision_size(loan->precision))};
    if (loan->row_starts) {
        matrix->entries = count;
        matrix->row_starts =
            lend(ledger, ROW_STARTS, loan->row_starts, loan->shape.rows + 1, sizeof(int64_t));
        matrix->columns = lend(ledger, COLUMNS, loan->columns, count, sizeof(int32_t));
    }
    return matrix;
}

Matrix *matrix_borrow(const Loan *loan, bool is_trusted, Error *error) {
    Matrix *matrix =
        check_loan(loan, is_trusted, error) == STATUS_OK ? new_matrix(loan, error) : NULL;
    if (!matrix) {
        give_back(loan);
    }
    return matrix;
}
