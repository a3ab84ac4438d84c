// The lines of a source, counted and then read in parallel. Messages name the file and the line.
#ifndef GRAM_IO_LINES_H
#define GRAM_IO_LINES_H

#include "lib/io/rows.h"
#include "lib/io/source.h"

typedef struct Lines {
    Source *source;
    char newline; // a CR before LF stays in the line, as a blank
    // Lines of blanks are left out, unless `keeps_blank` or they hold `solid`.
    char solid;
    bool keeps_blank;
    char comment;         // unless it is 0, lines that start with it are left out
    int64_t first, count; // the first is 0, except in a slice
    RowFilter *filter;    // if set, its readers share out the counting
    struct Chunk *chunks;
    int64_t chunk_count;
} Lines;

// Takes line `index`, counted from 0 among those that are not left out.
typedef Status LineReader(void *context, Span line, int64_t index, Error *error);

// Checks that the source is text and drops byte order marks.
Status lines_start(Lines *lines, Source *source, Error *error);
void lines_free(Lines *lines);

// The first part with a line in it, which is where a header is; or else the last part.
Part *lines_first_part(const Lines *lines);

// Takes the next line that is not left out from `rest`; false if there is none.
bool lines_take(const Lines *lines, Span *rest, Span *line);

// Sets `count`, from what is unread in each part. It may be called again.
Status lines_count(Lines *lines, Error *error);

// Keeps blank lines from now on, but those that end a part only if `even_last`.
void lines_keep_blank(Lines *lines, bool even_last);

// Some of the counted lines, few enough to hold in memory: slice `index`, from 0. It is borrowed.
// Returns false if there are fewer slices.
bool lines_slice(const Lines *lines, int64_t index, Lines *slice);

// This reader's share of the lines, for a survey. The result is borrowed.
Lines lines_share(const Lines *lines);

// Counted lines `first` to `end` - 1, and perhaps some on either side. The result is borrowed.
Lines lines_around(const Lines *lines, int64_t first, int64_t end);

// Roughly how many fields of the counted lines are not zero or empty.
int64_t lines_estimate_nonzeros(const Lines *lines, char separator);

// Reads the counted lines in any order. If some fail, the message is that of the first.
Status lines_read(const Lines *lines, LineReader *reader, void *context, Error *error);

// Puts the file and the line of `position` before the message, and returns STATUS_FAILED.
Status lines_blame(const Lines *lines, const Part *part, const char *position, Error *error);

// Takes what lies between blanks.
Span take_word(Span *rest);

#endif
