#include "lang/parser.h"
#include "lib/base/integers.h"

#include <math.h>

typedef enum Level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_TERM,
    LEVEL_MODULUS,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
    LEVEL_POWER,
} Level;

typedef struct Operator {
    const char *symbol;
    Level level;
    ExpressionKind kind;
    CellFunction function;
} Operator;

static const Operator operators[] = {
    {"|", LEVEL_OR, EXPRESSION_APPLY, CELL_OR},
    {"||", LEVEL_OR, EXPRESSION_OR_ELSE, CELL_OR},
    {"&", LEVEL_AND, EXPRESSION_APPLY, CELL_AND},
    {"&&", LEVEL_AND, EXPRESSION_AND_THEN, CELL_AND},
    {"<", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_LESS},
    {"<=", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_LESS_EQUAL},
    {">", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_GREATER},
    {">=", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_GREATER_EQUAL},
    {"==", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_EQUAL},
    {"!=", LEVEL_COMPARISON, EXPRESSION_APPLY, CELL_NOT_EQUAL},
    {"+", LEVEL_SUM, EXPRESSION_APPLY, CELL_ADD},
    {"-", LEVEL_SUM, EXPRESSION_APPLY, CELL_SUBTRACT},
    {"*", LEVEL_TERM, EXPRESSION_APPLY, CELL_MULTIPLY},
    {"/", LEVEL_TERM, EXPRESSION_APPLY, CELL_DIVIDE},
    {"%%", LEVEL_MODULUS, EXPRESSION_APPLY, CELL_REMAINDER},
    {"%/%", LEVEL_MODULUS, EXPRESSION_APPLY, CELL_QUOTIENT},
    {"%*%", LEVEL_PRODUCT, EXPRESSION_PRODUCT, CELL_MULTIPLY},
    {"^", LEVEL_POWER, EXPRESSION_APPLY, CELL_POWER},
};

static const struct {
    const char *name;
    Scalar value;
} constants[] = {
    {"TRUE", {TYPE_BOOLEAN, .integer = 1}}, {"FALSE", {TYPE_BOOLEAN, .integer = 0}},
    {"pi", {TYPE_DOUBLE, .real = M_PI}},    {"Inf", {TYPE_DOUBLE, .real = INFINITY}},
    {"NaN", {TYPE_DOUBLE, .real = NAN}},
};

static Expression *parse_level(Parser *parser, Level lowest);

// Starts an expression at the next token.
static Expression *begin(Parser *parser, ExpressionKind kind) {
    Expression *expression = NEW(parser->arena, Expression);
    expression->kind = kind;
    expression->offset = parser->token->offset;
    return expression;
}

static void add_operand(Parser *parser, Expression *expression, Expression *operand) {
    PUSH(parser->arena, expression->operands, operand);
    if (operand && operand->depth >= expression->depth) {
        expression->depth = operand->depth + 1;
        parser_check_nesting(parser, expression->depth);
    }
}

// arguments = [argument {"," argument}] closer;  argument = [NAME "="] expression
static void parse_arguments(Parser *parser, Expression *call, const char *closer) {
    while (!parser_accept(parser, closer)) {
        if (call->operands.count > 0 && !parser_accept(parser, ",")) {
            parser_fail(parser, arena_format(parser->arena, "',' or '%s'", closer));
        }
        const char *label = NULL;
        uint32_t label_offset = parser->token->offset;
        if (parser->token->kind == TOKEN_NAME && token_is(parser, parser->token + 1, "=")) {
            label = parser_name(parser, "a name");
            parser->token++;
        }
        Expression *argument = parse_expression(parser);
        argument->label = label;
        argument->label_offset = label_offset;
        add_operand(parser, call, argument);
    }
}

bool parser_sees_call(const Parser *parser) {
    const Token *token = parser->token;
    return token->kind == TOKEN_NAME &&
           (token_is(parser, token + 1, "(") || token_is(parser, token + 1, "::"));
}

// call = [NAME "::"] NAME "(" arguments ")" {";"}
Expression *parse_call(Parser *parser) {
    Expression *call = begin(parser, EXPRESSION_CALL);
    call->name = parser_name(parser, "a function's name");
    if (parser_accept(parser, "::")) {
        call->alias = call->name;
        call->name = parser_name(parser, "a function's name");
    }
    parser_expect(parser, "(");
    parse_arguments(parser, call, ")");
    parser_skip_semicolons(parser); // as in SystemDS, where `abs(-3); -1` is one expression
    return call;
}

// subscript = [expression [":" expression]]
static void parse_subscript(Parser *parser, Expression *index) {
    bool is_omitted = parser_sees(parser, ",") || parser_sees(parser, "]");
    add_operand(parser, index, is_omitted ? NULL : parse_expression(parser));
    add_operand(parser, index, parser_accept(parser, ":") ? parse_expression(parser) : NULL);
}

// index = "[" subscript ["," subscript] "]"
static Expression *parse_index(Parser *parser, Expression *indexed) {
    Expression *index = begin(parser, EXPRESSION_INDEX);
    add_operand(parser, index, indexed);
    parser_expect(parser, "[");
    parse_subscript(parser, index);
    if (!parser_accept(parser, ",") && !parser_sees(parser, "]")) {
        parser_fail(parser, "',' or ']'");
    }
    parse_subscript(parser, index);
    parser_expect(parser, "]");
    return index;
}

static Expression *parse_name(Parser *parser) {
    Expression *expression = begin(parser, EXPRESSION_VARIABLE);
    for (int i = 0; i < COUNT_OF(constants); i++) {
        if (parser_sees(parser, constants[i].name)) {
            expression->constant = constants[i].value;
        }
    }
    // pi, Inf and NaN stay variables, whose constant serves until a script assigns to them.
    if (expression->constant.type == TYPE_BOOLEAN) {
        expression->kind = EXPRESSION_CONSTANT;
    }
    expression->name = parser_name(parser, "an expression");
    return expression;
}

// target = NAME [index]
Expression *parse_target(Parser *parser) {
    if (parser->token->kind != TOKEN_NAME || parser_sees(parser, "TRUE") ||
        parser_sees(parser, "FALSE")) {
        parser_fail(parser, "a variable");
    }
    Expression *variable = parse_name(parser);
    return parser_sees(parser, "[") ? parse_index(parser, variable) : variable;
}

// primary = NUMBER | STRING | ARGUMENT | call | NAME | "(" expression ")" | "[" arguments "]"
static Expression *parse_primary(Parser *parser) {
    Token token = *parser->token;
    if (token.kind == TOKEN_NAME) {
        return parser_sees_call(parser) ? parse_call(parser) : parse_name(parser);
    }
    if (parser_accept(parser, "(")) {
        Expression *inner = parse_expression(parser);
        parser_expect(parser, ")");
        return inner;
    }
    Expression *primary = begin(parser, EXPRESSION_CONSTANT);
    if (parser_accept(parser, "[")) {
        primary->kind = EXPRESSION_VECTOR;
        parse_arguments(parser, primary, "]");
        return primary;
    }
    if (token.kind == TOKEN_NUMBER) {
        primary->constant = token_number(parser->arena, parser->source, token);
    } else if (token.kind == TOKEN_STRING) {
        primary->constant.type = TYPE_STRING;
        primary->constant.string = token_string(parser->arena, parser->source, token);
    } else if (token.kind == TOKEN_ARGUMENT) {
        primary->kind = EXPRESSION_ARGUMENT;
        primary->name =
            arena_copy(parser->arena, parser->source->text + token.offset + 1, token.length - 1);
    } else {
        parser_fail(parser, "an expression");
    }
    parser->token++;
    return primary;
}

const Token *after_brackets(const Parser *parser, const Token *token) {
    int open = token_is(parser, token, "[");
    for (token += open; open > 0 && token->kind != TOKEN_END; token++) {
        open += token_is(parser, token, "[") - token_is(parser, token, "]");
        parser_check_nesting(parser, open); // or each level would scan all the others
    }
    return token;
}

// Newlines mean nothing, so only the `=` tells `x = y [a, b] = f()` from an index on y.
static bool sees_index(const Parser *parser) {
    return parser_sees(parser, "[") &&
           !token_assigns(parser, after_brackets(parser, parser->token));
}

// unary = ("-" | "+" | "!") operand | primary {index}
static Expression *parse_unary(Parser *parser) {
    if (parser_accept(parser, "+")) {
        return parse_level(parser, LEVEL_SIGN);
    }
    bool negates = parser_sees(parser, "-");
    if (negates || parser_sees(parser, "!")) {
        Expression *unary = begin(parser, EXPRESSION_APPLY);
        unary->function = negates ? CELL_NEGATE : CELL_NOT;
        parser->token++;
        add_operand(parser, unary, parse_level(parser, negates ? LEVEL_SIGN : LEVEL_NOT));
        return unary;
    }
    Expression *expression = parse_primary(parser);
    while (sees_index(parser)) {
        expression = parse_index(parser, expression);
    }
    return expression;
}

static const Operator *next_operator(const Parser *parser, Level lowest) {
    for (int i = 0; parser->token->kind == TOKEN_SYMBOL && i < COUNT_OF(operators); i++) {
        if (operators[i].level >= lowest && parser_sees(parser, operators[i].symbol)) {
            return &operators[i];
        }
    }
    return NULL;
}

static Expression *spanning(const Parser *parser, Expression *expression, const Token *first) {
    expression->begin = first->offset;
    expression->end = parser->token[-1].offset + parser->token[-1].length;
    return expression;
}

// expression = unary {OPERATOR unary}, grouped by the table; only ^ groups from the right
static Expression *parse_level(Parser *parser, Level lowest) {
    parser_check_nesting(parser, ++parser->nesting);
    const Token *first = parser->token;
    Expression *left = spanning(parser, parse_unary(parser), first);
    for (const Operator *found; (found = next_operator(parser, lowest));) {
        Expression *binary = begin(parser, found->kind);
        binary->function = found->function;
        parser->token++;
        add_operand(parser, binary, left);
        Level right = found->level == LEVEL_POWER ? LEVEL_POWER : found->level + 1;
        add_operand(parser, binary, parse_level(parser, right));
        left = spanning(parser, binary, first);
    }
    parser->nesting--;
    return left;
}

Expression *parse_expression(Parser *parser) {
    return parse_level(parser, LEVEL_OR);
}
