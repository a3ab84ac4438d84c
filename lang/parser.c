// Moving over tokens, and saying what was expected.
#include "lang/parser.h"

#include "lib/base/stack.h"

#include <inttypes.h>
#include <string.h>

static Site next_site(const Parser *parser) {
    return (Site){.source = parser->source, .offset = parser->token->offset};
}

bool token_is(const Parser *parser, const Token *token, const char *spelling) {
    const char *text = parser->source->text + token->offset;
    return *text == *spelling && strncmp(text, spelling, token->length) == 0 &&
           !spelling[token->length];
}

bool token_assigns(const Parser *parser, const Token *token) {
    return token_is(parser, token, "=") || token_is(parser, token, "<-");
}

bool parser_sees(const Parser *parser, const char *spelling) {
    return token_is(parser, parser->token, spelling);
}

bool parser_accept(Parser *parser, const char *spelling) {
    bool seen = parser_sees(parser, spelling);
    parser->token += seen;
    return seen;
}

void parser_fail(const Parser *parser, const char *expected) {
    enum { SHOWN_BYTES = 40 };
    Failure *failure = parser->arena->failure;
    Token token = *parser->token;
    if (token.kind == TOKEN_END) {
        failure->wants_more_text = true;
        FAIL_AT(failure, next_site(parser), "syntax error: expected %s, but the script ends",
                expected);
    }
    FAIL_AT(failure, next_site(parser), "syntax error: expected %s, but found '%.*s'%s", expected,
            token.length < SHOWN_BYTES ? (int)token.length : SHOWN_BYTES,
            parser->source->text + token.offset,
            parser_sees(parser, "<-") ? "; to compare with a negative number, write '< -'" : "");
}

void parser_expect(Parser *parser, const char *spelling) {
    if (!parser_accept(parser, spelling)) {
        parser_fail(parser, arena_format(parser->arena, "'%s'", spelling));
    }
}

const char *parser_name(Parser *parser, const char *what) {
    if (parser->token->kind != TOKEN_NAME) {
        parser_fail(parser, what);
    }
    Token token = *parser->token++;
    return arena_copy(parser->arena, parser->source->text + token.offset, token.length);
}

void parser_skip_semicolons(Parser *parser) {
    while (parser_accept(parser, ";")) {
    }
}

// Every later pass recurses as deep as the parser, and none takes half this for a level.
enum { SHALLOW_NESTING = 32, STACK_BYTES_PER_LEVEL = 2048 };

void parser_check_nesting(const Parser *parser, int nesting) {
    if (nesting > MAX_NESTING) {
        FAIL_AT(parser->arena->failure, next_site(parser),
                "syntax error: this is nested more than %d levels deep", MAX_NESTING);
    }
    if (nesting > SHALLOW_NESTING && stack_room().left < (int64_t)nesting * STACK_BYTES_PER_LEVEL) {
        FAIL_AT(parser->arena->failure, next_site(parser),
                "this is nested too deeply for a stack of %" PRId64 " kB",
                stack_room().size / 1000);
    }
}
