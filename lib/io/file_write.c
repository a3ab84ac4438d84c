#include "lib/io/cells.h"
#include "lib/io/formats.h"
#include "lib/io/sequence.h"

typedef struct Writing {
    Description description;
    const Format *format;
    Sink sink;
    Text schema, mtd;
} Writing;

static Status write_file(const char *path, const FileOption *options, int option_count,
                         const FileData *data, bool is_entry, Error *error);

static Status write_entries(const Writing *writing, const FileData *list, Error *error) {
    const Description *description = &writing->description;
    Text path = {0};
    Status status = STATUS_OK;
    for (int64_t i = 0; status == STATUS_OK && i < list->count; i++) {
        const FileData *entry = &list->entries[i];
        const char *name = entry->name.length > 0 ? entry->name.chars : UNNAMED_ENTRY;
        text_clear(&path);
        text_format(&path, "%s/%" PRId64 "_%s", writing->sink.temporary.chars, i, name);
        status = path.failed ? FAIL_MEMORY(error)
                 : strchr(name, '/')
                     ? FAIL(error, "the name \"%s\" cannot be part of a file's", name)
                     : write_file(path.chars, description->options, description->option_count,
                                  entry, true, error);
        if (status != STATUS_OK) {
            Error cause = *error;
            error_set(error, "entry %" PRId64 " of the list %s: %s", i + 1, description->path,
                      cause.message);
        }
    }
    text_free(&path);
    return status;
}

static Status write_frame(Writing *writing, const Frame *frame, Error *error) {
    for (int64_t col = 0; col < frame->shape.cols; col++) {
        text_format(&writing->schema, "%s,", datum_type_name(frame->fields[col].column->type));
    }
    description_set_string(&writing->description, KEY_SCHEMA, text_string(&writing->schema));
    description_set_shape(&writing->description, frame->shape);
    return writing->schema.failed
               ? FAIL_MEMORY(error)
               : writing->format->write_frame(&writing->sink, &writing->description, frame, error);
}

static Status write_in_bands(Writing *writing, const RowSource *rows, Shape shape, Error *error) {
    int64_t unit = 1;
    if (writing->format->write_matrix == binary_write) {
        TRY(block_size_of(&writing->description, &unit, error));
    }
    int64_t height = round_up(divide_up(rows->band_cells, max_int(shape.cols, 1)), unit);
    description_set_number(&writing->description, KEY_NNZ, rows->nonzeros);
    Status status = STATUS_OK;
    for (int64_t first = 0; status == STATUS_OK && first < shape.rows; first += height) {
        Matrix *band = NULL;
        status =
            rows->fetch(rows->context, first, min_int(height, shape.rows - first), &band, error);
        if (status == STATUS_OK) {
            writing->sink.first_row = first;
            status =
                writing->format->write_matrix(&writing->sink, &writing->description, band, error);
        }
        matrix_release(band);
    }
    return status;
}

static Status write_data(Writing *writing, const FileData *data, Error *error) {
    Description *description = &writing->description;
    const Format *format = writing->format;
    Sink *sink = &writing->sink;
    bool is_folder_of_entries = data->type == DATA_LIST && !format->write_list;
    TRY((is_folder_of_entries ? sink_open_folder : sink_open)(sink, description->path, error));
    description_set_string(description, KEY_DATA_TYPE, data_type_name(data->type));
    description_set_string(description, KEY_FORMAT, format->name);
    if (data->type == DATA_FRAME) {
        return write_frame(writing, data->frame, error);
    }
    description_set_string(description, KEY_VALUE_TYPE, value_type_name(data->type));
    if (data->type == DATA_LIST) {
        description_set_shape(description, (Shape){data->count, 1});
        return is_folder_of_entries ? write_entries(writing, data, error)
                                    : format->write_list(sink, data, error);
    }
    if (data->type != DATA_MATRIX) {
        return sink_write(sink, data->scalar.chars, data->scalar.length, error);
    }
    description_set_shape(description, data->matrix->shape);
    if (data->rows) {
        return write_in_bands(writing, data->rows, data->matrix->shape, error);
    }
    description_set_number(description, KEY_NNZ, (double)count_nonzeros(data->matrix));
    return format->write_matrix(sink, description, data->matrix, error);
}

// The name of a list's entry implies no format, and it always gets a .mtd.
static Status write_file(const char *path, const FileOption *options, int option_count,
                         const FileData *data, bool is_entry, Error *error) {
    Writing writing = {.format = format_named("text")}; // a scalar has no other
    Description *description = &writing.description;
    TRY(description_start(description, path, options, option_count, IN_WRITE, error));
    if (data->type < DATA_DOUBLE) {
        const char *name = is_entry ? description_string(description, KEY_FORMAT, "text")
                                    : format_name(description, NULL);
        TRY(format_choose(name, description, data->type, IN_WRITE, &writing.format, error));
    }
    Status status = write_data(&writing, data, error);
    if (status == STATUS_OK) {
        status = description_spell(description, writing.format->keys, &writing.mtd, error);
    }
    if (status == STATUS_OK) {
        bool needs_mtd = is_entry || writing.sink.is_folder || !writing.format->describes_itself;
        status = sink_commit(&writing.sink, &writing.mtd, needs_mtd, error);
    }
    sink_close(&writing.sink);
    text_free(&writing.schema);
    text_free(&writing.mtd);
    return status;
}

Status file_write(const char *path, const FileOption *options, int option_count,
                  const FileData *data, Error *error) {
    return write_file(path, options, option_count, data, false, error);
}

Status file_write_tensors(const char *path, const FileData *list, const char *text_path,
                          const Text *text, Error *error) {
    Sink sink;
    Status status = sink_open(&sink, path, error);
    status = status == STATUS_OK ? safetensors_write(&sink, list, error) : status;
    status = status == STATUS_OK ? sink_commit_with(&sink, text_path, text, true, error) : status;
    sink_close(&sink);
    return status;
}
