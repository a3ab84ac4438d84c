#include "lang/cell_function.h"

#include "lang/modules.h"
#include "lang/name_set.h"

// Every call is expanded, so functions that each call the next twice need a bound.
enum { MAX_EXPANDED_TOKENS = 20000 };

// The examination of one function, on behalf of its callers.
typedef struct Examination {
    Compiler *compiler;
    const Function *function;
    const struct Examination *caller;
    int *expanded_tokens;
    Names certain; // the variables that every path has set by now
} Examination;

static const char *examine_function(const Examination *caller, const Function *function);

static const char *obstacle_at(const Examination *exam, uint32_t offset, const char *what) {
    Site site = module_site(exam->function->module, offset);
    const char *callee = exam->caller->function ? exam->function->name : NULL;
    return arena_format(&exam->compiler->scratch, "line %d%s%s %s", site_line(site),
                        callee ? ", in " : "",
                        callee ? arena_format(&exam->compiler->scratch, "%s,", callee) : "", what);
}

#define OBSTACLE(exam, offset, ...) \
    obstacle_at(exam, offset, arena_format(&(exam)->compiler->scratch, __VA_ARGS__))

static bool applies_by_cell(const Native *native, int argument_count) {
    switch (native->builtin->form) {
    case FORM_APPLY:
    case FORM_AS_SCALAR:
        return true;
    case FORM_EXTREME:
        return argument_count > 1;
    case FORM_CAST:
        return type_is_number(native->parameters.items[0].type);
    default:
        return false;
    }
}

static const char *examine_call(const Examination *exam, const Expression *call) {
    Callee callee = find_callee(exam->compiler, exam->function->module, call);
    if (callee.native && applies_by_cell(callee.native, call->operands.count)) {
        return NULL;
    }
    if (!callee.function || callee.for_scalars) {
        return OBSTACLE(exam, call->offset, "calls %s, which does not work by cell", call->name);
    }
    for (const Examination *outer = exam; outer; outer = outer->caller) {
        if (outer->function == callee.function) {
            return OBSTACLE(exam, call->offset, "calls %s recursively", call->name);
        }
    }
    return examine_function(exam, callee.function);
}

static const char *examine_expression(const Examination *exam, const Expression *expression) {
    uint32_t offset = expression->offset;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return expression->constant.type == TYPE_STRING ? OBSTACLE(exam, offset, "uses a string")
                                                        : NULL;
    case EXPRESSION_VARIABLE:
        return has_name(exam->certain, expression->name) || expression->constant.type != TYPE_NONE
                   ? NULL
                   : OBSTACLE(exam, offset, "reads '%s', which may be unset", expression->name);
    case EXPRESSION_PRODUCT:
    case EXPRESSION_INDEX:
    case EXPRESSION_VECTOR:
        return OBSTACLE(exam, offset, "works on a whole matrix or list");
    default:
        break;
    }
    const char *obstacle =
        expression->kind == EXPRESSION_CALL ? examine_call(exam, expression) : NULL;
    for (int i = 0; !obstacle && i < expression->operands.count; i++) {
        obstacle = examine_expression(exam, expression->operands.items[i]);
    }
    return obstacle;
}

static const char *examine_assignment(Examination *exam, const Statement *assignment) {
    const char *obstacle = examine_expression(exam, assignment->value);
    for (int i = 0; !obstacle && i < assignment->targets.count; i++) {
        const Expression *target = assignment->targets.items[i];
        if (target->kind == EXPRESSION_INDEX || assignment->accumulates) {
            obstacle = examine_expression(exam, target);
        } else if (target->constant.type != TYPE_NONE && !has_name(exam->certain, target->name)) {
            obstacle = OBSTACLE(exam, target->offset, "hides the constant %s", target->name);
        } else {
            add_name(&exam->compiler->scratch, &exam->certain, target->name);
        }
    }
    return obstacle;
}

static const char *examine_statements(Examination *exam, Statements statements);

static const char *examine_if(Examination *exam, const Statement *statement) {
    Arena *arena = &exam->compiler->scratch;
    Examination sides[2] = {*exam, *exam};
    const char *obstacle = examine_expression(exam, statement->value);
    for (int i = 0; !obstacle && i < 2; i++) {
        sides[i].certain = (Names){0};
        for (int j = 0; j < exam->certain.count; j++) {
            PUSH(arena, sides[i].certain, exam->certain.items[j]);
        }
        obstacle = examine_statements(&sides[i], i == 0 ? statement->body : statement->otherwise);
    }
    for (int i = exam->certain.count; !obstacle && i < sides[0].certain.count; i++) {
        if (has_name(sides[1].certain, sides[0].certain.items[i])) {
            PUSH(arena, exam->certain, sides[0].certain.items[i]);
        }
    }
    return obstacle;
}

static const char *examine_statements(Examination *exam, Statements statements) {
    const char *obstacle = NULL;
    for (int i = 0; !obstacle && i < statements.count; i++) {
        const Statement *statement = statements.items[i];
        obstacle = statement->kind == STATEMENT_ASSIGN ? examine_assignment(exam, statement)
                   : statement->kind == STATEMENT_IF
                       ? examine_if(exam, statement)
                       : OBSTACLE(exam, statement->offset, "has a loop");
    }
    return obstacle;
}

// A callee may be written for matrices, as sigmoid is: its body shows whether it works by cell.
static const char *examine_declaration(const Examination *exam, const Parameter *parameter) {
    Type type = parameter->type;
    if (!type_is_number(type) && type != TYPE_MATRIX && type != TYPE_NONE) {
        return OBSTACLE(exam, parameter->offset, "declares '%s' as %s", parameter->name,
                        type_name(type));
    }
    Examination outside = *exam;
    outside.certain = (Names){0};
    return parameter->fallback ? examine_expression(&outside, parameter->fallback) : NULL;
}

static const char *examine_function(const Examination *caller, const Function *function) {
    Examination exam = {caller->compiler, function, caller, caller->expanded_tokens, {0}};
    Arena *arena = &exam.compiler->scratch;
    *exam.expanded_tokens += function->token_count;
    if (*exam.expanded_tokens > MAX_EXPANDED_TOKENS) {
        return arena_format(arena, "with all that it calls it has over %d tokens",
                            MAX_EXPANDED_TOKENS);
    }
    const char *obstacle = NULL;
    for (int i = 0; !obstacle && i < function->parameters.count; i++) {
        obstacle = examine_declaration(&exam, &function->parameters.items[i]);
        add_name(arena, &exam.certain, function->parameters.items[i].name);
    }
    obstacle = obstacle ? obstacle : examine_statements(&exam, function->body);
    for (int i = 0; !obstacle && i < function->results.count; i++) {
        const Parameter *result = &function->results.items[i];
        obstacle =
            has_name(exam.certain, result->name)
                ? examine_declaration(&exam, result)
                : OBSTACLE(&exam, result->offset,
                           "declares the result '%s', which some path leaves unset", result->name);
    }
    return obstacle;
}

const char *obstacle_to_cells(Compiler *compiler, const Function *function) {
    int expanded_tokens = 0;
    return examine_function(&(Examination){compiler, .expanded_tokens = &expanded_tokens},
                            function);
}

static bool are_numbers(Parameters parameters) {
    for (int i = 0; i < parameters.count; i++) {
        if (!type_is_number(parameters.items[i].type)) {
            return false;
        }
    }
    return parameters.count > 0;
}

bool maps_numbers_to_numbers(const Function *function) {
    return are_numbers(function->parameters) && are_numbers(function->results);
}
