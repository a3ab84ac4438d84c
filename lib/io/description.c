#include "lib/io/description.h"

#include "lib/base/memory.h"
#include "lib/io/source.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    OptionType type;
    int uses;
} KEYS[KEY_COUNT] = {
#define X(id, name, type, uses) {name, type, uses},
    FILE_KEYS(X)
#undef X
};

static const char *const TYPE_NAMES[] = {[OPTION_BOOLEAN] = "a boolean",
                                         [OPTION_NUMBER] = "a number",
                                         [OPTION_STRING] = "a string",
                                         [OPTION_STRINGS] = "a list of strings"};

static FileKey find_key(const char *name) {
    FileKey key = 0;
    while (key < KEY_COUNT && strcmp(KEYS[key].name, name) != 0) {
        key++;
    }
    return key;
}

static bool are_equal(const FileOption *a, const FileOption *b) {
    bool equal =
        a->string_count == b->string_count && (a->type >= OPTION_STRING || a->number == b->number);
    for (int i = 0; equal && i < a->string_count; i++) {
        equal = strcmp(a->strings[i], b->strings[i]) == 0;
    }
    return equal;
}

// `origin` completes "in ...", for messages.
static Status add_value(Description *description, FileKey key, FileOption value, const char *origin,
                        Error *error) {
    const char *name = value.name = KEYS[key].name;
    OptionType type = KEYS[key].type;
    if (value.type != type && !(type == OPTION_STRINGS && value.type == OPTION_STRING)) {
        return FAIL(error, "%s must be %s in %s", name, TYPE_NAMES[type], origin);
    }
    if (key == KEY_ROWS || key == KEY_COLS) {
        if (value.number == -1) {
            return STATUS_OK; // SystemDS's way to say unknown
        }
        if (!is_whole_within(value.number, 0, MAX_DIMENSION)) {
            return FAIL(error, "%s must be a whole number from 0 to %d in %s, not %g", name,
                        MAX_DIMENSION, origin, value.number);
        }
    }
    if (description_has(description, key) && !are_equal(&description->values[key], &value)) {
        return FAIL(error, "the argument %s disagrees with its value in %s", name, origin);
    }
    value.string_count = value.type >= OPTION_STRING ? value.string_count : 0;
    description->values[key] = value;
    return STATUS_OK;
}

Status description_start(Description *description, const char *path, const FileOption *options,
                         int option_count, KeyUse use, Error *error) {
    *description = (Description){.path = path, .options = options, .option_count = option_count};
    const char *call = use == IN_READ ? "read" : "write";
    for (const FileOption *option = options; option_count-- > 0; option++) {
        FileKey key = find_key(option->name);
        if (key == KEY_COUNT || !(KEYS[key].uses & use)) {
            return FAIL(error, "%s has no option named %s", call, option->name);
        }
        TRY(add_value(description, key, *option, call, error));
    }
    return STATUS_OK;
}

static bool belongs(FileKey key, KeyUse keys) {
    int formats = KEYS[key].uses & (FOR_CSV | FOR_LIBSVM | FOR_BINARY);
    return formats == 0 || (formats & keys);
}

const char *description_stray_option(const Description *description, KeyUse keys) {
    for (int i = 0; i < description->option_count; i++) {
        FileKey key = find_key(description->options[i].name);
        if (key < KEY_COUNT && belongs(key, FOR_CSV) && !belongs(key, keys)) {
            return KEYS[key].name;
        }
    }
    return NULL;
}

void description_doubt(const Description *description, const Error *complaint) {
    if (description->doubt->length == 0) {
        text_add(description->doubt, complaint->message);
    }
}

bool description_mtd_has(const Description *description, FileKey key) {
    return json_object_get(description->json, KEYS[key].name) != NULL;
}

static Status add_json(Description *description, FileKey key, const json_t *json, const char *mtd,
                       Error *error) {
    if (json_is_boolean(json) || json_is_number(json)) {
        FileOption value = {.type = json_is_number(json) ? OPTION_NUMBER : OPTION_BOOLEAN,
                            .number = json_is_true(json) ? 1 : json_number_value(json)};
        return add_value(description, key, value, mtd, error);
    }
    bool is_list = json_is_array(json);
    int count = is_list ? (int)json_array_size(json) : 1;
    const char **strings = description->strings[key] = memory_allocate(count, sizeof *strings);
    if (!strings) {
        return FAIL_MEMORY(error);
    }
    for (int i = 0; i < count; i++) {
        strings[i] = json_string_value(is_list ? json_array_get(json, i) : json);
        if (!strings[i]) {
            return FAIL(error, "%s must be %s in %s", KEYS[key].name, TYPE_NAMES[KEYS[key].type],
                        mtd);
        }
    }
    FileOption value = {NULL, is_list ? OPTION_STRINGS : OPTION_STRING, 0, strings, count};
    return add_value(description, key, value, mtd, error);
}

static Status add_object(Description *description, const char *mtd, Error *error) {
    if (!json_is_object(description->json)) {
        return FAIL(error, "%s must hold one JSON object", mtd);
    }
    for (void *at = json_object_iter(description->json); at;
         at = json_object_iter_next(description->json, at)) {
        FileKey key = find_key(json_object_iter_key(at));
        if (key == KEY_COUNT) {
            return FAIL(error, "%s has an unknown key, \"%s\"", mtd, json_object_iter_key(at));
        }
        const json_t *value = json_object_iter_value(at);
        if (!(KEYS[key].uses & INERT)) {
            TRY(add_json(description, key, value, mtd, error));
        } else if (key == KEY_NNZ && json_is_number(value)) {
            description_set_number(description, key, json_number_value(value));
        }
    }
    return STATUS_OK;
}

void mtd_path_of(const char *path, char mtd[MTD_PATH_BYTES]) {
    size_t length = strnlen(path, PATH_MAX);
    while (length > 1 && path[length - 1] == '/') {
        length--;
    }
    snprintf(mtd, MTD_PATH_BYTES, "%.*s.mtd", (int)length, path);
}

static Status parse_mtd(Description *description, const Source *source, const char *mtd,
                        Error *error) {
    TRY(source_require_text(source, error));
    Span text = span_without_bom(source->parts->bytes);
    if (span_length(text) == 0) {
        return FAIL(error,
                    "%s is empty, as a write that was killed leaves it; the data is whole, so "
                    "write it again, or remove the .mtd and give the format",
                    mtd);
    }
    json_error_t problem;
    description->json = json_loadb(text.begin, span_length(text), JSON_REJECT_DUPLICATES, &problem);
    return description->json
               ? add_object(description, mtd, error)
               : FAIL(error, "%s, line %d: invalid JSON: %s", mtd, problem.line, problem.text);
}

Status description_load_mtd(Description *description, Error *error) {
    char mtd[MTD_PATH_BYTES];
    mtd_path_of(description->path, mtd);
    if (access(mtd, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG)) {
        return STATUS_OK;
    }
    Source source;
    Status status = source_open(&source, mtd, error);
    status = status == STATUS_OK ? parse_mtd(description, &source, mtd, error) : status;
    source_close(&source);
    return status;
}

void description_free(Description *description) {
    json_decref(description->json);
    for (int key = 0; key < KEY_COUNT; key++) {
        memory_free((void *)description->strings[key]);
    }
}

void description_set_string(Description *description, FileKey key, const char *string) {
    description->set_strings[key] = string;
    description->values[key] =
        (FileOption){KEYS[key].name, OPTION_STRING, 0, &description->set_strings[key], 1};
}

void description_set_shape(Description *description, Shape shape) {
    description_set_number(description, KEY_ROWS, (double)shape.rows);
    description_set_number(description, KEY_COLS, (double)shape.cols);
}

void description_set_number(Description *description, FileKey key, double number) {
    description->values[key] = (FileOption){KEYS[key].name, KEYS[key].type, number, NULL, 0};
}

// Every number that a write records is a count.
static json_t *to_json(const FileOption *value) {
    return value->type == OPTION_BOOLEAN  ? json_boolean(value->number != 0)
           : value->type == OPTION_NUMBER ? json_integer((json_int_t)value->number)
                                          : json_string(value->strings[0]);
}

static int add_to_text(const char *bytes, size_t length, void *text) {
    text_add_bytes(text, bytes, length);
    return 0;
}

void text_add_json(Text *text, const json_t *json, size_t flags) {
    if (json_dump_callback(json, add_to_text, text, flags) != 0) {
        text->failed = true;
    }
}

Status description_spell(const Description *description, KeyUse keys, Text *mtd, Error *error) {
    static const FileKey recorded[] = {
        KEY_DATA_TYPE,     KEY_VALUE_TYPE,    KEY_SCHEMA,     KEY_ROWS,   KEY_COLS,
        KEY_ROWS_IN_BLOCK, KEY_COLS_IN_BLOCK, KEY_NNZ,        KEY_FORMAT, KEY_HEADER,
        KEY_SEP,           KEY_INDEX_SEP,     KEY_DESCRIPTION};
    json_t *object = json_object();
    int failures = 0;
    for (size_t i = 0; i < sizeof recorded / sizeof *recorded; i++) {
        const FileOption *value = &description->values[recorded[i]];
        failures += value->name && belongs(recorded[i], keys) &&
                    json_object_set_new(object, value->name, to_json(value)) != 0;
    }
    text_add_json(mtd, object, JSON_INDENT(4));
    json_decref(object);
    text_add(mtd, "\n");
    return failures > 0 || mtd->failed
               ? FAIL(error, "cannot write %s.mtd: out of memory, or an option is not UTF-8",
                      description->path)
               : STATUS_OK;
}

Status description_require_text(const Description *description, const Source *source,
                                Error *error) {
    return description_mtd_has(description, KEY_FORMAT) ? STATUS_OK
                                                        : source_require_text(source, error);
}

Status description_need_shape(const Description *description, const char *format, Shape *shape,
                              Error *error) {
    *shape = description_shape(description);
    return shape->rows >= 0 && shape->cols >= 0
               ? STATUS_OK
               : FAIL(error,
                      "cannot read %s: the format \"%s\" needs rows and cols, as arguments or in a "
                      ".mtd%s",
                      description->path, format,
                      description_has(description, KEY_FORMAT) || strcmp(format, "text") != 0
                          ? ""
                          : "; for a table, give format=\"csv\"");
}

Status description_check_shape(const Description *description, Shape found, Error *error) {
    Shape given = description_shape(description);
    bool rows_agree = given.rows < 0 || given.rows == found.rows;
    if (rows_agree && (given.cols < 0 || given.cols == found.cols)) {
        return STATUS_OK;
    }
    return FAIL(error, "%s holds a " SHAPE_FORMAT " %s, but %s is given as %" PRId64,
                description->path, SHAPE_OF(found),
                description_string(description, KEY_DATA_TYPE, "matrix"),
                rows_agree ? "cols" : "rows", rows_agree ? given.cols : given.rows);
}
