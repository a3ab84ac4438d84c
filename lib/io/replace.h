// Puts finished files and folders in place, so that a failure or a kill loses nothing.
#ifndef GRAM_IO_REPLACE_H
#define GRAM_IO_REPLACE_H

#include "lib/base/error.h"
#include "lib/base/text.h"

Status fail_to_write(const char *path, Error *error); // with the reason in errno

// Names a hidden file beside `path`: a rename cannot cross file systems.
Status name_temporary(Text *name, const char *path, const char *role, Error *error);

// Refuses a folder that holds anything but an earlier result: its parts, or a list's entries.
Status check_replaceable(const char *path, Error *error);

// Removes a file, a link, or a folder that is a sink's own or has passed check_replaceable.
void remove_result(const char *path);

// Two names that trade what they stand for. Either may stand for nothing.
typedef struct Trade {
    const char *temporary, *path;
} Trade;

// Makes the trades in order, or undoes those that were made.
Status trade_all(const Trade *trades, int count, Error *error);

#endif
