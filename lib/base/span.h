// A run of borrowed characters.
#ifndef GRAM_BASE_SPAN_H
#define GRAM_BASE_SPAN_H

#include "lib/base/integers.h"

#include "lib/base/text.h"

#include <stdbool.h>
#include <string.h>

typedef struct Span {
    const char *begin, *end;
} Span;

// For "%.*s" in a message.
#define SPAN_EXCERPT(span) (int)min_int(span_length(span), 40), (span).begin

static inline Span span_of(const char *string) {
    return (Span){string, string + strlen(string)};
}

static inline int64_t span_length(Span span) {
    return span.end - span.begin;
}

static inline bool span_starts_with(Span span, const char *prefix) {
    size_t length = strlen(prefix);
    return (size_t)span_length(span) >= length && memcmp(span.begin, prefix, length) == 0;
}

static inline bool span_equals(Span span, const char *string) {
    return (size_t)span_length(span) == strlen(string) && span_starts_with(span, string);
}

// In either letter case.
static inline bool span_is_word(Span span, const char *word) {
    size_t length = strlen(word);
    return (size_t)span_length(span) == length && strncasecmp(span.begin, word, length) == 0;
}

static inline const char *span_find(Span span, char character) {
    return memchr(span.begin, character, span_length(span));
}

static inline bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

static inline Span span_trimmed(Span span) {
    while (span.begin < span.end && is_blank(span.begin[0])) {
        span.begin++;
    }
    while (span.begin < span.end && is_blank(span.end[-1])) {
        span.end--;
    }
    return span;
}

// At most `bytes` from the start, in whole characters.
static inline Span span_cut(Span span, int64_t bytes) {
    const char *end = span.begin + min_int(span_length(span), bytes);
    while (end < span.end && end > span.begin && !starts_character(*end)) {
        end--;
    }
    return (Span){span.begin, end};
}

// Removes what comes before the next `mark`, and the mark, from `rest`.
static inline Span span_take_until(Span *rest, char mark) {
    const char *found = span_find(*rest, mark);
    Span taken = {rest->begin, found ? found : rest->end};
    rest->begin = found ? found + 1 : rest->end;
    return taken;
}

static inline Span span_without_bom(Span text) {
    return span_starts_with(text, "\xEF\xBB\xBF") ? (Span){text.begin + 3, text.end} : text;
}

static inline Span text_span(const Text *text) {
    return (Span){text_string(text), text_string(text) + text->length};
}

#endif
