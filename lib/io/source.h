// The bytes of a file, or of each file in a folder of parts. gzip is undone.
#ifndef GRAM_IO_SOURCE_H
#define GRAM_IO_SOURCE_H

#include "lib/base/error.h"
#include "lib/base/span.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <limits.h>

typedef struct Part {
    char *path;
    Span bytes;
    Span unread;    // what is left once a reader has taken the header
    bool is_mapped; // otherwise the bytes are a buffer
} Part;

typedef struct Source {
    Part *parts; // at least one
    int part_count;
} Source;

// Close the source even after a failure.
Status source_open(Source *source, const char *path, Error *error);
void source_close(Source *source);

// Says that these bytes will not be needed for a while, so that a large file is never resident.
void part_evict(const Part *part, Span bytes);

// The entries of a folder in name order, less those that start with a dot or an underscore.
typedef struct Folder {
    struct dirent **entries;
    int count;
} Folder;

bool is_folder(const char *path);
Status folder_open(Folder *folder, const char *path, Error *error);
void folder_close(Folder *folder);

#define NUL_COMPLAINT "a NUL byte marks this as UTF-16 or binary data, not plain text"

// Refuses what is not UTF-8. It reads every byte, so it is for formats that keep text.
Status source_require_text(const Source *source, Error *error);

// Puts the file and the line of `position` before the message, and returns STATUS_FAILED.
Status part_blame(const Part *part, const char *position, char newline, Error *error);

// Finds a file that another file names. False if it is absent or, links followed, outside `folder`.
bool resolve_within(const char *folder, const char *relative, char path[PATH_MAX]);

// Refuses a folder that holds, at any depth, a device or a link to anything but its own files.
Status folder_require_confined(const char *path, Error *error);

#endif
