#include "interp/gradient/terms.h"

#include "interp/gradient/tape.h"

#include <assert.h>

// As in lang/fuse.c: cutting a program into stages turns steps into inputs.
enum { MAX_PROGRAM_VALUES = MAX_CELL_STEPS };

// Terms that one program computes, and all that it reads and steps through, in order.
typedef struct Batch {
    int outputs[MAX_CELL_OUTPUTS];
    int inputs[MAX_CELL_INPUTS];
    int steps[MAX_CELL_STEPS];
    int output_count, input_count, step_count;
} Batch;

static int add_term(Terms *terms, Term term) {
    assert(terms->count < MAX_TERMS);
    terms->items[terms->count] = term;
    return terms->count++;
}

int term_of(Terms *terms, Value value, Shape shape) {
    bool is_scalar = value.type != TYPE_MATRIX && value.type != TYPE_NONE;
    return add_term(terms, (Term){value, shape, .is_scalar = is_scalar});
}

int term_number(Terms *terms, double number) {
    return term_of(terms, double_value(number), (Shape){1, 1});
}

static bool is_computed(const Term *term) {
    return term->value.type != TYPE_NONE;
}

// Leaves the term alone unless every operand is a number by now.
static void fold(const Terms *terms, Term *term) {
    double numbers[3] = {0};
    for (int i = 0; i < term->arity; i++) {
        Value operand = terms->items[term->operands[i]].value;
        if (!type_is_number(operand.type)) {
            return;
        }
        numbers[i] = value_real(operand);
    }
    term->value = double_value(cell_apply(term->function, numbers[0], numbers[1], numbers[2]));
}

int term_apply(Terms *terms, CellFunction function, int x, int y, int z) {
    Term term = {.shape = {1, 1},
                 .is_scalar = true,
                 .function = (uint8_t)function,
                 .arity = cell_functions[function].arity,
                 .operands = {x, y, z}};
    for (int i = 0; i < term.arity; i++) {
        const Term *operand = &terms->items[term.operands[i]];
        term.shape.rows = term.shape.rows == 1 ? operand->shape.rows : term.shape.rows;
        term.shape.cols = term.shape.cols == 1 ? operand->shape.cols : term.shape.cols;
        term.is_scalar &= operand->is_scalar;
    }
    term.is_stored = term.is_scalar;
    fold(terms, &term);
    return add_term(terms, term);
}

int term_aggregate(Terms *terms, Aggregate aggregate, Margin margin, int x) {
    Shape shape = terms->items[x].shape;
    if (terms->items[x].is_scalar) {
        return x;
    }
    return add_term(terms, (Term){.shape = {margin == MARGIN_ROWS ? shape.rows : 1,
                                            margin == MARGIN_COLUMNS ? shape.cols : 1},
                                  .is_scalar = margin == MARGIN_ALL,
                                  .is_stored = true,
                                  .aggregate = (uint8_t)aggregate,
                                  .margin = (uint8_t)margin,
                                  .arity = 1,
                                  .operands = {x}});
}

// The term whose cells a program must go through for this one.
static int cells_of(const Terms *terms, int index) {
    const Term *term = &terms->items[index];
    return term->aggregate == AGGREGATE_NONE ? index : term->operands[0];
}

// False if the batch is full, or if the term must wait for another that is stored.
static bool gather(Terms *terms, Batch *batch, int index, bool is_output) {
    Term *term = &terms->items[index];
    if (term->is_stored && !is_computed(term) && !is_output) {
        return false;
    }
    if (term->visit == terms->visit) {
        return true;
    }
    term->visit = terms->visit;
    for (int i = 0; !is_computed(term) && i < term->arity; i++) {
        if (!gather(terms, batch, term->operands[i], false)) {
            return false;
        }
    }
    if (batch->input_count + batch->step_count == MAX_PROGRAM_VALUES ||
        (is_computed(term) && batch->input_count == MAX_CELL_INPUTS)) {
        return false;
    }
    if (is_computed(term)) {
        batch->inputs[batch->input_count++] = index;
    } else if (term->aggregate == AGGREGATE_NONE) {
        batch->steps[batch->step_count++] = index;
    }
    return true;
}

static bool try_to_add(Terms *terms, Batch *batch, int index) {
    Batch larger;
    larger.output_count = larger.input_count = larger.step_count = 0;
    terms->visit++;
    for (int i = 0; i <= batch->output_count; i++) {
        int output = i < batch->output_count ? batch->outputs[i] : index;
        larger.outputs[larger.output_count++] = output;
        if (!gather(terms, &larger, output, true)) {
            return false;
        }
    }
    *batch = larger;
    return true;
}

static bool is_due(const Term *term) {
    return term->is_needed && (term->is_wanted || term->is_stored) && !is_computed(term);
}

// The last program may overwrite what it reads.
static Status run_batch(Terms *terms, const Batch *batch, bool is_last) {
    FusedCells cells = {.program = {batch->input_count, batch->step_count, batch->output_count}};
    Value inputs[MAX_CELL_INPUTS];
    Value outputs[MAX_CELL_OUTPUTS] = {0};
    for (int i = 0; i < batch->input_count; i++) {
        Term *input = &terms->items[batch->inputs[i]];
        input->number = (uint8_t)i;
        inputs[i] =
            is_last && !input->is_wanted ? value_take(&input->value) : value_retain(input->value);
    }
    for (int i = 0; i < batch->step_count; i++) {
        Term *term = &terms->items[batch->steps[i]];
        term->number = (uint8_t)(batch->input_count + i);
        cells.program.steps[i] = (CellStep){term->function, .is_outer = true};
        for (int j = 0; j < term->arity; j++) {
            cells.program.steps[i].operands[j] = terms->items[term->operands[j]].number;
        }
    }
    for (int i = 0; i < batch->output_count; i++) {
        const Term *output = &terms->items[batch->outputs[i]];
        cells.program.outputs[i] =
            (CellOutput){terms->items[cells_of(terms, batch->outputs[i])].number, output->aggregate,
                         output->margin};
    }
    Instruction instruction = {OP_CELLS, .result_count = batch->output_count,
                               .detail.cells = &cells};
    TRY(run_detached(terms->vm, instruction, inputs, batch->input_count, outputs));
    for (int i = 0; i < batch->output_count; i++) {
        terms->items[batch->outputs[i]].value = outputs[i];
    }
    return STATUS_OK;
}

// Computes a term for which none that is stored is still missing, with others of its shape.
static Status compute_cells(Terms *terms, int first) {
    Batch batch = {0};
    while (!try_to_add(terms, &batch, first)) { // too large: the latest part that fits goes ahead
        int part = first;
        do {
            Term *term = &terms->items[part];
            int latest = NO_TERM;
            for (int i = 0; i < term->arity; i++) {
                int operand = term->operands[i];
                latest =
                    operand > latest && !is_computed(&terms->items[operand]) ? operand : latest;
            }
            part = latest;
        } while (!try_to_add(terms, &batch, part));
        TRY(run_batch(terms, &batch, false));
        batch.output_count = 0;
    }
    Shape shape = terms->items[cells_of(terms, first)].shape;
    bool is_last = true;
    for (int i = first + 1; i < terms->count; i++) {
        if (is_due(&terms->items[i])) {
            const Term *cells = &terms->items[cells_of(terms, i)];
            is_last &= batch.output_count < MAX_CELL_OUTPUTS && !cells->is_scalar &&
                       shape_equal(cells->shape, shape) && try_to_add(terms, &batch, i);
        }
    }
    return run_batch(terms, &batch, is_last);
}

static Status compute_number(Terms *terms, Term *term) {
    for (int i = 0; i < term->arity; i++) {
        TRY(value_await(&terms->items[term->operands[i]].value, &terms->vm->error));
    }
    fold(terms, term);
    return STATUS_OK;
}

Status terms_compute(Terms *terms) {
    for (int i = terms->count - 1; i >= 0; i--) {
        Term *term = &terms->items[i];
        term->is_needed |= term->is_wanted;
        for (int j = 0; term->is_needed && !is_computed(term) && j < term->arity; j++) {
            terms->items[term->operands[j]].is_needed = true;
        }
    }
    for (int i = 0; i < terms->count; i++) {
        if (is_due(&terms->items[i])) {
            TRY(terms->items[cells_of(terms, i)].is_scalar ? compute_number(terms, &terms->items[i])
                                                           : compute_cells(terms, i));
        }
    }
    return STATUS_OK;
}

void terms_clear(Terms *terms) {
    while (terms->count > 0) {
        value_release(terms->items[--terms->count].value);
    }
    terms->visit = 0;
}
