#include "lang/lexer.h"

#include "lib/base/integers.h"
#include "lib/base/number.h"
#include "lib/base/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

// Longer symbols come first, so that they win.
static const char *const symbols[] = {
    "%*%", "%/%", "%%", "<-", "<=", ">=", "==", "!=", "+=", "&&", "||", "::", "+", "-", "*", "/",
    "^",   "<",   ">",  "=",  "!",  "&",  "|",  "(",  ")",  "[",  "]",  "{",  "}", ",", ";", ":"};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static Site site_at(const Source *source, const char *place) {
    return (Site){.source = source, .offset = (uint32_t)(place - source->text)};
}

static const char *skip_blanks(Failure *failure, const Source *source, const char *c) {
    for (;;) {
        c += strspn(c, " \t\r\n\f");
        if (*c == '#') {
            c += strcspn(c, "\r\n");
        } else if (c[0] == '.' && c > source->text && c[-1] == ')' && !is_digit(c[1])) {
            c++; // SystemDS overlooks a full stop after a call, and its own library has one
        } else if (c[0] == '/' && c[1] == '*') {
            const char *end = strstr(c + 2, "*/");
            if (!end) {
                failure->wants_more_text = true;
                FAIL_AT(failure, site_at(source, c), "syntax error: this comment never ends");
            }
            c = end + 2;
        } else {
            return c;
        }
    }
}

bool is_name_character(char c) {
    return is_letter(c) || is_digit(c) || c == '_' || c == '.';
}

static const char *skip_name(const char *c) {
    while (is_name_character(*c) && (*c != '.' || is_letter(c[1]))) {
        c++;
    }
    return c;
}

bool is_name(const char *text) {
    return (is_letter(*text) || *text == '_') && !*skip_name(text);
}

static const char *skip_number(const char *c) {
    c += strspn(c, DIGITS);
    if (*c == '.') {
        c += 1 + strspn(c + 1, DIGITS);
    }
    if (*c == 'e' || *c == 'E') {
        const char *exponent = c + 1 + (c[1] == '+' || c[1] == '-');
        c = is_digit(*exponent) ? exponent + strspn(exponent, DIGITS) : c;
    }
    return c;
}

// What the character after a backslash stands for, or 0.
static char unescape(char c) {
    static const char letters[] = "btnfr\"'\\";
    const char *found = c ? strchr(letters, c) : NULL;
    return found ? "\b\t\n\f\r\"'\\"[found - letters] : '\0';
}

static const char *skip_string(Failure *failure, const Source *source, const char *quote) {
    const char *c = quote + 1;
    for (; *c != *quote; c++) {
        if (!*c) {
            failure->wants_more_text = true;
            FAIL_AT(failure, site_at(source, quote), "syntax error: this string never ends");
        }
        if (*c == '\\' && !unescape(*++c)) {
            FAIL_AT(failure, site_at(source, c - 1),
                    "syntax error: unknown escape; write \\\\ for a backslash");
        }
    }
    return c + 1;
}

static size_t symbol_length(const char *c) {
    for (int i = 0; i < COUNT_OF(symbols); i++) {
        if (*c == symbols[i][0] && strncmp(c, symbols[i], strlen(symbols[i])) == 0) {
            return strlen(symbols[i]);
        }
    }
    return 0;
}

size_t word_length(const char *text) {
    const char *end = is_digit(*text) ? skip_number(text) : skip_name(text + (*text == '$'));
    end = end > text && strncmp(end, "::", 2) == 0 ? skip_name(end + 2) : end;
    return end > text ? (size_t)(end - text) : symbol_length(text);
}

static const char *skip_symbol(Failure *failure, const Source *source, const char *c) {
    size_t length = symbol_length(c);
    if (length > 0) {
        return c + length;
    }
    if (*c < ' ' || *c > '~') {
        FAIL_AT(
            failure, site_at(source, c),
            "syntax error: unexpected byte 0x%02x; quotes, dashes and spaces must be plain ASCII",
            (unsigned char)*c);
    }
    FAIL_AT(failure, site_at(source, c), "syntax error: unexpected character '%c'", *c);
}

static Token next_token(Failure *failure, const Source *source, const char *c) {
    TokenKind kind = TOKEN_SYMBOL;
    const char *end = NULL;
    if (is_letter(*c) || *c == '_' || (*c == '$' && skip_name(c + 1) > c + 1)) {
        kind = *c == '$' ? TOKEN_ARGUMENT : TOKEN_NAME;
        end = skip_name(c + 1);
    } else if (is_digit(*c) || (*c == '.' && is_digit(c[1]))) {
        kind = TOKEN_NUMBER;
        end = skip_number(c);
        if (is_letter(*end)) {
            FAIL_AT(failure, site_at(source, end), "syntax error: a letter follows a number");
        }
    } else if (*c == '"' || *c == '\'') {
        kind = TOKEN_STRING;
        end = skip_string(failure, source, c);
        if (utf8_find_stray((Span){c, end})) {
            FAIL_AT(failure, site_at(source, c),
                    "this string is in Latin-1 or another encoding; save the script as UTF-8");
        }
    } else {
        end = skip_symbol(failure, source, c);
    }
    return (Token){kind, (uint32_t)(c - source->text), (uint32_t)(end - c)};
}

const Token *lex(Arena *arena, const Source *source) {
    ARRAY(Token) tokens = {0};
    uint32_t end = 0;
    for (;;) {
        const char *c = skip_blanks(arena->failure, source, source->text + end);
        if (!*c) {
            // Placed after the last token, where a message can show something.
            PUSH(arena, tokens, (Token){TOKEN_END, end, 0});
            return tokens.items;
        }
        Token token = next_token(arena->failure, source, c);
        PUSH(arena, tokens, token);
        end = token.offset + token.length;
    }
}

static bool parse_int(const char *begin, const char *end, Scalar *number) {
    char *stop = NULL;
    errno = 0;
    *number = (Scalar){TYPE_INT, .integer = strtoll(begin, &stop, 10)};
    return stop == end && errno == 0;
}

Scalar token_number(Arena *arena, const Source *source, Token token) {
    const char *begin = source->text + token.offset;
    Scalar number = {.type = TYPE_DOUBLE};
    if (strspn(begin, DIGITS) < token.length) {
        number_parse(begin, begin + token.length, &number.real);
    } else if (!parse_int(begin, begin + token.length, &number)) {
        FAIL_AT(arena->failure, site_at(source, begin),
                "syntax error: this int does not fit in 64 bits; add .0 for a double");
    }
    return number;
}

// An unknown escape stays as it is.
static const char *expand_escapes(Arena *arena, const char *chars, size_t length) {
    char *string = arena_allocate(arena, length + 1, 1);
    char *out = string;
    for (size_t i = 0; i < length; i++) {
        bool is_escape = chars[i] == '\\' && i + 1 < length && unescape(chars[i + 1]);
        *out++ = (char)(is_escape ? unescape(chars[++i]) : chars[i]);
    }
    return string;
}

const char *token_string(Arena *arena, const Source *source, Token token) {
    return expand_escapes(arena, source->text + token.offset + 1, token.length - 2);
}

Scalar argument_constant(Arena *arena, const char *value) {
    if (strcmp(value, "TRUE") == 0 || strcmp(value, "FALSE") == 0) {
        return (Scalar){TYPE_BOOLEAN, .integer = *value == 'T'};
    }
    size_t length = strlen(value);
    const char *magnitude = value + (*value == '+' || *value == '-');
    bool is_numeric = is_digit(*magnitude) || (*magnitude == '.' && is_digit(magnitude[1]));
    Scalar number = {0};
    if (is_numeric && parse_int(value, value + length, &number)) {
        return number;
    }
    if (is_numeric || strcmp(magnitude, "NaN") == 0 || strcmp(magnitude, "Infinity") == 0) {
        number.type = TYPE_DOUBLE;
        const char *rest = number_parse(value, value + length, &number.real);
        if (!*rest || (!rest[1] && strchr("dDfF", *rest))) { // Java's suffixes
            return number;
        }
    }
    size_t quotes = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    return (Scalar){TYPE_STRING,
                    .string = expand_escapes(arena, value + quotes, length - 2 * quotes)};
}
