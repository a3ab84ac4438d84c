// Text to tokens, and tokens to the constants that they spell.
#ifndef GRAM_LANG_LEXER_H
#define GRAM_LANG_LEXER_H

#include "lang/arena.h"
#include "lang/scalar.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_NAME, // keywords too: DML reserves few words, so the parser decides
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_ARGUMENT, // $name
    TOKEN_SYMBOL,
} TokenKind;

typedef struct Token {
    TokenKind kind;
    uint32_t offset, length;
} Token;

// The last token is TOKEN_END.
const Token *lex(Arena *arena, const Source *source);

bool is_name_character(char c);
bool is_name(const char *text); // whether all of it is one
// Of the name, with any alias, or the number or symbol that starts the text; otherwise 0.
size_t word_length(const char *text);

Scalar token_number(Arena *arena, const Source *source, Token token);
const char *token_string(Arena *arena, const Source *source, Token token);

// The constant that a command-line value stands for: the first of boolean, int, double and string
// that fits.
Scalar argument_constant(Arena *arena, const char *value);

#endif
