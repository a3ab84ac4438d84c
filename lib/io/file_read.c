#include "lib/base/memory.h"
#include "lib/io/formats.h"

#include <stdlib.h>

Status file_data_start_list(FileData *data, int64_t count, Error *error) {
    data->type = DATA_LIST;
    data->entries = memory_allocate_zeroed(count, sizeof *data->entries);
    data->count = data->entries ? count : 0;
    return data->entries ? STATUS_OK : FAIL_MEMORY(error);
}

void file_data_free(FileData *data) {
    matrix_release(data->matrix);
    frame_release(data->frame);
    text_free(&data->scalar);
    text_free(&data->name);
    text_free(&data->doubt);
    for (int64_t i = 0; i < data->count; i++) {
        file_data_free(&data->entries[i]);
    }
    memory_free(data->entries);
    *data = (FileData){0};
}

static Status read_scalar(const Source *source, const Description *description, FileData *data,
                          Error *error) {
    const char *type = description_string(description, KEY_VALUE_TYPE, value_type_name(data->type));
    while (strcasecmp(type, value_type_name(data->type)) != 0) {
        if (data->type++ == DATA_STRING) {
            return FAIL(error,
                        "cannot read %s: value_type must be double, int, boolean or string, "
                        "not \"%s\"",
                        description->path, type);
        }
    }
    if (source->part_count > 1) {
        return FAIL(error, "cannot read the folder %s as a scalar", description->path);
    }
    TRY(description_require_text(description, source, error));
    Span text = span_without_bom(source->parts[0].bytes);
    if (data->type != DATA_STRING) {
        text = span_trimmed(text);
    } else if (text.begin < text.end && text.end[-1] == '\n') {
        text.end -= span_length(text) > 1 && text.end[-2] == '\r' ? 2 : 1;
    }
    if (data->type == DATA_BOOLEAN && !span_is_word(text, "true") && !span_is_word(text, "false")) {
        return FAIL(error, "%s must hold true or false, not \"%.*s\"", description->path,
                    SPAN_EXCERPT(text));
    }
    text_add_bytes(&data->scalar, text.begin, span_length(text));
    return data->scalar.failed ? FAIL_MEMORY(error) : STATUS_OK;
}

// Whether the file describes another one of the folder.
static bool is_mtd(const Folder *folder, const char *name) {
    int length = (int)strlen(name) - (int)strlen(".mtd");
    for (int i = 0; length > 0 && strcmp(name + length, ".mtd") == 0 && i < folder->count; i++) {
        if (span_equals((Span){name, name + length}, folder->entries[i]->d_name)) {
            return true;
        }
    }
    return false;
}

static Status read_entry(const char *path, const char *file, Precision precision, FileData *list,
                         Error *error) {
    char *end = NULL;
    int64_t position = strtoll(file, &end, 10);
    FileData *entry = position >= 0 && position < list->count ? &list->entries[position] : NULL;
    if (end == file || *end != '_' || !entry || entry->name.length > 0) {
        return FAIL(error,
                    "cannot read the list %s: its %" PRId64 " entries must be called "
                    "POSITION_NAME, counting from 0, unlike %s",
                    path, list->count, file);
    }
    Text joined = {0};
    text_format(&joined, "%s/%s", path, file);
    Status status = joined.failed ? FAIL_MEMORY(error)
                                  : file_read(joined.chars, NULL, 0, precision, entry, error);
    text_free(&joined);
    text_add(&entry->name, end[1] ? end + 1 : UNNAMED_ENTRY);
    return status == STATUS_OK && entry->name.failed ? FAIL_MEMORY(error) : status;
}

static Status read_entries(const Folder *folder, const Description *description,
                           Precision precision, FileData *list, Error *error) {
    int64_t count = 0;
    for (int i = 0; i < folder->count; i++) {
        count += !is_mtd(folder, folder->entries[i]->d_name);
    }
    TRY(description_check_shape(description, (Shape){count, 1}, error));
    TRY(file_data_start_list(list, count, error));
    for (int i = 0; i < folder->count; i++) {
        const char *file = folder->entries[i]->d_name;
        if (!is_mtd(folder, file)) {
            TRY(read_entry(description->path, file, precision, list, error));
        }
    }
    for (int64_t i = 0; i < count; i++) {
        if (strcmp(text_string(&list->entries[i].name), UNNAMED_ENTRY) == 0) {
            text_clear(&list->entries[i].name);
        }
    }
    return STATUS_OK;
}

static Status read_list_folder(const Description *description, Precision precision, FileData *list,
                               Error *error) {
    TRY(folder_require_confined(description->path, error));
    Folder folder;
    TRY(folder_open(&folder, description->path, error));
    Status status = read_entries(&folder, description, precision, list, error);
    folder_close(&folder);
    return status;
}

static Status read_in_format(Source *source, const Description *description, Precision precision,
                             FileData *data, Error *error) {
    const char *name = format_name(description, source);
    const Format *format = format_named(name);
    if (format && format->read_list && !description_has(description, KEY_DATA_TYPE)) {
        data->type = DATA_LIST;
    }
    TRY(format_choose(name, description, data->type, IN_READ, &format, error));
    if (format->is_foreign && source->part_count > 1) {
        return FAIL(error, "cannot read the folder %s as %s, which is always one file",
                    description->path, name);
    }
    if (data->type == DATA_LIST) {
        return format->read_list(source, precision, data, error);
    }
    if (data->type == DATA_FRAME) {
        return format->read_frame(source, description, &data->frame, error);
    }
    TRY(format->read_matrix(source, description, precision, &data->matrix, error));
    const RowFilter *filter = description->filter;
    Shape shape = filter && filter->whole.rows > 0 ? filter->whole : data->matrix->shape;
    // libsvm's cols leaves out the label, so its reader has checked.
    return format->read_matrix == libsvm_read ? STATUS_OK
                                              : description_check_shape(description, shape, error);
}

static Status read_described(Source *source, Description *description, Precision precision,
                             FileData *data, Error *error) {
    // Any file can be read as one string, whatever its .mtd says.
    if (!description_says(description, KEY_DATA_TYPE, "scalar") ||
        !description_says(description, KEY_VALUE_TYPE, "string")) {
        TRY(description_load_mtd(description, error));
    }
    const char *type = description_string(description, KEY_DATA_TYPE, data_type_name(DATA_MATRIX));
    while (strcasecmp(type, data_type_name(data->type)) != 0) {
        if (data->type++ == DATA_DOUBLE) {
            return FAIL(error,
                        "cannot read %s: data_type must be matrix, frame, list or scalar, "
                        "not \"%s\"",
                        description->path, type);
        }
    }
    if (data->type == DATA_LIST && is_folder(description->path)) {
        return read_list_folder(description, precision, data, error);
    }
    TRY(source_open(source, description->path, error));
    return data->type == DATA_DOUBLE ? read_scalar(source, description, data, error)
                                     : read_in_format(source, description, precision, data, error);
}

Status file_read(const char *path, const FileOption *options, int option_count, Precision precision,
                 FileData *data, Error *error) {
    return file_read_rows(path, options, option_count, precision, NULL, data, error);
}

Status file_read_rows(const char *path, const FileOption *options, int option_count,
                      Precision precision, RowFilter *filter, FileData *data, Error *error) {
    *data = (FileData){.type = DATA_MATRIX};
    Description description;
    TRY(description_start(&description, path, options, option_count, IN_READ, error));
    description.filter = filter;
    description.doubt = &data->doubt;
    Source source = {0};
    Status status = read_described(&source, &description, precision, data, error);
    source_close(&source);
    description_free(&description);
    if (status != STATUS_OK) {
        file_data_free(data);
    }
    return status;
}
