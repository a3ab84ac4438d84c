// The line editor. It is a module, because loading readline would slow the start of every script.
#ifndef GRAM_CLI_EDITOR_H
#define GRAM_CLI_EDITOR_H

#include <signal.h>
#include <stddef.h>

typedef struct EditorClient {
    // What could replace bytes *start to `cursor` - 1 of the line, followed by NULL.
    const char *const *(*complete)(void *context, const char *line, size_t cursor, size_t *start);
    void *context;
    volatile sig_atomic_t *interrupts; // the client's handler for SIGINT counts them here
} EditorClient;

typedef struct Editor {
    void (*open)(EditorClient client);
    // Starts with `indent` spaces. Gives text to free, of several lines if it was pasted; or NULL
    // at the end of the input or after an interrupt. In the prompt, \1 and \2 enclose escapes.
    char *(*read)(const char *prompt, int indent);
    void (*remember)(const char *entry);
} Editor;

enum { INDENT_STEP = 2 };

#endif
