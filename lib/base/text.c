#include "lib/base/text.h"

#include "lib/base/memory.h"
#include "lib/base/number.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// Lengthens the text and returns its new, unwritten end.
static char *extend(Text *text, size_t extra) {
    text->failed |= extra > SIZE_MAX / 4; // lest the sums below wrap around
    if (!text->failed && text->length + extra >= text->capacity) {
        size_t capacity = 2 * text->capacity + extra + 64;
        char *chars = memory_resize(text->chars, capacity, 1);
        text->failed = !chars;
        if (chars) {
            text->chars = chars;
            text->capacity = capacity;
        }
    }
    if (text->failed) {
        return NULL;
    }
    text->length += extra;
    text->chars[text->length] = '\0';
    return text->chars + text->length - extra;
}

void text_add_bytes(Text *text, const char *bytes, size_t length) {
    char *end = extend(text, length);
    if (end && length > 0) {
        memcpy(end, bytes, length);
    }
}

void text_add(Text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_repeat(Text *text, char character, size_t count) {
    char *end = extend(text, count);
    if (end) {
        memset(end, character, count);
    }
}

void text_format(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *end = length < 0 ? NULL : extend(text, (size_t)length);
    if (end) {
        va_start(arguments, format);
        vsnprintf(end, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
}

void text_add_double(Text *text, double value) {
    char spelling[NUMBER_CHARS];
    text_add_bytes(text, spelling, number_spell(value, spelling));
}

const char *text_string(const Text *text) {
    return text->length > 0 ? text->chars : "";
}

void text_clear(Text *text) {
    text->length = 0;
    text->failed = false;
}

void text_free(Text *text) {
    memory_free(text->chars);
    *text = (Text){0};
}
