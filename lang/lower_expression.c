#include "lang/lexer.h"
#include "lang/lower.h"

#include <string.h>

const char *command_line_value(const Lowering *lowering, const char *name) {
    const char *value = NULL;
    size_t length = strlen(name);
    for (const char *const *pair = lowering->compiler->options.arguments; *pair; pair++) {
        if (strncmp(*pair, name, length) == 0 && (*pair)[length] == '=') {
            value = *pair + length + 1;
        }
    }
    return value;
}

static Node *lower_argument(Lowering *lowering, const Expression *argument) {
    const char *name = argument->name;
    const char *value = command_line_value(lowering, name);
    if (!value && *name >= '0' && *name <= '9') {
        LOWERING_FAIL(lowering, argument->offset, "$%s is not set; give it with -args", name);
    }
    if (!value) {
        LOWERING_FAIL(lowering, argument->offset, "$%s is not set; give it with -nvargs %s=VALUE",
                      name, name);
    }
    return add_constant(lowering, argument_constant(&lowering->compiler->arena, value));
}

static Node **lower_operands(Lowering *lowering, const Expression *expression) {
    Node **operands = NEW_ARRAY(lowering->arena, Node *, expression->operands.count);
    for (int i = 0; i < expression->operands.count; i++) {
        operands[i] = lower_expression(lowering, expression->operands.items[i]);
    }
    return operands;
}

static bool is_negated_transpose(const Node *node) {
    return node->opcode == OP_APPLY + CELL_NEGATE &&
           node_has_form(node->operands.items[0], FORM_TRANSPOSE);
}

static Node *multiply(Lowering *lowering, const Expression *product, Node **operands) {
    for (int i = 0; i < 2; i++) {
        operands[i] = add_cast(lowering, operands[i], TYPE_MATRIX, product->offset, "each operand",
                               NULL, "%*%");
    }
    return add_node(lowering, OP_PRODUCT, product->offset, 2, operands);
}

// In -t(X) %*% y the sign binds first, and would keep the transpose from folding into the product.
// It moves outside as a subtraction from 0, which unlike a negation never makes a -0.
static Node *lower_product(Lowering *lowering, const Expression *product) {
    Node **operands = lower_operands(lowering, product);
    if (!lowering->compiler->options.optimizes || !is_negated_transpose(operands[0])) {
        return multiply(lowering, product, operands);
    }
    operands[0] = operands[0]->operands.items[0];
    Node *zero = add_constant(lowering, (Scalar){TYPE_DOUBLE, .real = 0});
    return add_node(lowering, OP_APPLY + CELL_SUBTRACT, product->offset, 2,
                    (Node *[]){zero, multiply(lowering, product, operands)});
}

static Node *lower_short_circuit(Lowering *lowering, const Expression *logic) {
    bool is_and = logic->kind == EXPRESSION_AND_THEN;
    if (lowering->by_cell) {
        return add_node(lowering, OP_APPLY + (is_and ? CELL_AND : CELL_OR), logic->offset, 2,
                        lower_operands(lowering, logic));
    }
    Variable *result = new_variable(lowering, NULL);
    Block *second = new_block(lowering);
    Block *done = new_block(lowering);
    for (int i = 0; i < 2; i++) {
        Node *truth =
            add_cast(lowering, lower_expression(lowering, logic->operands.items[i]), TYPE_BOOLEAN,
                     logic->offset, "each operand", NULL, is_and ? "&&" : "||");
        assign_variable(lowering, result, truth);
        if (i == 0) {
            end_block(lowering, OP_BRANCH, logic->offset, 1, &truth, is_and ? second : done,
                      is_and ? done : second);
            start_block(lowering, second);
        }
    }
    jump_to(lowering, done);
    start_block(lowering, done);
    return variable_value(lowering, result);
}

// A single subscript becomes a range with the same node at both ends.
void lower_subscripts(Lowering *lowering, const Expression *index, Node *operands[INDEX_OPERANDS]) {
    for (int first = FIRST_ROW; first < INDEX_OPERANDS; first += 2) {
        const Expression *low = index->operands.items[first];
        const Expression *high = index->operands.items[first + 1];
        operands[first] =
            low ? lower_expression(lowering, low) : add_constant(lowering, (Scalar){0});
        operands[first + 1] = high ? lower_expression(lowering, high) : operands[first];
    }
}

static Node *lower_index(Lowering *lowering, const Expression *index) {
    Node *operands[INDEX_OPERANDS] = {lower_expression(lowering, index->operands.items[INDEXED])};
    lower_subscripts(lowering, index, operands);
    return add_node(lowering, OP_INDEX, index->offset, INDEX_OPERANDS, operands);
}

Node *lower_expression(Lowering *lowering, const Expression *expression) {
    uint32_t offset = expression->offset;
    int count = expression->operands.count;
    Node *result = NULL;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return add_constant(lowering, expression->constant);
    case EXPRESSION_VARIABLE:
        return read_variable(lowering, expression);
    case EXPRESSION_ARGUMENT:
        return lower_argument(lowering, expression);
    case EXPRESSION_APPLY:
        return add_node(lowering, OP_APPLY + (int)expression->function, offset, count,
                        lower_operands(lowering, expression));
    case EXPRESSION_PRODUCT:
        return lower_product(lowering, expression);
    case EXPRESSION_AND_THEN:
    case EXPRESSION_OR_ELSE:
        return lower_short_circuit(lowering, expression);
    case EXPRESSION_INDEX:
        return lower_index(lowering, expression);
    case EXPRESSION_VECTOR:
        return add_internal_call(lowering, "list", offset, count,
                                 lower_operands(lowering, expression));
    case EXPRESSION_CALL:
        lower_call(lowering, expression, 1, &result);
        break;
    }
    return result;
}
