// A user's text, made fit to show.
#ifndef GRAM_PLOT_LABEL_H
#define GRAM_PLOT_LABEL_H

enum { MAX_LABEL_LETTERS = 120 };

// Valid UTF-8 on one line, with nothing that a terminal would obey or XML would refuse.
typedef struct Label {
    char chars[4 * MAX_LABEL_LETTERS + 1];
    int letters;
} Label;

// A text that needs more than `room` letters is cut, and ends in an ellipsis.
Label label_of(const char *text, int room);

#endif
