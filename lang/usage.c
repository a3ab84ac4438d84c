#include "lang/usage.h"

#include "lang/tree.h"
#include "lib/base/integers.h"

#include <string.h>

Usage *usage_of(Analysis *analysis, const char *name) {
    Usage *usage = map_get(&analysis->usages_by_name, name);
    if (!usage) {
        usage = NEW(analysis->arena, Usage);
        usage->name = name;
        map_set(analysis->arena, &analysis->usages_by_name, name, usage);
        PUSH(analysis->arena, analysis->usages, usage);
    }
    return usage;
}

bool calls(const Analysis *analysis, const Expression *expression, const char *builtin) {
    return expression->kind == EXPRESSION_CALL && !expression->alias && expression->name &&
           strcmp(expression->name, builtin) == 0 &&
           !map_get(&analysis->module->functions_by_name, builtin);
}

// Writing cells never changes a variable's size, so asking for it conflicts with nothing.
bool asks_size(const Analysis *analysis, const Expression *expression) {
    return (calls(analysis, expression, "nrow") || calls(analysis, expression, "ncol") ||
            calls(analysis, expression, "length")) &&
           expression->operands.count == 1 &&
           expression->operands.items[0]->kind == EXPRESSION_VARIABLE;
}

static Usage *note_use(Analysis *analysis, const Expression *variable) {
    Usage *usage = usage_of(analysis, variable->name);
    if (!usage->is_defined && !usage->early_use) {
        usage->early_use = variable;
    }
    return usage;
}

static void note_access(Analysis *analysis, const Expression *expression, bool writes) {
    bool is_indexed = expression->kind == EXPRESSION_INDEX;
    Expression *const *operands = expression->operands.items;
    const Expression *subject = without_subscripts(expression);
    bool is_variable = subject->kind == EXPRESSION_VARIABLE;
    if (asks_size(analysis, expression)) {
        note_use(analysis, operands[0])->is_measured = true;
        return;
    }
    if (calls(analysis, expression, "exists") && expression->operands.count == 1 &&
        operands[0]->constant.type == TYPE_STRING) {
        Maker maker = {analysis->arena, operands[0]->offset};
        note_access(analysis, make_variable(maker, operands[0]->constant.string), false);
    }
    if (is_variable) {
        Usage *usage = note_use(analysis, subject);
        usage->is_read |= !writes;
        PUSH(analysis->arena, usage->accesses,
             (Access){is_indexed ? expression : NULL, subject->offset, writes,
                      analysis->is_steering});
    }
    for (int i = is_variable; i < expression->operands.count; i++) {
        if (operands[i]) {
            note_access(analysis, operands[i], false);
        }
    }
}

// Whether `value` joins the variable with other terms by `function` alone.
static bool reduces(const Analysis *analysis, const Expression *value, const char *name,
                    CellFunction function) {
    if (value->kind == EXPRESSION_VARIABLE) {
        return strcmp(value->name, name) == 0;
    }
    Expression *const *operands = value->operands.items;
    bool is_sum = function == CELL_ADD && value->kind == EXPRESSION_APPLY;
    if (is_sum && value->function == CELL_SUBTRACT) {
        return reduces(analysis, operands[0], name, function);
    }
    bool joins = is_sum ? value->function == CELL_ADD
                        : calls(analysis, value, cell_functions[function].name);
    return joins && value->operands.count == 2 &&
           (reduces(analysis, operands[0], name, function) ||
            reduces(analysis, operands[1], name, function));
}

static bool joins_text(const Expression *value) {
    bool is_sum = value->kind == EXPRESSION_APPLY && value->function == CELL_ADD;
    return is_sum ? joins_text(value->operands.items[0]) || joins_text(value->operands.items[1])
                  : value->kind == EXPRESSION_CONSTANT && value->constant.type == TYPE_STRING;
}

static void note_reduction(const Analysis *analysis, const Statement *statement, Usage *usage) {
    static const CellFunction functions[] = {CELL_ADD, CELL_MIN, CELL_MAX};
    bool is_assignment = statement->kind == STATEMENT_ASSIGN && statement->targets.count == 1 &&
                         !joins_text(statement->value);
    for (int i = 0; is_assignment && i < COUNT_OF(functions); i++) {
        if ((usage->reductions == 0 || usage->reduction == functions[i]) &&
            reduces(analysis, statement->value, usage->name, functions[i])) {
            usage->reduction = functions[i];
            usage->reductions++;
            return;
        }
    }
}

static void note_write(Analysis *analysis, const Statement *statement, const Expression *target) {
    bool is_indexed = target->kind == EXPRESSION_INDEX;
    const Expression *variable = without_subscripts(target);
    Usage *usage = usage_of(analysis, variable->name);
    if (usage->whole_writes + usage->part_writes + usage->accumulations == 0) {
        usage->first_write = variable->offset;
    }
    if (is_indexed) {
        usage->part_writes++;
        usage->is_read |= statement->accumulates;
        note_access(analysis, target, true);
    } else if (statement->accumulates) {
        note_use(analysis, variable)->accumulations++;
    } else {
        usage->whole_writes++;
        usage->definition = statement;
        note_reduction(analysis, statement, usage);
        if (!usage->is_defined) {
            usage->is_defined = true;
            PUSH(analysis->arena, analysis->defined, usage);
        }
    }
}

// Leaves in `defined`, from `mark` on, what the body sets; those are no longer certain to be set.
static int note_branch(Analysis *analysis, const Statement *loop, Statements body) {
    int mark = analysis->defined.count;
    if (loop) {
        note_write(analysis, loop, loop->targets.items[0]);
    }
    note_statements(analysis, body);
    for (int i = mark; i < analysis->defined.count; i++) {
        analysis->defined.items[i]->is_defined = false;
    }
    return mark;
}

static void note_control(Analysis *analysis, const Statement *statement) {
    const Statement *loop = statement->kind == STATEMENT_FOR ? statement : NULL;
    bool repeats = loop || statement->kind == STATEMENT_WHILE;
    analysis->found.breaks |= statement->kind == STATEMENT_BREAK && analysis->inner_loops == 0;
    analysis->inner_loops += repeats;
    int first = note_branch(analysis, loop, statement->body);
    analysis->inner_loops -= repeats;
    int second = note_branch(analysis, NULL, statement->otherwise);
    Usage **defined = analysis->defined.items;
    int kept = first;
    for (int i = first; i < second; i++) { // what both branches set is certain
        for (int j = second; j < analysis->defined.count; j++) {
            defined[i]->is_defined |= defined[i] == defined[j];
        }
        if (defined[i]->is_defined) {
            defined[kept++] = defined[i];
        }
    }
    analysis->defined.count = kept;
}

void note_statements(Analysis *analysis, Statements statements) {
    for (int i = 0; i < statements.count; i++) {
        const Statement *statement = statements.items[i];
        const Expression *reads[] = {statement->value, statement->from, statement->to,
                                     statement->step};
        analysis->is_steering = statement->kind != STATEMENT_ASSIGN;
        for (int j = 0; j < 4; j++) {
            if (reads[j]) {
                note_access(analysis, reads[j], false);
            }
        }
        for (int j = 0; statement->kind == STATEMENT_ASSIGN && j < statement->targets.count; j++) {
            note_write(analysis, statement, statement->targets.items[j]);
        }
        note_control(analysis, statement);
    }
}
