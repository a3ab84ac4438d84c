#include "lang/source.h"

#include "lang/lexer.h"

#include <string.h>

// A longer line is shown only around the place in question.
enum { CONTEXT_BYTES = 100 };

static const char *line_start(Site site) {
    const char *newline = memrchr(site.source->text, '\n', site.offset);
    return newline ? newline + 1 : site.source->text;
}

int site_line(Site site) {
    int line = 1;
    for (uint32_t i = 0; i < site.offset; i++) {
        line += site.source->text[i] == '\n';
    }
    return line;
}

Span site_line_text(Site site) {
    const char *place = site.source->text + site.offset;
    return (Span){line_start(site), place + strcspn(place, "\r\n")};
}

static void add_position(Text *report, Site site) {
    int column = 1;
    for (const char *c = line_start(site); c < site.source->text + site.offset; c++) {
        column += starts_character(*c);
    }
    text_format(report, "%s:%d:%d", site.source->path, site_line(site), column);
}

static void add_source_line(Text *report, Site site) {
    const char *place = site.source->text + site.offset;
    Span line = site_line_text(site);
    const char *begin = line.begin;
    const char *end = line.end;
    begin = place - begin > CONTEXT_BYTES ? place - CONTEXT_BYTES : begin;
    end = end - place > CONTEXT_BYTES ? place + CONTEXT_BYTES : end;
    while (begin < place && !starts_character(*begin)) {
        begin++;
    }
    while (end > place && !starts_character(*end)) {
        end--;
    }
    text_format(report, "%5d | %.*s\n      | ", site_line(site), (int)(end - begin), begin);
    for (const char *c = begin; c < place; c++) {
        text_repeat(report, *c == '\t' ? '\t' : ' ', starts_character(*c));
    }
    text_repeat(report, '^', (size_t)max_int(min_int((int64_t)word_length(place), end - place), 1));
    text_add(report, "\n");
}

static void add_context(Text *report, Site site, const char *notes) {
    add_source_line(report, site);
    for (Span rest = span_of(notes); span_length(rest) > 0;) {
        Span note = span_take_until(&rest, '\n');
        text_format(report, "      = %.*s\n", (int)span_length(note), note.begin);
    }
    if (site.inlined) {
        report_call(report, site.inlined->function, site.inlined->call);
    }
}

void report_noted_error(Text *report, Site site, const char *message, const char *notes) {
    if (!site_has_place(site)) {
        text_format(report, "gram: error: %s\n", message);
        return;
    }
    add_position(report, site);
    text_format(report, ": error: %s\n", message);
    add_context(report, site, notes);
}

void report_error(Text *report, Site site, const char *message) {
    report_noted_error(report, site, message, "");
}

void report_place(Text *report, Site site, const char *what) {
    if (site_has_place(site)) {
        add_position(report, site);
        text_format(report, ": %s\n", what);
        add_context(report, site, "");
    }
}

void report_call(Text *report, const char *function, Site call) {
    if (site_has_place(call)) {
        text_format(report, "  in %s, called at ", function);
        add_position(report, call);
        text_add(report, "\n");
        add_context(report, call, "");
    }
}
