#include "lib/io/recode_folder.h"

#include "lib/frame/coder.h"
#include "lib/frame/transform.h"
#include "lib/io/source.h"

#include <stdio.h>

static Span unquoted(Span text) {
    text = span_trimmed(text);
    bool is_quoted = span_length(text) >= 2 && text.begin[0] == '"' && text.end[-1] == '"';
    return (Span){text.begin + is_quoted, text.end - is_quoted};
}

static Status read_names(Span line, char separator, Frame **meta, Error *error) {
    int64_t count = 0;
    for (Span rest = line; span_length(rest) > 0; count++) {
        span_take_until(&rest, separator);
    }
    *meta = frame_new((Shape){0, count}, NULL, error);
    for (int64_t col = 0; *meta && col < count; col++) {
        TRY(field_set_text(&(*meta)->fields[col].name, unquoted(span_take_until(&line, separator)),
                           error));
    }
    return *meta ? STATUS_OK : STATUS_FAILED;
}

static Status read_map(const Part *part, Frame *meta, FrameField *field, Error *error) {
    for (Span rest = span_trimmed(part->bytes); span_length(rest) > 0;) {
        Span line = span_take_until(&rest, '\n');
        const char *second = memrchr(line.begin, ',', span_length(line));
        const char *first = second ? memrchr(line.begin, ',', second - line.begin) : NULL;
        Datum code = first ? datum_parse((Span){first + 1, second}) : (Datum){DATUM_NULL};
        if (code.type != DATUM_INT64) {
            return FAIL(error, "%s has '%.*s' where a value, a code and a count belong", part->path,
                        SPAN_EXCERPT(line));
        }
        TRY(frame_grow(meta, max_int(meta->shape.rows, field->distinct + 1), error));
        TRY(transform_set_entry(field->column, field->distinct++,
                                string_datum(unquoted((Span){line.begin, first})), code, error));
    }
    return STATUS_OK;
}

// Opens PREFIX NAME SUFFIX. Close the source even after a failure.
static Status open_within(Source *source, const char *folder, const char *prefix, const char *name,
                          const char *suffix, Error *error) {
    *source = (Source){0};
    char relative[PATH_MAX];
    char path[PATH_MAX];
    if (snprintf(relative, sizeof relative, "%s%s%s", prefix, name, suffix) >= PATH_MAX ||
        !resolve_within(folder, relative, path)) {
        return FAIL(error, "cannot read %s: it is not a file in the folder %s", relative, folder);
    }
    TRY(is_folder(path) ? folder_require_confined(path, error) : STATUS_OK);
    TRY(source_open(source, path, error));
    return source_require_text(source, error);
}

static Status read_column(const char *folder, Frame *meta, FrameField *field, Error *error) {
    Source source;
    Status status = open_within(&source, folder, "Recode/", field->name, ".map", error);
    for (int i = 0; i < source.part_count && status == STATUS_OK; i++) {
        status = read_map(&source.parts[i], meta, field, error);
    }
    source_close(&source);
    return status;
}

Status recode_folder_read(const char *folder, const char *spec, char separator, Frame **meta,
                          Error *error) {
    Source source;
    Coders coders = {0};
    Status status = open_within(&source, folder, "", "column", ".names", error);
    if (status == STATUS_OK) {
        status = read_names(span_trimmed(source.parts[0].bytes), separator, meta, error);
    }
    source_close(&source);
    status = status == STATUS_OK ? coders_from_spec(&coders, spec, *meta, error) : status;
    for (int64_t col = 0; col < coders.count && status == STATUS_OK; col++) {
        if (coders.items[col].coding == CODING_RECODE) {
            status = read_column(folder, *meta, &(*meta)->fields[col], error);
        }
    }
    coders_free(&coders);
    return status;
}
