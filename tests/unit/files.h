// What the tests of lib/io share. Each test runs in an empty folder of its own.
#ifndef GRAM_TESTS_FILES_H
#define GRAM_TESTS_FILES_H

#include "lib/base/integers.h"
#include "lib/io/file.h"
#include "tests/unit/support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define STRING(key, text) \
    { key, OPTION_STRING, 0, (const char *const[]){text}, 1 }
#define NUMBER(key, value) \
    { key, OPTION_NUMBER, value, NULL, 0 }
#define BOOLEAN(key, value) \
    { key, OPTION_BOOLEAN, value, NULL, 0 }
#define OPTIONS(...) ((const FileOption[]){__VA_ARGS__, {0}})
#define AS_CSV STRING("format", "csv")

static const FileOption NONE[1];

static inline int enter_folder(void **state) {
    char folder[] = "files-XXXXXX";
    return mkdtemp(folder) && (*state = realpath(folder, NULL)) ? chdir(folder) : -1;
}

static inline int remove_entry(const char *path, const struct stat *facts, int kind,
                               struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

static inline int leave_folder(void **state) {
    int failed = chdir("..") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return failed;
}

static inline void put_bytes(const char *path, const char *bytes, size_t length) {
    gzFile file = gzopen(path, strstr(path, ".gz") ? "wb" : "wbT");
    assert_int_equal(gzwrite(file, bytes, length), length);
    assert_int_equal(gzclose(file), Z_OK);
}

static inline void put(const char *path, const char *text) {
    put_bytes(path, text, strlen(text));
}

static inline int count_of(const FileOption *options) {
    int count = 0;
    while (options[count].name) {
        count++;
    }
    return count;
}

static inline FileData load(const char *path, const FileOption *options, Precision precision) {
    FileData data;
    Error error;
    if (file_read(path, options, count_of(options), precision, &data, &error) != STATUS_OK) {
        fail_msg("%s", error.message);
    }
    return data;
}

static inline void expect(const char *path, const FileOption *options, Shape shape,
                          const double *cells) {
    FileData data = load(path, options, PRECISION_DOUBLE);
    assert_cells(data.matrix, shape, cells, 0);
    file_data_free(&data);
}

static inline void expect_text(const char *path, const char *wanted) {
    FileData data =
        load(path, OPTIONS(STRING("data_type", "scalar"), STRING("value_type", "string")),
             PRECISION_DOUBLE);
    assert_string_equal(text_string(&data.scalar), wanted);
    text_free(&data.scalar);
}

static inline void assert_says(Status status, const Error *error, const char *words) {
    if (status != STATUS_FAILED || !strstr(error->message, words)) {
        fail_msg("wanted \"%s\", but got \"%s\"", words, error->message);
    }
}

static inline void expect_refusal(const char *path, const FileOption *options, const char *words) {
    FileData data;
    Error error = {""};
    assert_says(file_read(path, options, count_of(options), PRECISION_DOUBLE, &data, &error),
                &error, words);
}

// `refusal` is NULL if the write should succeed.
static inline void save(const char *path, const FileOption *options, Matrix *matrix,
                        const char *refusal) {
    Error error = {""};
    FileData data = {DATA_MATRIX, .matrix = matrix};
    Status status = file_write(path, options, count_of(options), &data, &error);
    if (refusal) {
        assert_says(status, &error, refusal);
    } else if (status != STATUS_OK) {
        fail_msg("%s", error.message);
    }
}

#define PUT_LITERAL(path, bytes) put_bytes(path, bytes, sizeof(bytes) - 1)

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

#endif
