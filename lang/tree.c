#include "lang/tree.h"

#include <string.h>

void walk_expression(const Walker *walker, Expression *expression) {
    if (!expression || !walker->expression) {
        return;
    }
    walker->expression(walker->context, expression);
    for (int i = 0; i < expression->operands.count; i++) {
        walk_expression(walker, expression->operands.items[i]);
    }
}

void walk_statements(const Walker *walker, Statements statements) {
    for (int i = 0; i < statements.count; i++) {
        Statement *statement = statements.items[i];
        if (walker->statement) {
            walker->statement(walker->context, statement);
        }
        for (int j = 0; j < statement->targets.count; j++) {
            walk_expression(walker, statement->targets.items[j]);
        }
        walk_expression(walker, statement->value);
        walk_expression(walker, statement->from);
        walk_expression(walker, statement->to);
        walk_expression(walker, statement->step);
        walk_statements(walker, statement->body);
        walk_statements(walker, statement->otherwise);
    }
}

void walk_module(const Walker *walker, const Module *module) {
    walk_statements(walker, module->main.body);
    for (int i = 0; i < module->functions.count; i++) {
        if (module->functions.items[i]->module == module) {
            walk_statements(walker, module->functions.items[i]->body);
        }
    }
}

static Expression *make_expression(Maker maker, ExpressionKind kind, const char *name) {
    Expression *expression = NEW(maker.arena, Expression);
    *expression = (Expression){kind, maker.offset, .name = name};
    return expression;
}

Expression *make_int(Maker maker, int64_t integer) {
    Expression *constant = make_expression(maker, EXPRESSION_CONSTANT, NULL);
    constant->constant = (Scalar){TYPE_INT, .integer = integer};
    return constant;
}

Expression *make_variable(Maker maker, const char *name) {
    return make_expression(maker, EXPRESSION_VARIABLE, name);
}

Expression *make_binary(Maker maker, Expression *left, CellFunction function, Expression *right) {
    Expression *binary = make_expression(maker, EXPRESSION_APPLY, NULL);
    binary->function = function;
    PUSH(maker.arena, binary->operands, left);
    PUSH(maker.arena, binary->operands, right);
    return binary;
}

Expression *make_call(Maker maker, const char *name) {
    return make_expression(maker, EXPRESSION_CALL, name);
}

Expression *make_named_call(Arena *arena, const char *name) {
    const char *separator = strstr(name, "::");
    const char *own = separator ? separator + strlen("::") : name;
    Expression *call = make_call((Maker){arena, 0}, arena_copy(arena, own, strlen(own)));
    call->alias = separator ? arena_copy(arena, name, (size_t)(separator - name)) : NULL;
    return call;
}

Statement *make_assignment(Maker maker, const char *name, Expression *value) {
    Statement *assignment = NEW(maker.arena, Statement);
    *assignment = (Statement){STATEMENT_ASSIGN, maker.offset, .value = value};
    if (name) {
        PUSH(maker.arena, assignment->targets, make_variable(maker, name));
    }
    return assignment;
}

Statement *make_if(Maker maker, Expression *condition) {
    Statement *statement = make_assignment(maker, NULL, condition);
    statement->kind = STATEMENT_IF;
    return statement;
}
