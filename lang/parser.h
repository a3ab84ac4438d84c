// What the two halves of the parser share.
#ifndef GRAM_LANG_PARSER_H
#define GRAM_LANG_PARSER_H

#include "lang/lexer.h"
#include "lang/syntax.h"

// Every later pass recurses over the tree, so this bounds their use of the stack too.
enum { MAX_NESTING = 1000 };

typedef struct Parser {
    Arena *arena;
    const Source *source;
    const Token *token; // the next one
    int nesting;
    bool saw_loop;
} Parser;

bool token_is(const Parser *parser, const Token *token, const char *spelling);
bool token_assigns(const Parser *parser, const Token *token); // = or <-
bool parser_sees(const Parser *parser, const char *spelling);
bool parser_accept(Parser *parser, const char *spelling);
void parser_expect(Parser *parser, const char *spelling);
const char *parser_name(Parser *parser, const char *what);
void parser_skip_semicolons(Parser *parser);
void parser_check_nesting(const Parser *parser, int nesting);
_Noreturn void parser_fail(const Parser *parser, const char *expected);

Expression *parse_expression(Parser *parser);
Expression *parse_call(Parser *parser);
Expression *parse_target(Parser *parser);
// The token after [...], or `token` itself if that is no bracket.
const Token *after_brackets(const Parser *parser, const Token *token);
bool parser_sees_call(const Parser *parser);

#endif
