#include "lang/parser.h"
#include "lang/tree.h"
#include "lib/base/integers.h"

#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    Type type;
} types[] = {
    {"boolean", TYPE_BOOLEAN}, {"int", TYPE_INT},       {"integer", TYPE_INT},
    {"double", TYPE_DOUBLE},   {"string", TYPE_STRING}, {"matrix", TYPE_MATRIX},
    {"list", TYPE_LIST},       {"frame", TYPE_FRAME},   {"unknown", TYPE_NONE},
    {"scalar", TYPE_NONE},
};

// Only `check` changes what a loop means; the rest tune SystemDS's scheduler.
static const char *const parfor_options[] = {
    "check", "par", "tasksize", "taskpartitioner", "datapartitioner", "resultmerge",
    "mode",  "opt", "log",      "profile",
};

static Statement *parse_statement(Parser *parser);

static Site site_of(const Parser *parser, uint32_t offset) {
    return (Site){.source = parser->source, .offset = offset};
}

static uint32_t begin_statement(const Parser *parser) {
    parser->arena->failure->statement = parser->source->text + parser->token->offset;
    return parser->token->offset;
}

// body = "{" {statement} "}" | statement
static Statements parse_body(Parser *parser) {
    Statements body = {0};
    const Token *brace = parser->token;
    if (!parser_accept(parser, "{")) {
        PUSH(parser->arena, body, parse_statement(parser));
        return body;
    }
    for (parser_skip_semicolons(parser); !parser_accept(parser, "}");) {
        if (parser->token->kind == TOKEN_END) {
            parser->arena->failure->wants_more_text = true;
            FAIL_AT(parser->arena->failure, site_of(parser, brace->offset),
                    "syntax error: this '{' is never closed");
        }
        PUSH(parser->arena, body, parse_statement(parser));
    }
    parser_skip_semicolons(parser);
    return body;
}

// condition = "(" expression ")"
static Expression *parse_condition(Parser *parser) {
    parser_expect(parser, "(");
    Expression *condition = parse_expression(parser);
    parser_expect(parser, ")");
    return condition;
}

// range = expression ":" expression | "seq" "(" expression "," expression ["," expression] ")"
static void parse_range(Parser *parser, Statement *loop) {
    const Expression *first = loop->from = parse_expression(parser);
    if (parser_accept(parser, ":")) {
        loop->to = parse_expression(parser);
        return;
    }
    int count = first->operands.count;
    if (first->kind != EXPRESSION_CALL || strcmp(first->name, "seq") != 0 || count < 2 ||
        count > 3) {
        FAIL_AT(parser->arena->failure, site_of(parser, first->offset),
                "syntax error: a loop runs over from:to or seq(from, to, step)");
    }
    loop->from = first->operands.items[0];
    loop->to = first->operands.items[1];
    loop->step = count == 3 ? first->operands.items[2] : NULL;
}

// option = NAME "=" expression
static void parse_loop_option(Parser *parser, Statement *loop) {
    int option = 0;
    while (option < COUNT_OF(parfor_options) && !parser_sees(parser, parfor_options[option])) {
        option++;
    }
    if (option == COUNT_OF(parfor_options)) {
        parser_fail(parser, "a parfor option such as check=0");
    }
    bool is_check = parser_sees(parser, "check");
    parser->token++;
    parser_expect(parser, "=");
    const Expression *value = parse_expression(parser);
    if (is_check && (value->kind != EXPRESSION_CONSTANT || !type_is_number(value->constant.type))) {
        FAIL_AT(parser->arena->failure, site_of(parser, value->offset),
                "syntax error: check must be 0 or 1");
    }
    loop->is_checked = is_check ? scalar_real(value->constant) != 0 : loop->is_checked;
}

// for = ("for" | "parfor") "(" NAME "in" range {"," option} ")" body
static void parse_for(Parser *parser, Statement *loop) {
    loop->kind = STATEMENT_FOR;
    loop->is_parallel = loop->is_checked = parser_sees(parser, "parfor");
    parser->token++;
    parser_expect(parser, "(");
    if (parser->token->kind == TOKEN_NAME && !token_is(parser, parser->token + 1, "in")) {
        parser->token++;
        parser_fail(parser, "'in'");
    }
    PUSH(parser->arena, loop->targets, parse_target(parser));
    parser_expect(parser, "in");
    parse_range(parser, loop);
    while (parser_accept(parser, ",")) {
        parse_loop_option(parser, loop);
    }
    parser_expect(parser, ")");
    loop->body = parse_body(parser);
}

// assignment = (target | "[" target {"," target} "]") ("=" | "<-" | "+=") expression
static void parse_assignment(Parser *parser, Statement *assignment) {
    bool has_brackets = parser_accept(parser, "[");
    if (!has_brackets && parser->token->kind != TOKEN_NAME) {
        parser_fail(parser, "a statement");
    }
    do {
        PUSH(parser->arena, assignment->targets, parse_target(parser));
    } while (has_brackets && parser_accept(parser, ","));
    if (has_brackets) {
        parser_expect(parser, "]");
    }
    assignment->offset = parser->token->offset;
    assignment->accumulates = !has_brackets && parser_sees(parser, "+=");
    if (!assignment->accumulates && !token_assigns(parser, parser->token)) {
        parser_fail(parser, "'='");
    }
    parser->token++;
    if (parser_sees(parser, "function")) {
        parser_fail(parser, "a value (functions are defined only at the top level)");
    }
    assignment->value = has_brackets ? parse_call(parser) : parse_expression(parser);
}

// `break` and `continue` are Gram's, so a SystemDS script may use them as variables.
static bool accept_jump(Parser *parser, const char *word) {
    if (!parser_sees(parser, word)) {
        return false;
    }
    const Token *next = parser->token + 1;
    return !token_assigns(parser, next) && !token_is(parser, next, "+=") &&
           parser_accept(parser, word);
}

// statement = (if | while | for | "break" | "continue" | call | assignment) {";"}
static Statement *parse_statement(Parser *parser) {
    parser_check_nesting(parser, ++parser->nesting);
    Statement *statement = NEW(parser->arena, Statement);
    statement->offset = begin_statement(parser);
    if (parser_accept(parser, "if")) {
        statement->kind = STATEMENT_IF;
        statement->value = parse_condition(parser);
        statement->body = parse_body(parser);
        statement->otherwise = parser_accept(parser, "else") ? parse_body(parser) : (Statements){0};
    } else if (parser_accept(parser, "while")) {
        parser->saw_loop = true;
        statement->kind = STATEMENT_WHILE;
        statement->value = parse_condition(parser);
        statement->body = parse_body(parser);
    } else if (parser_sees(parser, "for") || parser_sees(parser, "parfor")) {
        parser->saw_loop = true;
        parse_for(parser, statement);
    } else if (accept_jump(parser, "break")) {
        statement->kind = STATEMENT_BREAK;
    } else if (accept_jump(parser, "continue")) {
        statement->kind = STATEMENT_CONTINUE;
    } else if (parser_sees(parser, "else")) {
        parser_fail(parser, "a statement");
    } else if (parser_sees_call(parser)) {
        statement->value = parse_call(parser);
    } else {
        parse_assignment(parser, statement);
    }
    parser_skip_semicolons(parser);
    parser->nesting--;
    return statement;
}

static Type parse_type_name(Parser *parser) {
    const char *text = parser->source->text + parser->token->offset;
    for (int i = 0; i < COUNT_OF(types); i++) {
        size_t length = strlen(types[i].name);
        if (parser->token->length == length && strncasecmp(text, types[i].name, length) == 0) {
            parser->token++;
            return types[i].type;
        }
    }
    parser_fail(parser, "a type such as double or matrix[double]");
}

// type = NAME ["[" NAME "]"]
static Type parse_type(Parser *parser) {
    Type type = parse_type_name(parser);
    if (parser_accept(parser, "[")) {
        Type element = parse_type_name(parser);
        type = type == TYPE_NONE ? element : type;
        parser_expect(parser, "]");
    }
    return type;
}

// parameters = [parameter {"," parameter}];  parameter = type NAME ["=" expression]
static Parameters parse_parameters(Parser *parser, bool are_distinct) {
    Parameters parameters = {0};
    if (parser_sees(parser, ")") || parser->token->kind == TOKEN_END) {
        return parameters;
    }
    do {
        Parameter parameter = {.type = parse_type(parser)};
        parameter.offset = parser->token->offset;
        parameter.name = parser_name(parser, "a name");
        if (are_distinct && find_parameter(parameters, parameter.name) >= 0) {
            FAIL_AT(parser->arena->failure, site_of(parser, parameter.offset),
                    "there are two parameters named '%s'", parameter.name);
        }
        parameter.fallback = parser_accept(parser, "=") ? parse_expression(parser) : NULL;
        PUSH(parser->arena, parameters, parameter);
    } while (parser_accept(parser, ","));
    return parameters;
}

static Parameters parse_enclosed_parameters(Parser *parser, bool are_distinct) {
    parser_expect(parser, "(");
    Parameters parameters = parse_parameters(parser, are_distinct);
    parser_expect(parser, ")");
    return parameters;
}

// function = NAME "=" "function" "(" parameters ")" ["return" "(" parameters ")"] "{" ... "}"
static void parse_function(Parser *parser, Module *module) {
    Function *function = NEW(parser->arena, Function);
    function->module = module;
    function->offset = parser->token->offset;
    function->name = parser_name(parser, "a name");
    if (map_get(&module->functions_by_name, function->name)) {
        FAIL_AT(parser->arena->failure, site_of(parser, function->offset),
                "the function '%s' is defined twice", function->name);
    }
    parser->token += 2;
    function->parameters = parse_enclosed_parameters(parser, true);
    if (parser_accept(parser, "return")) {
        function->results = parse_enclosed_parameters(parser, false);
    }
    if (!parser_sees(parser, "{")) {
        parser_fail(parser, "'{'");
    }
    const Token *first = parser->token;
    function->body_offset = first->offset;
    parser->saw_loop = false;
    function->body = parse_body(parser);
    function->has_loop = parser->saw_loop;
    function->token_count = (int)(parser->token - first);
    PUSH(parser->arena, module->functions, function);
    map_set(parser->arena, &module->functions_by_name, function->name, function);
}

// directive = ("source" | "setwd") "(" STRING ")"; gives NULL if it is not the one asked for
static const char *accept_directive(Parser *parser, const char *word) {
    if (!parser_sees_call(parser) || !parser_accept(parser, word)) {
        return NULL;
    }
    parser_expect(parser, "(");
    if (parser->token->kind != TOKEN_STRING) {
        parser_fail(parser, "a path in quotes");
    }
    const char *path = token_string(parser->arena, parser->source, *parser->token++);
    parser_expect(parser, ")");
    return path;
}

static bool sees_function(const Parser *parser) {
    const Token *token = parser->token;
    return token->kind == TOKEN_NAME && token_assigns(parser, token + 1) &&
           token_is(parser, token + 2, "function");
}

static bool sees_bare_expression(const Parser *parser) {
    static const char *const keywords[] = {"if",     "else",  "while",   "for",
                                           "parfor", "break", "continue"};
    for (int i = 0; i < COUNT_OF(keywords); i++) {
        if (parser_sees(parser, keywords[i])) {
            return false;
        }
    }
    // A name that stands alone is not indexed by the `[a, b] = f()` on the next line.
    const Token *next = parser->token + (parser->token->kind == TOKEN_NAME);
    const char *text = parser->source->text;
    if (!memchr(text + parser->token->offset, '\n', next->offset - parser->token->offset)) {
        next = after_brackets(parser, next);
    }
    return !token_assigns(parser, next) && !token_is(parser, next, "+=");
}

// module = {directive ["as" NAME] | function | statement}
void parse_module(Module *module, Arena *arena, Arena *scratch) {
    Parser parser = {arena, &module->source, lex(scratch, &module->source), 0, false};
    module->main = (Function){.name = "main", .module = module, .is_top_level = true};
    const char *folder = NULL;
    for (parser_skip_semicolons(&parser); parser.token->kind != TOKEN_END;
         parser_skip_semicolons(&parser)) {
        uint32_t offset = begin_statement(&parser);
        const char *path = NULL;
        if ((path = accept_directive(&parser, "setwd"))) {
            folder = path;
        } else if ((path = accept_directive(&parser, "source"))) {
            parser_expect(&parser, "as");
            path = folder && *path != '/' ? arena_format(arena, "%s/%s", folder, path) : path;
            PUSH(arena, module->imports, (Import){path, parser_name(&parser, "a name"), offset});
        } else if (sees_function(&parser)) {
            parse_function(&parser, module);
        } else if (module->has_bare_expressions && sees_bare_expression(&parser)) {
            PUSH(arena, module->main.body,
                 make_assignment((Maker){arena, offset}, NULL, parse_expression(&parser)));
        } else {
            PUSH(arena, module->main.body, parse_statement(&parser));
        }
    }
}

Parameters parse_signature(const char *text, Arena *arena, Arena *scratch) {
    Source *source = NEW(arena, Source);
    *source = (Source){"<builtin>", text};
    Parser parser = {arena, source, lex(scratch, source), 0, false};
    return parse_parameters(&parser, true);
}
