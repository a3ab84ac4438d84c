// The gradient of an einsum for one operand is another einsum: ones take that operand's place, the
// result's gradient joins them, and the operand's indexes become the result's.
#include "interp/builtins/builtins.h"
#include "interp/gradient/rules.h"
#include "lib/matrix/einsum.h"

#include <string.h>

static Status plan_einsum(Tape *tape, Record *record, const Call *call) {
    (void)tape;
    int traced = 0;
    for (int i = 0; i < call->count; i++) {
        traced += record->operands[i].is_traced;
    }
    for (int i = 0; i < call->count; i++) {
        record->operands[i].is_kept = traced > record->operands[i].is_traced;
    }
    return STATUS_OK;
}

// The forward pass has checked the notation. An operand with "ii" gets only its diagonal.
static Status notation_for(const char *forward, int operand, bool *is_diagonal, Value *notation,
                           Error *error) {
    const char *own = forward;
    for (int i = 1; i < operand; i++) {
        own = strchr(own, ',') + 1;
    }
    char letters[3] = {0};
    for (int count = 0; *own != ',' && *own != '-'; own++) {
        if (*own != ' ') {
            letters[count++] = *own;
        }
    }
    *is_diagonal = letters[0] && letters[0] == letters[1];
    const char *arrow = strstr(forward, "->");
    Text text = {0};
    text_format(&text, "%.*s,%s->%s", (int)(arrow - forward), forward, arrow + strlen("->"),
                letters + *is_diagonal);
    return string_from_text(&text, notation, error);
}

static Status gather_arguments(Tape *tape, Record *record, int operand, bool *is_diagonal,
                               Value *arguments) {
    Link *links = record->operands;
    TRY(notation_for(links[0].node->value.string->chars, operand, is_diagonal, arguments,
                     &tape->vm->error));
    for (int i = 1; i < record->operand_count; i++) {
        TRY(i == operand ? fill_matrix(tape->vm, links[i].node->shape, 1, &arguments[i])
                         : tape_share(tape, &links[i], &arguments[i]));
    }
    arguments[record->operand_count] = value_retain(record->results->node->gradient);
    return STATUS_OK;
}

static Status reverse_operand(Tape *tape, Record *record, int operand) {
    Value arguments[MAX_EINSUM_OPERANDS + 2] = {0};
    bool is_diagonal = false;
    if (gather_arguments(tape, record, operand, &is_diagonal, arguments) != STATUS_OK) {
        value_release_all(arguments, record->operand_count);
        return STATUS_FAILED;
    }
    Value gradient = {0};
    Instruction again = {OP_BUILTIN, .detail.builtin = record->instruction->detail.builtin};
    TRY(run_detached(tape->vm, again, arguments, record->operand_count + 1, &gradient));
    Node *node = record->operands[operand].node;
    if (gradient.type != TYPE_MATRIX || shape_equal(gradient.matrix->shape, node->shape)) {
        return tape_accumulate(tape, node, &gradient);
    }
    // A column came back, for a diagonal or a row.
    again.detail.builtin = builtin_find(builtin_tables, is_diagonal ? "diag" : "t");
    return contribute(tape, &record->operands[operand], again, &gradient, 1);
}

static Status reverse_einsum(Tape *tape, Record *record) {
    for (int i = 1; i < record->operand_count; i++) {
        TRY(record->operands[i].is_traced ? reverse_operand(tape, record, i) : STATUS_OK);
    }
    return STATUS_OK;
}

const Rule einsum_rule = {plan_einsum, reverse_einsum};
