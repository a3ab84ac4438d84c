// Script text, places in it, and how a message shows them.
#ifndef GRAM_LANG_SOURCE_H
#define GRAM_LANG_SOURCE_H

#include "lib/base/span.h"

#include <stdint.h>

typedef struct Source {
    const char *path;
    const char *text; // terminated
} Source;

typedef struct Site {
    const Source *source;              // NULL where a failure has no place in a script
    const struct InlinedCall *inlined; // keeps the call stack that inlining would lose
    uint32_t offset;
} Site;

typedef struct InlinedCall {
    const char *function;
    Site call;
} InlinedCall;

// A call that the host program makes is compiled from no text.
static inline bool site_has_place(Site site) {
    return site.source && *site.source->text;
}

int site_line(Site site);
Span site_line_text(Site site);

// "file:line:column: error: message", the source line, and the inlined calls that led there.
void report_error(Text *report, Site site, const char *message);
// The same with `notes`, whole lines that go under the source line.
void report_noted_error(Text *report, Site site, const char *message, const char *notes);
// The same with `what` in the place of "error: message".
void report_place(Text *report, Site site, const char *what);

// One more level of the call stack.
void report_call(Text *report, const char *function, Site call);

#endif
