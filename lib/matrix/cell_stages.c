#include "lib/matrix/cell_stages.h"

typedef struct Stages {
    const Operation *whole;
    const CellProgram *program;
    OperationRunner *run;
    void *context;
    Error *error;
    Shape shapes[MAX_CELL_VALUES];
    Matrix *computed[MAX_CELL_VALUES]; // steps that an earlier stage has stored
} Stages;

static bool stretches_to(Shape small, Shape large) {
    return (small.rows == large.rows || small.rows == 1) &&
           (small.cols == large.cols || small.cols == 1);
}

static Status combine_shapes(const CellStep *step, Shape *shape, Shape other, Error *error) {
    if (stretches_to(other, *shape)) {
        return STATUS_OK;
    }
    if (stretches_to(*shape, other)) {
        *shape = other;
        return STATUS_OK;
    }
    bool are_crossed =
        (shape->cols == 1 && other.rows == 1) || (shape->rows == 1 && other.cols == 1);
    if (step->is_outer && are_crossed) {
        *shape = (Shape){shape->rows * other.rows, shape->cols * other.cols};
        return STATUS_OK;
    }
    return FAIL(error, "shape mismatch in '%s': " SHAPE_FORMAT " and " SHAPE_FORMAT "%s",
                cell_functions[step->function].name, SHAPE_OF(*shape), SHAPE_OF(other),
                are_crossed ? " (transpose one of them, or use outer)" : "");
}

static Status infer_shapes(const Operation *whole, Shape *shapes, int *failed_step, Error *error) {
    const CellProgram *program = whole->cell.program;
    for (int i = 0; i < program->input_count; i++) {
        shapes[i] = whole->inputs[i] ? whole->inputs[i]->shape : (Shape){1, 1};
    }
    for (int i = 0; i < program->step_count; i++) {
        const CellStep *step = &program->steps[i];
        Shape *shape = &shapes[program->input_count + i];
        *shape = shapes[step->operands[0]];
        for (int j = 1; j < cell_functions[step->function].arity; j++) {
            if (combine_shapes(step, shape, shapes[step->operands[j]], error) != STATUS_OK) {
                *failed_step = i;
                return STATUS_FAILED;
            }
        }
    }
    return STATUS_OK;
}

static Status run_stage(Stages *stages, const CellOutput *outputs, int count, Matrix **results,
                        bool is_last);

static bool is_stored(const Stages *stages, int value) {
    return value < stages->program->input_count || stages->computed[value];
}

// Marks the values that the stage reads or computes, and first stores those of other shapes.
static Status gather_values(Stages *stages, Shape shape, bool *needed) {
    const CellProgram *program = stages->program;
    for (int i = program->step_count - 1; i >= 0; i--) {
        int value = program->input_count + i;
        if (!needed[value] || is_stored(stages, value)) {
            continue;
        }
        if (!shape_equal(stages->shapes[value], shape)) {
            CellOutput output = {.value = (uint8_t)value};
            TRY(run_stage(stages, &output, 1, &stages->computed[value], false));
            continue;
        }
        for (int j = 0; j < cell_functions[program->steps[i].function].arity; j++) {
            needed[program->steps[i].operands[j]] = true;
        }
    }
    return STATUS_OK;
}

// A later stage may still read the inputs, so a second reference keeps them from being overwritten.
static Status run_sparing_inputs(Stages *stages, Operation *operation) {
    for (int i = 0; i < operation->input_count; i++) {
        if (operation->inputs[i]) {
            matrix_retain(operation->inputs[i]);
        }
    }
    Status status = stages->run(stages->context, operation, stages->error);
    for (int i = 0; i < operation->input_count; i++) {
        matrix_release(operation->inputs[i]);
    }
    return status;
}

static Status run_stage(Stages *stages, const CellOutput *outputs, int count, Matrix **results,
                        bool is_last) {
    const CellProgram *whole = stages->program;
    int value_count = whole->input_count + whole->step_count;
    Shape shape = stages->shapes[outputs[0].value];
    bool needed[MAX_CELL_VALUES] = {0};
    for (int i = 0; i < count; i++) {
        needed[outputs[i].value] = true;
    }
    TRY(gather_values(stages, shape, needed));

    CellProgram program = {.output_count = count};
    Matrix *inputs[MAX_CELL_INPUTS];
    double scalars[MAX_CELL_INPUTS];
    uint8_t renumbered[MAX_CELL_VALUES] = {0};
    for (int value = 0; value < value_count; value++) {
        if (needed[value] && is_stored(stages, value)) {
            bool is_input = value < whole->input_count;
            Matrix *matrix = is_input ? stages->whole->inputs[value] : stages->computed[value];
            inputs[program.input_count] = matrix;
            scalars[program.input_count] = matrix ? 0 : stages->whole->cell.scalars[value];
            renumbered[value] = (uint8_t)program.input_count++;
        }
    }
    for (int value = whole->input_count; value < value_count; value++) {
        if (needed[value] && !is_stored(stages, value)) {
            CellStep step = whole->steps[value - whole->input_count];
            for (int j = 0; j < cell_functions[step.function].arity; j++) {
                step.operands[j] = renumbered[step.operands[j]];
            }
            renumbered[value] = (uint8_t)(program.input_count + program.step_count);
            program.steps[program.step_count++] = step;
        }
    }
    for (int i = 0; i < count; i++) {
        program.outputs[i] = outputs[i];
        program.outputs[i].value = renumbered[outputs[i].value];
    }
    Operation operation = {
        OPERATION_CELL, stages->whole->precision,   program.input_count, inputs, results,
        shape,          .cell = {&program, scalars}};
    return is_last ? stages->run(stages->context, &operation, stages->error)
                   : run_sparing_inputs(stages, &operation);
}

// Outputs come in the order of their steps, so none is stored before its turn. Those of one shape
// run together, unless an input is CSR: one output may then be sparse and the next dense.
static Status run_outputs(Stages *stages, bool has_sparse_input) {
    const CellOutput *outputs = stages->program->outputs;
    int count = stages->program->output_count;
    Matrix **results = stages->whole->outputs;
    for (int first = 0, end = 1; first < count; first = end++) {
        while (
            end < count && !has_sparse_input &&
            shape_equal(stages->shapes[outputs[end].value], stages->shapes[outputs[first].value])) {
            end++;
        }
        TRY(run_stage(stages, outputs + first, end - first, results + first, end == count));
        for (int i = first; i < end; i++) {
            if (outputs[i].aggregate == AGGREGATE_NONE) {
                stages->computed[outputs[i].value] = matrix_retain(results[i]);
            }
        }
    }
    return STATUS_OK;
}

Status cell_run_stages(Operation *whole, OperationRunner *run, void *context, int *failed_step,
                       Error *error) {
    const CellProgram *program = whole->cell.program;
    int value_count = program->input_count + program->step_count;
    Stages stages; // filled only as far as needed: most programs are one stage over tiny matrices
    TRY(infer_shapes(whole, stages.shapes, failed_step, error));
    whole->shape = stages.shapes[program->outputs[0].value];
    bool is_uniform = true;
    for (int value = program->input_count; value < value_count; value++) {
        is_uniform &= shape_equal(stages.shapes[value], whole->shape);
    }
    bool has_sparse_input = false;
    for (int i = 0; program->output_count > 1 && i < program->input_count; i++) {
        has_sparse_input |= whole->inputs[i] && matrix_is_sparse(whole->inputs[i]);
    }
    if (is_uniform && !has_sparse_input) {
        return run(context, whole, error);
    }
    stages.whole = whole;
    stages.program = program;
    stages.run = run;
    stages.context = context;
    stages.error = error;
    for (int value = 0; value < value_count; value++) {
        stages.computed[value] = NULL;
    }
    Status status = run_outputs(&stages, has_sparse_input);
    for (int value = program->input_count; value < value_count; value++) {
        matrix_release(stages.computed[value]);
    }
    return status;
}
