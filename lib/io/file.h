// Reading and writing matrices, frames, lists and scalars, with the .mtd files that describe them.
#ifndef GRAM_IO_FILE_H
#define GRAM_IO_FILE_H

#include "lib/frame/frame.h"
#include "lib/io/rows.h"

typedef enum OptionType { OPTION_BOOLEAN, OPTION_NUMBER, OPTION_STRING, OPTION_STRINGS } OptionType;

// A named argument of read or write, such as format="csv". These have the names of .mtd keys.
typedef struct FileOption {
    const char *name;
    OptionType type;
    double number; // 0 or 1 for a boolean
    const char *const *strings;
    int string_count; // 1 for OPTION_STRING
} FileOption;

typedef enum DataType {
    DATA_MATRIX,
    DATA_FRAME,
    DATA_LIST,
    DATA_DOUBLE, // the first of the scalars
    DATA_INT,
    DATA_BOOLEAN,
    DATA_STRING,
} DataType;

// It owns all that it points to.
typedef struct FileData {
    DataType type;
    Matrix *matrix;        // on the host, unless there are `rows`
    const RowSource *rows; // borrowed; if set, `matrix` gives only the shape
    Frame *frame;
    Text scalar; // spelt as in the file; the caller converts it
    struct FileData *entries;
    int64_t count;
    Text doubt; // after a read: why this may not be what the file was meant to hold
    Text name;  // in a list; empty if it has none
} FileData;

Status file_data_start_list(FileData *data, int64_t count, Error *error); // of zeroed entries
void file_data_free(FileData *data);

// On success the caller frees the data.
Status file_read(const char *path, const FileOption *options, int option_count, Precision precision,
                 FileData *data, Error *error);

// The same, but of a matrix it may give only the rows that the filter chooses.
Status file_read_rows(const char *path, const FileOption *options, int option_count,
                      Precision precision, RowFilter *filter, FileData *data, Error *error);

// Replaces the file and its .mtd atomically, or not at all. Creates missing folders.
Status file_write(const char *path, const FileOption *options, int option_count,
                  const FileData *data, Error *error);

// The same for a safetensors file that goes with a text, in the same folder, instead of a .mtd.
Status file_write_tensors(const char *path, const FileData *list, const char *text_path,
                          const Text *text, Error *error);

#endif
