// A bar with the time left, on standard error if that is a terminal.
#ifndef GRAM_PLOT_PROGRESS_H
#define GRAM_PLOT_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

// It starts zeroed.
typedef struct Progress {
    void (*show)(void *context, const char *line); // if set, takes the terminal's place
    void *context;
    bool is_checked, has_terminal, is_shown;
    double first, done, total;    // the steps done when the clock started, and by now
    int64_t started_at, drawn_at; // nanoseconds
} Progress;

// The bar goes once all is done. Going back, or another total, starts the clock afresh.
void progress_report(Progress *progress, double done, double total, const char *text);

// Frees the line for other output, until the next report.
void progress_clear(Progress *progress);

#endif
