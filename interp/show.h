// Values as a prompt shows them: briefly, however large they are.
#ifndef GRAM_INTERP_SHOW_H
#define GRAM_INTERP_SHOW_H

#include "interp/value.h"

// In whole lines of at most `width` characters, or 80 if that is 0. The value is on the host.
void show_value(Text *text, Value value, int width);

// On part of one line. It reads no cells.
void show_summary(Text *text, Value value);

size_t matrix_bytes(const Matrix *matrix); // of its values and pattern

// Three digits and a unit: "1.25 MB".
void show_size(Text *text, size_t bytes);

#endif
