#include "interp/gradient/tape.h"

#include "interp/convert.h"
#include "interp/gradient/rules.h"
#include "lib/base/memory.h"

enum {
    LARGE_CELLS = 1 << 17, // a smaller value is not worth computing twice
    // A value that is computed again brings back those that it comes from, so chains are cut.
    MAX_REPLAYS = 6,
};

Status run_detached(Vm *vm, Instruction instruction, Value *arguments, int count, Value *results) {
    instruction.result_count += instruction.result_count == 0;
    Status status =
        run_instruction(&(Call){vm, &instruction, arguments, count, results, &vm->error});
    for (int i = 0; i < count; i++) {
        value_release(value_take(&arguments[i]));
    }
    for (int i = 0; status != STATUS_OK && i < instruction.result_count; i++) {
        value_release(value_take(&results[i]));
    }
    return status;
}

Status fill_matrix(Vm *vm, Shape shape, double cell, Value *result) {
    Matrix *filled = NULL;
    Operation fill = {OPERATION_FILL, .outputs = &filled, .shape = shape, .fill = cell};
    TRY(context_run(&vm->context, &fill, &vm->error));
    *result = matrix_value(filled);
    return STATUS_OK;
}

static bool is_large(const Node *node) {
    return shape_cells(node->shape) >= LARGE_CELLS;
}

static bool is_at_hand(const Node *node) {
    return node->value.type != TYPE_NONE || node->type == TYPE_NONE;
}

// What is left of a budget of instructions after computing the value again; negative if too little.
static int after_replay(const Node *node, int budget) {
    if (is_at_hand(node)) {
        return budget;
    }
    const Record *producer = node->producer;
    budget = producer && producer->is_cheap && is_large(node) ? budget - 1 : -1;
    for (int i = 0; budget >= 0 && i < producer->operand_count; i++) {
        budget = after_replay(producer->operands[i].node, budget);
    }
    return budget;
}

// A node that is kept without its value keeps its producer's operands instead.
static void add_keeper(Node *node) {
    if (node->keepers++ == 0 && !is_at_hand(node)) {
        for (int i = 0; i < node->producer->operand_count; i++) {
            add_keeper(node->producer->operands[i].node);
        }
    }
}

static void drop_keeper(Node *node) {
    if (--node->keepers > 0) {
        return;
    }
    for (int i = 0; !is_at_hand(node) && i < node->producer->operand_count; i++) {
        drop_keeper(node->producer->operands[i].node);
    }
    value_release(value_take(&node->value));
}

// Holding a small view would make the next write to the whole matrix copy all of it.
static Status hold(Tape *tape, Value value, Value *held) {
    const Matrix *matrix = value.type == TYPE_MATRIX ? value.matrix : NULL;
    if (!matrix || matrix_is_sparse(matrix) ||
        matrix->values->bytes / 2 <=
            shape_cells(matrix->shape) * precision_size(matrix->precision)) {
        *held = value_retain(value);
        return STATUS_OK;
    }
    return run_detached(tape->vm, (Instruction){.opcode = OP_APPLY + CELL_MULTIPLY},
                        (Value[]){value_retain(value), double_value(1)}, 2, held);
}

static Status keep(Tape *tape, Link *link, Value value) {
    Node *node = link->node;
    if (node->keepers == 0 && after_replay(node, MAX_REPLAYS) < 0) {
        TRY(hold(tape, value, &node->value));
    }
    add_keeper(node);
    link->is_kept = true;
    return STATUS_OK;
}

// Keeps the values that the links ask for. After a failure, `is_kept` says which it got to.
static Status keep_planned(Tape *tape, Link *links, const Value *values, int count) {
    Status status = STATUS_OK;
    for (int i = 0; i < count; i++) {
        bool is_wanted = links[i].is_kept && status == STATUS_OK;
        links[i].is_kept = false;
        status = is_wanted ? keep(tape, &links[i], values[i]) : status;
    }
    return status;
}

static Status restore(Tape *tape, Node *node) {
    if (is_at_hand(node)) {
        return STATUS_OK;
    }
    const Record *producer = node->producer;
    int count = producer->operand_count;
    for (int i = 0; i < count; i++) {
        TRY(restore(tape, producer->operands[i].node));
    }
    Value arguments[MAX_CELL_INPUTS];
    Value results[MAX_CELL_OUTPUTS] = {0};
    for (int i = 0; i < count; i++) {
        arguments[i] = value_retain(producer->operands[i].node->value);
        drop_keeper(producer->operands[i].node);
    }
    node->value = double_value(0); // even after a failure, it no longer keeps the operands
    Status status = run_detached(tape->vm, *producer->instruction, arguments, count, results);
    for (int i = 0; i < producer->result_count; i++) {
        if (status == STATUS_OK && producer->results[i].node == node) {
            node->value = value_take(&results[i]);
        }
        value_release(results[i]);
    }
    return status;
}

Status tape_share(Tape *tape, const Link *link, Value *value) {
    TRY(restore(tape, link->node));
    *value = value_retain(link->node->value);
    return STATUS_OK;
}

Status tape_take(Tape *tape, Link *link, Value *value) {
    TRY(tape_share(tape, link, value));
    link->is_kept = false;
    drop_keeper(link->node);
    return STATUS_OK;
}

static void describe(Node *node, Value value) {
    node->type = value_apparent_type(value);
    int64_t side = value.type != TYPE_NONE;
    node->shape = value.type == TYPE_MATRIX ? value.matrix->shape : (Shape){side, side};
}

// A list of traced entries comes with the mark of one of them.
static bool is_own_node(const Node *source, Value argument) {
    return source && argument.type != TYPE_LIST;
}

// One block holds the record, its links, and the nodes of its constants and results.
static Record *add_record(Tape *tape, const Value *arguments, void *const *sources, int count,
                          int result_count) {
    size_t link_count = (size_t)count + result_count;
    size_t node_count = link_count;
    for (int i = 0; i < count; i++) {
        node_count -= is_own_node(sources[i], arguments[i]);
    }
    Record *record = memory_allocate_zeroed(1, sizeof(Record) + link_count * sizeof(Link) +
                                                   node_count * sizeof(Node));
    if (!record) {
        return NULL;
    }
    record->previous = tape->last;
    record->instruction = tape->vm->context.origin;
    record->operand_count = count;
    record->result_count = result_count;
    record->results = record->operands + count;
    Node *next = (Node *)(record->operands + link_count);
    for (int i = 0; i < count; i++) {
        Node *node = sources[i];
        if (!is_own_node(node, arguments[i])) {
            describe(node = next++, arguments[i]);
        }
        record->operands[i] = (Link){node, .is_traced = sources[i] != NULL};
    }
    for (int i = 0; i < result_count; i++) {
        next->producer = record;
        record->results[i] = (Link){next++, .is_traced = true};
    }
    return tape->last = record;
}

static void drop_last_record(Tape *tape) {
    Record *record = tape->last;
    for (int i = record->operand_count + record->result_count - 1; i >= 0; i--) {
        if (record->operands[i].is_kept) {
            drop_keeper(record->operands[i].node);
        }
    }
    for (int i = 0; i < record->result_count; i++) {
        value_release(record->results[i].node->gradient);
    }
    tape->last = record->previous;
    memory_free(record);
}

// A cheap instruction on large operands can run again if its small ones are kept as well.
static void plan_replay(Record *record) {
    bool has_large = false;
    for (int i = 0; record->is_cheap && i < record->operand_count; i++) {
        has_large |= is_large(record->operands[i].node);
    }
    record->is_cheap = has_large;
    for (int i = 0; has_large && i < record->operand_count; i++) {
        record->operands[i].is_kept |= !is_large(record->operands[i].node);
    }
}

// Planning to keep is not yet keeping.
static Status forget_plan(Link *links, int count, Status status) {
    for (int i = 0; status != STATUS_OK && i < count; i++) {
        links[i].is_kept = false;
    }
    return status;
}

static Status run_keeping_operands(Tape *tape, Record *record, const Call *call) {
    record->rule = rule_for(call);
    TRY(forget_plan(record->operands, call->count, record->rule->plan(tape, record, call)));
    plan_replay(record);
    TRY(keep_planned(tape, record->operands, call->arguments, call->count));
    Instruction asking_all = *call->instruction; // a builtin may skip the results that go unused
    asking_all.result_count = record->result_count;
    Call whole = *call;
    whole.instruction = &asking_all;
    return run_instruction(&whole);
}

static Status follow(Tracer *tracer, Call *call, void *const *sources, void **marks) {
    Tape *tape = (Tape *)tracer;
    int slots = result_slots(call->instruction);
    Record *record = add_record(tape, call->arguments, sources, call->count, slots);
    if (!record) {
        return FAIL_MEMORY(call->error);
    }
    TRY(forget_plan(record->results, slots, run_keeping_operands(tape, record, call)));
    bool is_needed = false;
    for (int i = 0; i < slots; i++) {
        Link *result = &record->results[i];
        describe(result->node, call->results[i]);
        result->is_traced &= result->node->type >= TYPE_DOUBLE; // whole numbers have no slope
        marks[i] = result->is_traced ? result->node : NULL;
        is_needed |= result->is_traced;
    }
    Status status = keep_planned(tape, record->results, call->results, slots);
    if (!is_needed) {
        drop_last_record(tape);
    }
    return status;
}

Tape tape_new(Vm *vm) {
    return (Tape){{.follow = follow}, .vm = vm};
}

void tape_free(Tape *tape) {
    while (tape->last) {
        drop_last_record(tape);
    }
    memory_free(tape->terms);
    derivatives_free(tape->derivatives);
}

Status tape_add_parameter(Tape *tape, Value *value) {
    Record *record = add_record(tape, NULL, NULL, 0, 1);
    if (!record) {
        return FAIL_MEMORY(&tape->vm->error);
    }
    Node *node = record->results->node;
    *node = (Node){.value = value_retain(*value), .keepers = 1};
    describe(node, *value);
    record->results->is_kept = true;
    return trace_box(value, node, &tape->vm->error);
}

Status tape_accumulate(Tape *tape, Node *node, Value *gradient) {
    Vm *vm = tape->vm;
    Value terms[] = {value_take(gradient), value_take(&node->gradient)};
    Status status = value_cast(terms, node->type, vm->context.precision, &vm->error);
    if (status != STATUS_OK || terms[1].type == TYPE_NONE) {
        value_release(terms[1]);
        node->gradient = terms[0];
        return status;
    }
    return run_detached(vm, (Instruction){.opcode = OP_APPLY + CELL_ADD}, terms, 2,
                        &node->gradient);
}

Status tape_take_gradient(Tape *tape, Node *node, Value *gradient) {
    if (node->gradient.type == TYPE_NONE && node->type == TYPE_MATRIX) {
        return fill_matrix(tape->vm, node->shape, 0, gradient);
    }
    *gradient = node->gradient.type == TYPE_NONE ? double_value(0) : value_take(&node->gradient);
    return STATUS_OK;
}

static bool has_gradient(const Record *record) {
    bool has_any = false;
    for (int i = 0; i < record->result_count; i++) {
        has_any |= record->results[i].node->gradient.type != TYPE_NONE;
    }
    return has_any;
}

Status tape_backward(Tape *tape, Value loss) {
    Vm *vm = tape->vm;
    TRY(tape_accumulate(tape, loss.traced->mark, &(Value){TYPE_DOUBLE, .real = 1}));
    for (; tape->last->rule; drop_last_record(tape)) { // the parameters have none
        Record *record = tape->last;
        vm->context.origin = record->instruction;
        if (has_gradient(record) && record->rule->backward(tape, record) != STATUS_OK) {
            return vm_fail_at(vm, record->instruction->site, vm->error.message);
        }
    }
    return STATUS_OK;
}
