// The read-eval-print loop.
#ifndef GRAM_CLI_REPL_H
#define GRAM_CLI_REPL_H

#include "interp/cli/console.h"

typedef enum Leaving { STAYS, GOES_ON, QUITS } Leaving;

// It starts zeroed, but for `gram`.
typedef struct Repl {
    Gram *gram;
    Console console;
    char *input; // the lines that have been read of the input at hand, or NULL
    int input_count;
    int pauses; // how many breakpoints it is inside
    Leaving leaving;
    bool has_failed;
} Repl;

// Runs the script or text, if there is one, and then the loop. It succeeds unless piped input
// fails.
bool repl_run(Repl *repl, const char *path, const char *text);

// GramOptions.breakpoint, for a context that is a Repl.
bool repl_pause(void *context, Gram *gram, const char *place);

#endif
