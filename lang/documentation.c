#include "lang/documentation.h"

#include <string.h>

#define BLANKS " \t\r\n\f"

static const char *skip_string(const char *quote) {
    const char *c = quote + 1;
    while (*c != *quote) {
        c += *c == '\\' ? 2 : 1;
    }
    return c + 1;
}

// The text has been lexed, so every comment and string in it ends.
static const char *skip_blanks_and_comments(const char *c) {
    for (c += strspn(c, BLANKS); *c == '#' || strncmp(c, "/*", 2) == 0; c += strspn(c, BLANKS)) {
        c = *c == '#' ? c + strcspn(c, "\r\n") : strstr(c + 2, "*/") + 2;
    }
    return c;
}

void add_function_signature(Text *text, const Function *function) {
    const char *source = function->module->source.text;
    const char *end = source + function->body_offset;
    const char *c = source + function->offset;
    while (*c != '(') {
        c = skip_blanks_and_comments(c + 1);
    }
    text_add(text, function->name);
    while (c < end) {
        const char *stop = *c == '"' || *c == '\'' ? skip_string(c) : c + 1;
        text_add_bytes(text, c, (size_t)(stop - c));
        const char *next = skip_blanks_and_comments(stop);
        if (next > stop && next < end && *c != '(' && *next != ')') {
            text_add(text, " ");
        }
        c = next;
    }
}

static const char *line_start(const char *source, const char *place) {
    while (place > source && place[-1] != '\n') {
        place--;
    }
    return place;
}

static const char *next_line(const char *line) {
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static const char *comment_start(const Function *function) {
    const char *source = function->module->source.text;
    const char *start = line_start(source, source + function->offset);
    while (start > source && *line_start(source, start - 1) == '#') {
        start = line_start(source, start - 1);
    }
    return start;
}

static void add_comment(Text *text, const char *line) {
    for (; *line == '#'; line = next_line(line)) {
        const char *words = line + (line[1] == ' ' ? 2 : 1);
        text_add_bytes(text, words, strcspn(words, "\r\n"));
        text_add(text, "\n");
    }
}

void add_function_comment(Text *text, const Function *function) {
    add_comment(text, comment_start(function));
}

void add_module_comment(Text *text, const Module *module) {
    const char *source = module->source.text;
    if (module->functions.count == 0 || comment_start(module->functions.items[0]) != source) {
        add_comment(text, source);
    }
}
