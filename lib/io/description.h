// What is known about a file, from the arguments of read or write and from its .mtd.
#ifndef GRAM_IO_DESCRIPTION_H
#define GRAM_IO_DESCRIPTION_H

#include "lib/io/file.h"

#include <limits.h>

typedef enum KeyUse {
    IN_READ = 1,
    IN_WRITE = 2,
    INERT = 4, // says nothing of the contents, so it may have any value
    // A key with none of these belongs to every format.
    FOR_CSV = 8,
    FOR_LIBSVM = 16,
    FOR_BINARY = 32,
} KeyUse;

// X(ID, name, type, uses). A .mtd may hold any of them.
#define FILE_KEYS(X)                                                                  \
    X(DATA_TYPE, "data_type", OPTION_STRING, IN_READ)                                 \
    X(VALUE_TYPE, "value_type", OPTION_STRING, IN_READ)                               \
    X(FORMAT, "format", OPTION_STRING, IN_READ | IN_WRITE)                            \
    X(ROWS, "rows", OPTION_NUMBER, IN_READ)                                           \
    X(COLS, "cols", OPTION_NUMBER, IN_READ)                                           \
    X(NNZ, "nnz", OPTION_NUMBER, IN_READ | INERT)                                     \
    X(ROWS_IN_BLOCK, "rows_in_block", OPTION_NUMBER, IN_READ | IN_WRITE | FOR_BINARY) \
    X(COLS_IN_BLOCK, "cols_in_block", OPTION_NUMBER, IN_READ | IN_WRITE | FOR_BINARY) \
    X(HEADER, "header", OPTION_BOOLEAN, IN_READ | IN_WRITE | FOR_CSV)                 \
    X(SEP, "sep", OPTION_STRING, IN_READ | IN_WRITE | FOR_CSV | FOR_LIBSVM)           \
    X(FILL, "fill", OPTION_BOOLEAN, IN_READ | FOR_CSV)                                \
    X(DEFAULT, "default", OPTION_NUMBER, IN_READ | FOR_CSV)                           \
    X(NA_STRINGS, "naStrings", OPTION_STRINGS, IN_READ | FOR_CSV)                     \
    X(SPARSE, "sparse", OPTION_BOOLEAN, IN_READ | IN_WRITE | FOR_CSV)                 \
    X(INDEX_SEP, "indSep", OPTION_STRING, IN_READ | IN_WRITE | FOR_LIBSVM)            \
    X(COMPRESSION, "compression", OPTION_STRING, IN_WRITE | FOR_BINARY)               \
    X(SCHEMA, "schema", OPTION_STRING, IN_READ)                                       \
    X(DESCRIPTION, "description", OPTION_STRING, IN_READ | IN_WRITE | INERT)          \
    X(AUTHOR, "author", OPTION_STRING, IN_READ | INERT)                               \
    X(CREATED, "created", OPTION_STRING, IN_READ | INERT)

typedef enum FileKey {
#define X(id, name, type, uses) KEY_##id,
    FILE_KEYS(X)
#undef X
        KEY_COUNT
} FileKey;

typedef struct Description {
    const char *path;
    const FileOption *options; // of the call
    int option_count;
    RowFilter *filter;            // may be NULL
    Text *doubt;                  // receives FileData's
    FileOption values[KEY_COUNT]; // a key that is not given has no name
    // What the values from a .mtd point into.
    struct json_t *json;
    const char **strings[KEY_COUNT];
    const char *set_strings[KEY_COUNT]; // what those from description_set_string point into
} Description;

enum { MTD_PATH_BYTES = PATH_MAX + sizeof ".mtd" };
void mtd_path_of(const char *path, char mtd[MTD_PATH_BYTES]);

// `use` is IN_READ or IN_WRITE. The description borrows the path and the options' strings.
Status description_start(Description *description, const char *path, const FileOption *options,
                         int option_count, KeyUse use, Error *error);
// Adds the keys of PATH.mtd, if there is one. It fails if they contradict the options.
Status description_load_mtd(Description *description, Error *error);
void description_free(Description *description);

// Spells as a .mtd the keys that are given, and belong to a format with these `keys`.
Status description_spell(const Description *description, KeyUse keys, Text *mtd, Error *error);
void text_add_json(Text *text, const struct json_t *json, size_t flags);

// The first of the call's options that CSV has and a format with these `keys` lacks, or NULL.
const char *description_stray_option(const Description *description, KeyUse keys);

// Passes a complaint on to the caller of a read that goes on. Only the first is kept.
void description_doubt(const Description *description, const Error *complaint);

bool description_mtd_has(const Description *description, FileKey key);

// Fails unless the source is UTF-8, or was stored by `write`, whose strings come back as they were.
struct Source;
Status description_require_text(const Description *description, const struct Source *source,
                                Error *error);

// For a format that does not state its size.
Status description_need_shape(const Description *description, const char *format, Shape *shape,
                              Error *error);

// Fails if `rows` or `cols` is given and differs from what the file holds.
Status description_check_shape(const Description *description, Shape found, Error *error);

void description_set_string(Description *description, FileKey key, const char *string); // borrowed
void description_set_shape(Description *description, Shape shape);
void description_set_number(Description *description, FileKey key, double number);

static inline bool description_has(const Description *description, FileKey key) {
    return description->values[key].name != NULL;
}

static inline double description_number(const Description *description, FileKey key,
                                        double otherwise) {
    return description_has(description, key) ? description->values[key].number : otherwise;
}

static inline const char *description_string(const Description *description, FileKey key,
                                             const char *otherwise) {
    const FileOption *value = &description->values[key];
    return value->string_count > 0 ? value->strings[0] : otherwise;
}

// In either letter case.
static inline bool description_says(const Description *description, FileKey key, const char *word) {
    return strcasecmp(description_string(description, key, ""), word) == 0;
}

static inline bool is_whole_within(double number, int64_t least, int64_t most) {
    return number >= (double)least && number <= (double)most && number == (double)(int64_t)number;
}

// `rows` and `cols`, with -1 for one that is not given.
static inline Shape description_shape(const Description *description) {
    return (Shape){(int64_t)description_number(description, KEY_ROWS, -1),
                   (int64_t)description_number(description, KEY_COLS, -1)};
}

#endif
