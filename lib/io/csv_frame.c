// Frames in CSV. A quoted field may span lines, so one thread splits the records, and then the
// columns are converted in parallel.
#include "lib/base/memory.h"
#include "lib/io/attempts.h"
#include "lib/io/csv_fields.h"
#include "lib/io/formats.h"
#include "lib/io/frame_text.h"

#include <math.h>

enum { SAMPLED_RECORDS = 20, SAMPLED_COLUMNS = 100, BATCH_FIELDS = 1 << 16 };

static const char *const other_separators[] = {";", "\t", "|"};

typedef struct Table {
    const Description *description;
    Lines lines;
    Part *part; // the one at hand
    Dialect dialect;
    // SystemDS keeps quotes, pads short rows and finds no header. A file whose format is not
    // stated is one that SystemDS cannot read, so there Gram does what a user would expect.
    bool is_inferred;
    Frame *frame;
    Span *fields; // of a batch of rows
    int64_t first_row, batch_rows;
} Table;

static bool take_record(const Table *table, Span *rest, Span *record) {
    return csv_take_record(&table->lines, table->dialect.separator, rest, record);
}

// Whether the separator gives the first records one number of fields, above 1. A title may lead.
static bool splits_evenly(Table *table, const char *separator) {
    table->dialect = (Dialect){separator, 1, .fills = true};
    Span rest = table->part->unread;
    int64_t fields = 1;
    int agreeing = 0;
    Span record;
    for (int i = 0; i < SAMPLED_RECORDS && take_record(table, &rest, &record); i++) {
        int64_t count = csv_count_fields(&table->dialect, record);
        if (count != fields && (fields > 1 || (i > 0 && !table->is_inferred))) {
            return false;
        }
        fields = count;
        agreeing += count > 1;
    }
    return agreeing >= (table->is_inferred ? 1 : 2);
}

static Status choose_dialect(Table *table, Error *error) {
    const Description *description = table->description;
    const char *separator = description_string(description, KEY_SEP, ",");
    bool is_open =
        !description_has(description, KEY_SEP) && description_shape(description).cols != 1;
    bool fits = is_open && splits_evenly(table, separator);
    for (int i = 0; is_open && i < COUNT_OF(other_separators) && (table->is_inferred || !fits);
         i++) {
        if (!splits_evenly(table, other_separators[i])) {
            continue;
        }
        if (fits) {
            return FAIL(error, "%s, line 1: both \"%s\" and \"%s\" may be the separator; give sep",
                        description->path, separator, other_separators[i]);
        }
        separator = other_separators[i];
        fits = true;
    }
    return csv_start_dialect(&table->dialect, &table->lines, description, separator, error);
}

// Whether one of the first `records` has a field that is a number.
static bool holds_a_number(const Table *table, Span rest, int records) {
    Span record;
    for (int i = 0; i < records && take_record(table, &rest, &record); i++) {
        for (bool has_more = true; has_more;) {
            Span field;
            double value = 0;
            has_more = csv_take_field(&table->dialect, &record, &field);
            if (csv_field_value(&table->dialect, field, &value) && !isnan(value)) {
                return true;
            }
        }
    }
    return false;
}

// The first name may be empty, as above the row numbers that R and pandas write.
static bool lacks_a_name(const Dialect *dialect, Span header) {
    Span name;
    for (bool has_more = csv_take_field(dialect, &header, &name); has_more;) {
        has_more = csv_take_field(dialect, &header, &name);
        if (span_length(name) == 0) {
            return true;
        }
    }
    return false;
}

static int64_t count_filled(const Dialect *dialect, Span record) {
    int64_t count = 0;
    for (bool has_more = true; has_more;) {
        Span field;
        has_more = csv_take_field(dialect, &record, &field);
        count += span_length(field) > 0;
    }
    return count;
}

// Whether `next` looks like a header with a separator that the lone field above it did not reveal.
static bool hides_a_header(Table table, Span next, Span rest) {
    for (int i = 0; i < COUNT_OF(other_separators); i++) {
        table.dialect.separator = other_separators[i];
        table.dialect.separator_length = 1;
        if (count_filled(&table.dialect, next) > 1 && csv_holds_only_names(&table.dialect, next) &&
            holds_a_number(&table, rest, 1)) {
            return true;
        }
    }
    return false;
}

// A spreadsheet pads a title with empty fields, and may put empty rows under it.
static bool is_title(const Table *table, Span first, Span rest) {
    const Dialect *dialect = &table->dialect;
    Span next;
    do {
        if (!take_record(table, &rest, &next)) {
            return false;
        }
    } while (count_filled(dialect, next) == 0);
    int64_t names = csv_count_fields(dialect, first);
    int64_t fields = csv_count_fields(dialect, next);
    if (fields == 1) {
        return names == 1 && !description_has(table->description, KEY_SEP) &&
               hides_a_header(*table, next, rest);
    }
    bool has_gap =
        lacks_a_name(dialect, first) || names < description_shape(table->description).cols;
    return has_gap && fields >= names && !lacks_a_name(dialect, next) &&
           (count_filled(dialect, first) <= 1 || csv_holds_only_names(dialect, next));
}

static Span field_at(const Dialect *dialect, Span record, int64_t col) {
    Span field;
    for (int64_t i = 0; i <= col; i++) {
        csv_take_field(dialect, &record, &field);
    }
    return field;
}

// Whether a column has numbers in the first records, and nothing else.
static bool is_numeric(const Table *table, Span rest, int64_t col) {
    bool has_number = false;
    Span record;
    for (int i = 0; i < SAMPLED_RECORDS && take_record(table, &rest, &record); i++) {
        Span field = field_at(&table->dialect, record, col);
        double value = NAN;
        if (span_length(field) > 0 && !csv_field_value(&table->dialect, field, &value)) {
            return false;
        }
        has_number |= !isnan(value);
    }
    return has_number;
}

// Doubts the line after the first, if it has no number, but text above a column of them.
static Status check_second_line(const Table *table, Span rest, Error *error) {
    const Dialect *dialect = &table->dialect;
    Span second;
    if (holds_a_number(table, rest, 1) || !take_record(table, &rest, &second) ||
        span_starts_with(second, IMPUTED_MARK)) {
        return STATUS_OK;
    }
    for (int64_t col = 0; col < SAMPLED_COLUMNS; col++) {
        Span field = field_at(dialect, second, col);
        double unused = 0;
        if (span_length(field) > 0 && !csv_field_value(dialect, field, &unused) &&
            is_numeric(table, rest, col)) {
            error_set(error,
                      "this line has text above numbers, so it may be the header under a "
                      "title, or units; remove one of the two, or give rows to read it as data");
            return csv_doubt(table->description, table->is_inferred, &table->lines, table->part,
                             second.begin, error);
        }
    }
    return STATUS_OK;
}

static Status check_leftovers(const Table *table, Span first, Span rest, bool has_header,
                              Error *error) {
    const Description *description = table->description;
    bool may_hide_header = table->is_inferred && !description_has(description, KEY_HEADER);
    if (!description_has(description, KEY_ROWS) && (has_header || may_hide_header)) {
        TRY(check_second_line(table, rest, error));
    }
    if (!description_has(description, KEY_COLS) && !description_has(description, KEY_FILL) &&
        csv_has_empty_last_column(&table->dialect, &table->lines, table->part->unread)) {
        error_set(error,
                  "the last column is empty in every line; leave it out with cols=%" PRId64
                  ", or read it as nulls with fill=TRUE",
                  csv_count_fields(&table->dialect, first) - 1);
        return csv_doubt(description, table->is_inferred, &table->lines, table->part, first.begin,
                         error);
    }
    return has_header ? STATUS_OK : csv_check_decimal_commas(description, &table->lines, error);
}

static Status find_header(const Table *table, Span first, Span rest, bool *has_header,
                          Error *error) {
    const Description *description = table->description;
    *has_header = description_number(description, KEY_HEADER, false) != 0;
    // A stated number of rows settles the matter, since a title would make one too many.
    if (*has_header && description_shape(description).rows < 0 && is_title(table, first, rest)) {
        error_set(error, "this line does not name every column, so it may be a title above the "
                         "header; remove it, or give rows to read it as the header");
        return lines_blame(&table->lines, table->part, first.begin, error);
    }
    if (description_has(description, KEY_HEADER) || !csv_holds_only_names(&table->dialect, first)) {
        return STATUS_OK;
    }
    const char *schema = description_string(description, KEY_SCHEMA, "");
    bool wants_numbers = strcasestr(schema, "INT") || strcasestr(schema, "FP");
    *has_header =
        (table->is_inferred || wants_numbers) && holds_a_number(table, rest, SAMPLED_RECORDS);
    const char *doubt =
        !*has_header ? "this line may be names or data"
        : lacks_a_name(&table->dialect, first)
            ? "a column has no name, so this may be a title, or end in a stray separator"
        : !holds_a_number(table, rest, 1)
            ? "the next line has no numbers either, so it may be units or more names"
            : NULL;
    if (!doubt || !table->is_inferred) {
        return STATUS_OK;
    }
    error_set(error, "%s; to read it as it is, give header=TRUE or header=FALSE", doubt);
    return lines_blame(&table->lines, table->part, first.begin, error);
}

// The text of a field, which lies in `room` if it had doubled quotes.
static Span field_text(const Table *table, Span field, Text *room) {
    if (!table->is_inferred || !csv_is_quoted(field)) {
        return field;
    }
    room->length = 0;
    for (Span rest = {field.begin + 1, field.end - 1}; rest.begin < rest.end;) {
        const char *begin = rest.begin;
        span_take_until(&rest, '"');
        text_add_bytes(room, begin, rest.begin - begin);
        rest.begin += span_starts_with(rest, "\"");
    }
    return text_span(room);
}

static Status fail_ragged(const Table *table, Span record, Error *error) {
    int64_t count = csv_count_fields(&table->dialect, record);
    int64_t cols = table->frame->shape.cols;
    return FAIL(
        error, "this row has %" PRId64 " field%s, but the frame has %" PRId64 " column%s; %s",
        count, count == 1 ? "" : "s", cols, cols == 1 ? "" : "s",
        count < cols ? "fill=TRUE pads it with nulls"
                     : "remove any title, quote fields that hold the separator, or give sep");
}

// Fields that are absent come out empty.
static Status split_record(const Table *table, Span record, Span *fields, Error *error) {
    const Dialect *dialect = &table->dialect;
    const Description *description = table->description;
    bool is_strict = table->is_inferred && !description_has(description, KEY_FILL);
    int64_t cols = table->frame->shape.cols;
    Span rest = csv_unpadded(dialect, record);
    bool has_more = true;
    bool is_empty = true;
    for (int64_t col = 0; col < cols; col++) {
        if (!has_more && is_strict) {
            return fail_ragged(table, record, error);
        }
        has_more = csv_take_raw_field(dialect, &rest, &fields[col]);
        is_empty &= span_length(fields[col]) == 0;
        if (span_starts_with(fields[col], "\"") && !csv_is_quoted(fields[col]) &&
            (table->is_inferred || span_find(fields[col], table->lines.newline))) {
            return FAIL(error, "the quote that opens field %" PRId64 " does not close at its end",
                        col + 1);
        }
    }
    if (is_empty && !description_has(description, KEY_FILL) && description->doubt->length == 0 &&
        (is_strict || !description_has(description, KEY_ROWS))) {
        error_set(error, "this row is empty; remove it, or read it as nulls with fill=TRUE");
        if (is_strict) {
            return STATUS_FAILED;
        }
        TRY(csv_doubt(description, false, &table->lines, table->part, record.begin, error));
    }
    return span_length(span_trimmed(rest)) == 0 ? STATUS_OK : fail_ragged(table, record, error);
}

static Status set_cell(const Table *table, FrameColumn *column, int64_t row, Span field, Text *room,
                       Error *error) {
    const Dialect *dialect = &table->dialect;
    bool is_string = column->type == DATUM_STRING;
    Span text = is_string ? field_text(table, field, room) : csv_unquoted(field);
    if (span_length(text) == 0 && !dialect->fills) {
        return FAIL(error, "it is empty, and fill is FALSE");
    }
    if (span_length(text) == 0 || csv_is_listed_as_missing(dialect, text)) {
        return dialect->fill == 0 ? STATUS_OK
                                  : column_set(column, row, real_datum(dialect->fill), error);
    }
    bool is_null = !is_string && span_equals(text, "NA");
    return column_set(column, row, is_null ? (Datum){DATUM_NULL} : string_datum(text), error);
}

static Status convert_column(void *context, int64_t col, Error *error) {
    const Table *table = context;
    Text room = {0};
    Status status = STATUS_OK;
    for (int64_t i = 0; status == STATUS_OK && i < table->batch_rows; i++) {
        Span field = table->fields[i * table->frame->shape.cols + col];
        if (set_cell(table, table->frame->fields[col].column, table->first_row + i, field, &room,
                     error) != STATUS_OK) {
            Error cause = *error;
            error_set(error, "field %" PRId64 ": %s", col + 1, cause.message);
            status = lines_blame(&table->lines, table->part, field.begin, error);
        }
    }
    status = room.failed ? FAIL_MEMORY(error) : status;
    text_free(&room);
    return status;
}

static Status read_part(Table *table, int64_t capacity, Error *error) {
    Part *part = table->part;
    int64_t cols = table->frame->shape.cols;
    while (part->unread.begin < part->unread.end) {
        const char *start = part->unread.begin;
        table->batch_rows = 0;
        for (Span record;
             table->batch_rows < capacity && take_record(table, &part->unread, &record);
             table->batch_rows++) {
            Span *fields = table->fields + table->batch_rows * cols;
            if (split_record(table, record, fields, error) != STATUS_OK) {
                return lines_blame(&table->lines, part, record.begin, error);
            }
        }
        TRY(attempt_in_parallel(cols, convert_column, table, error));
        table->first_row += table->batch_rows;
        part_evict(part, (Span){start, part->unread.begin});
    }
    return STATUS_OK;
}

static int64_t count_records(const Table *table) {
    const Source *source = table->lines.source;
    int64_t count = 0;
    for (const Part *part = source->parts; part < source->parts + source->part_count; part++) {
        for (Span rest = part->unread, record; take_record(table, &rest, &record);) {
            count++;
        }
        part_evict(part, part->bytes);
    }
    return count;
}

// In a single column, a blank line among the values is a null, unless `rows` says not.
static int64_t count_rows(Table *table, int64_t cols) {
    int64_t given = description_shape(table->description).rows;
    int64_t count = count_records(table);
    if (cols != 1 || (given >= 0 && count >= given)) {
        return cols == 0 ? max_int(given, count) : count;
    }
    lines_keep_blank(&table->lines, given >= 0);
    return count_records(table);
}

// Takes the next record if it starts with `mark`, and gives what follows that field.
static Span take_marked(Table *table, const char *mark) {
    Span rest = table->part->unread;
    Span record;
    if (!take_record(table, &rest, &record) || !span_starts_with(record, mark)) {
        return (Span){0};
    }
    Span field;
    csv_take_raw_field(&table->dialect, &record, &field);
    table->part->unread = rest;
    return record;
}

static Status read_names(Table *table, Span header, Error *error) {
    Text room = {0};
    Status status = split_record(table, header, table->fields, error);
    for (int64_t col = 0; status == STATUS_OK && col < table->frame->shape.cols; col++) {
        Span name = field_text(table, table->fields[col], &room);
        if (span_length(name) > 0) {
            status = field_set_text(&table->frame->fields[col].name, name, error);
        }
    }
    status = room.failed ? FAIL_MEMORY(error) : status;
    text_free(&room);
    return status == STATUS_OK ? status
                               : lines_blame(&table->lines, table->part, header.begin, error);
}

static Status read_metadata(const Table *table, Metadata which, Span record, Error *error) {
    for (int64_t col = 0; record.begin && col < table->frame->shape.cols; col++) {
        Span field;
        csv_take_raw_field(&table->dialect, &record, &field);
        if (field_read_metadata(&table->frame->fields[col], which, field, error) != STATUS_OK) {
            return lines_blame(&table->lines, table->part, field.begin, error);
        }
    }
    return STATUS_OK;
}

static Status read_table(Table *table, Error *error) {
    Part *part = table->part = lines_first_part(&table->lines);
    TRY(choose_dialect(table, error));
    Shape shape = description_shape(table->description);
    Span rest = part->unread;
    Span first;
    bool has_header = false;
    if (take_record(table, &rest, &first)) {
        TRY(find_header(table, first, rest, &has_header, error));
        TRY(check_leftovers(table, first, rest, has_header, error));
        int64_t fields = csv_count_fields(&table->dialect, first);
        shape.cols = shape.cols >= 0 ? shape.cols : fields - span_starts_with(first, IMPUTED_MARK);
        part->unread = has_header ? rest : part->unread;
    } else if (shape.cols < 0) {
        return FAIL(error, "%s has no rows of data", table->description->path);
    }
    Span imputed = take_marked(table, IMPUTED_MARK);
    Span distinct = take_marked(table, DISTINCT_MARK);
    shape.rows = count_rows(table, shape.cols);
    TRY(description_check_shape(table->description, shape, error));
    TRY(frame_from_schema(table->description, shape, &table->frame, error));
    int64_t capacity = max_int(1, min_int(shape.rows, BATCH_FIELDS / max_int(1, shape.cols)));
    table->fields = memory_allocate(capacity * shape.cols, sizeof(Span));
    TRY(table->fields ? STATUS_OK : FAIL_MEMORY(error));
    TRY(has_header ? read_names(table, first, error) : STATUS_OK);
    TRY(read_metadata(table, METADATA_IMPUTED, imputed, error));
    TRY(read_metadata(table, METADATA_DISTINCT, distinct, error));
    const Source *source = table->lines.source;
    for (table->part = source->parts; table->part < source->parts + source->part_count;
         table->part++) {
        TRY(read_part(table, capacity, error));
    }
    return STATUS_OK;
}

Status csv_frame_read(Source *source, const Description *description, Frame **result,
                      Error *error) {
    Table table = {description, .is_inferred = !description_has(description, KEY_FORMAT)};
    TRY(description_require_text(description, source, error));
    TRY(lines_start(&table.lines, source, error));
    Status status = read_table(&table, error);
    memory_free(table.fields);
    *result = table.frame;
    return status;
}
