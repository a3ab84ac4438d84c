// The tree that the parser builds. Offsets are into the module's source.
#ifndef GRAM_LANG_SYNTAX_H
#define GRAM_LANG_SYNTAX_H

#include "lang/arena.h"
#include "lang/scalar.h"

typedef enum ExpressionKind {
    EXPRESSION_CONSTANT,
    EXPRESSION_VARIABLE,
    EXPRESSION_ARGUMENT, // $name
    EXPRESSION_APPLY,    // an operator that is a cell function
    EXPRESSION_PRODUCT,
    EXPRESSION_AND_THEN,
    EXPRESSION_OR_ELSE,
    EXPRESSION_INDEX,
    EXPRESSION_CALL,
    EXPRESSION_VECTOR, // [a, b]
} ExpressionKind;

// The operands of an index. An omitted subscript is NULL, and so is the last of a single one.
enum { INDEXED, FIRST_ROW, LAST_ROW, FIRST_COLUMN, LAST_COLUMN, INDEX_OPERANDS };

typedef struct Expression {
    ExpressionKind kind;
    uint32_t offset;
    uint32_t begin, end; // of its text, if it is an operand or an argument
    int depth;
    CellFunction function;
    Scalar constant;
    const char *name;
    const char *alias; // alias::name(...)
    const char *label; // label=..., if this is an argument of a call
    uint32_t label_offset;
    ARRAY(struct Expression *) operands;
} Expression;

// `X` of `X[i, j]`; any other expression stands for itself.
static inline const Expression *without_subscripts(const Expression *expression) {
    return expression->kind == EXPRESSION_INDEX ? expression->operands.items[INDEXED] : expression;
}

typedef enum StatementKind {
    STATEMENT_ASSIGN, // a bare call assigns to no targets
    STATEMENT_IF,
    STATEMENT_WHILE,
    STATEMENT_FOR,
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
} StatementKind;

typedef ARRAY(struct Statement *) Statements;

typedef struct Statement {
    StatementKind kind;
    uint32_t offset;
    ARRAY(Expression *) targets; // variables or indexed variables; a for loop has one
    Expression *value;           // or the condition
    bool accumulates;            // +=
    Expression *from, *to, *step;
    bool is_parallel, is_checked; // parfor, and its check option
    Statements body, otherwise;
} Statement;

typedef struct Parameter {
    const char *name;
    uint32_t offset;
    Type type;
    Expression *fallback;             // the default, or NULL
    struct Function *fallback_getter; // computes the default for eval; made on first need
} Parameter;

typedef ARRAY(Parameter) Parameters;

int find_parameter(Parameters parameters, const char *name); // -1 if none has it, or it is NULL

typedef struct Function {
    const char *name;
    uint32_t offset;
    const struct Module *module;
    Parameters parameters, results;
    Statements body;
    uint32_t body_offset; // of the opening brace
    int token_count;
    bool has_loop;
    bool is_top_level; // statements outside any function
    bool is_queued;
    const struct Code *code; // once compiled
} Function;

typedef struct Import {
    const char *path, *alias;
    uint32_t offset;
} Import;

// One file.
typedef struct Module {
    Source source; // comes first, so that a site leads to its module
    Function main; // its top-level statements
    ARRAY(Function *) functions;
    Map functions_by_name;
    ARRAY(Import) imports;
    Map modules_by_alias;
    bool has_bare_expressions; // as at a prompt; they are assignments to no targets
} Module;

static inline Site module_site(const Module *module, uint32_t offset) {
    return (Site){.source = &module->source, .offset = offset};
}

static inline const Module *site_module(Site site) {
    return (const Module *)site.source;
}

// Fills in a module whose source is set. The tree goes in `arena`, the tokens in `scratch`.
void parse_module(Module *module, Arena *arena, Arena *scratch);

// A bare parameter list, which is how builtins state their signatures.
Parameters parse_signature(const char *text, Arena *arena, Arena *scratch);

#endif
