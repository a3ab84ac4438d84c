#include "interp/show.h"

#include "interp/convert.h"
#include "interp/list.h"
#include "lib/frame/frame.h"

#include <math.h>
#include <stdio.h>

enum {
    DEFAULT_WIDTH = 80,
    SHOWN_ROWS = 16, // beyond this, half of them come from each end
    MAX_COLUMNS = 64,
    CELL_BYTES = 28,
    GAP = 2,
    SIGNIFICANT_DIGITS = 6,
    SUMMARY_BYTES = 50, // of a string
    SHOWN_DEPTH = 2,    // of lists inside lists
    INDENT = 2,
};

// The positions that are shown: `head` from the start, and `tail` from the end.
typedef struct Ends {
    int64_t extent, head, tail;
} Ends;

typedef struct Table {
    Value value;
    Ends rows, cols;
    int decimals; // of every cell in a matrix; -1 if they differ too much in size
} Table;

typedef struct Cell {
    char text[CELL_BYTES + sizeof "..."];
} Cell;

enum { HEADING = -1, ELIDED = -2 };

static Ends ends_of(int64_t extent, int64_t room) {
    return extent <= room ? (Ends){extent, extent, 0} : (Ends){extent, room - room / 2, room / 2};
}

static int64_t place_count(Ends ends) {
    return ends.head + ends.tail + (ends.head + ends.tail < ends.extent);
}

// The position at a place in the display, or ELIDED where the dots go. Place -1 is the HEADING.
static int64_t position_at(Ends ends, int64_t place) {
    int64_t after = place_count(ends) - place;
    return place < ends.head ? place : after > ends.tail ? ELIDED : ends.extent - after;
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++) {
        count += starts_character(*text);
    }
    return count;
}

static bool is_control(char c) {
    return (unsigned char)c < ' ' || c == '\x7f';
}

static Cell text_cell(Span span) {
    Cell cell;
    Span kept = span_cut(span, CELL_BYTES);
    snprintf(cell.text, sizeof cell.text, "%.*s%s", (int)span_length(kept), kept.begin,
             kept.end < span.end ? "..." : "");
    for (char *c = cell.text; *c; c++) {
        *c = (char)(is_control(*c) ? ' ' : *c);
    }
    return cell;
}

static Cell number_cell(double number, int decimals) {
    Cell cell;
    if (!isfinite(number)) {
        return text_cell(span_of(isnan(number) ? "NaN" : number > 0 ? "Inf" : "-Inf"));
    }
    snprintf(cell.text, sizeof cell.text, decimals < 0 ? "%.*g" : "%.*f",
             decimals < 0 ? SIGNIFICANT_DIGITS : decimals, number + 0.0);
    return cell;
}

static Cell frame_cell(const Frame *frame, int64_t row, int64_t col) {
    Spelling room;
    if (row == HEADING) {
        return text_cell(frame_name(frame, col, &room));
    }
    Datum datum = frame_get(frame, row, col);
    return datum.type == DATUM_FP64
               ? number_cell(datum.real, -1)
               : text_cell(datum.type == DATUM_NULL ? span_of("null") : datum_spell(datum, &room));
}

static Cell cell_at(const Table *table, int64_t row, int64_t col) {
    Cell cell = {""};
    if (row == ELIDED || col == ELIDED) {
        return text_cell(span_of(col == HEADING || row == HEADING ? "" : "..."));
    }
    if (col == HEADING && row != HEADING) {
        snprintf(cell.text, sizeof cell.text, "[%" PRId64 ",]", row + 1);
    } else if (col != HEADING && table->value.type == TYPE_FRAME) {
        cell = frame_cell(table->value.frame, row, col);
    } else if (col != HEADING && row == HEADING) {
        snprintf(cell.text, sizeof cell.text, "[,%" PRId64 "]", col + 1);
    } else if (col != HEADING) {
        const Matrix *matrix = table->value.matrix;
        double number = matrix_get(matrix, row, col);
        cell = number == 0 && matrix_is_sparse(matrix) ? text_cell(span_of("."))
                                                       : number_cell(number, table->decimals);
    }
    return cell;
}

// The fewest decimals that show a number in full, up to `most`.
static int decimals_for(double number, int most) {
    int decimals = 0;
    while (decimals < most && fabs(remainder(number, pow(10, -decimals))) > 1e-7 * fabs(number)) {
        decimals++;
    }
    return decimals;
}

// Points line up when every cell has the same decimals, unless small ones would then look like 0.
static int choose_decimals(const Table *table) {
    double largest = 0;
    double smallest = INFINITY;
    int wanted = 0;
    for (int64_t i = 0; i < place_count(table->rows) * place_count(table->cols); i++) {
        int64_t row = position_at(table->rows, i / place_count(table->cols));
        int64_t col = position_at(table->cols, i % place_count(table->cols));
        double size = row < 0 || col < 0 ? 0 : fabs(matrix_get(table->value.matrix, row, col));
        if (isfinite(size) && size > 0) {
            largest = fmax(largest, size);
            smallest = fmin(smallest, size);
            wanted = (int)max_int(wanted, size == floor(size)
                                              ? 0
                                              : max_int(1, decimals_for(size, SIGNIFICANT_DIGITS)));
        }
    }
    int whole_digits = largest >= 1 ? (int)log10(largest) + 1 : 0;
    int decimals = (int)min_int(wanted, max_int(SIGNIFICANT_DIGITS - whole_digits, 1));
    return largest >= 1e15 || smallest < pow(10, -decimals) ? -1 : decimals;
}

// Fills in the width of each column, the heading's first, and gives that of a whole line.
static int measure(const Table *table, int *widths) {
    int total = -GAP;
    for (int64_t j = HEADING; j < place_count(table->cols); j++) {
        int *width = &widths[j + 1];
        *width = 0;
        for (int64_t i = HEADING; i < place_count(table->rows); i++) {
            Cell cell = cell_at(table, position_at(table->rows, i), position_at(table->cols, j));
            *width = (int)max_int(*width, count_characters(cell.text));
        }
        total += GAP + *width;
    }
    return total;
}

static void add_table(Text *text, Value value, int indent, int width) {
    Shape shape = value_shape(value);
    Table table = {value, .rows = ends_of(shape.rows, SHOWN_ROWS)};
    int widths[MAX_COLUMNS + 2];
    int64_t room = min_int(min_int(shape.cols, MAX_COLUMNS), max_int(width / (GAP + 4), 1));
    do {
        table.cols = ends_of(shape.cols, room);
        table.decimals = value.type == TYPE_MATRIX ? choose_decimals(&table) : -1;
    } while (indent + measure(&table, widths) > width && --room > 0);
    for (int64_t i = HEADING; i < place_count(table.rows); i++) {
        for (int64_t j = HEADING; j < place_count(table.cols); j++) {
            Cell cell = cell_at(&table, position_at(table.rows, i), position_at(table.cols, j));
            int gap = j == HEADING ? indent : GAP;
            text_repeat(text, ' ', (size_t)(gap + widths[j + 1] - count_characters(cell.text)));
            text_add(text, cell.text);
        }
        text_add(text, "\n");
    }
}

static void add_quoted(Text *text, const String *string) {
    Span kept = span_cut((Span){string->chars, string->chars + string->length}, SUMMARY_BYTES);
    text_add(text, "\"");
    for (const char *c = kept.begin; c < kept.end; c++) {
        text_add(text, *c == '\n' ? "\\n" : *c == '"' ? "\\\"" : is_control(*c) ? " " : "");
        text_add_bytes(text, c, *c != '"' && !is_control(*c));
    }
    text_add(text, (size_t)span_length(kept) < string->length ? "\"..." : "\"");
}

void show_size(Text *text, size_t bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 999.5 && unit + 1 < COUNT_OF(units); unit++) {
        size /= 1000;
    }
    text_format(text, "%.3g %s", size, units[unit]);
}

size_t matrix_bytes(const Matrix *matrix) {
    size_t count = (size_t)matrix_value_count(matrix);
    size_t pattern =
        matrix_is_sparse(matrix) ? count * sizeof(int32_t) + matrix->row_starts->bytes : 0;
    return count * precision_size(matrix->precision) + pattern;
}

static void add_storage(Text *text, const Matrix *matrix) {
    if (matrix_is_sparse(matrix)) {
        text_format(text, ", sparse with %" PRId64 " stored", matrix->entries);
    } else {
        text_add(text, ", dense");
    }
    text_add(text, matrix->precision == PRECISION_SINGLE ? ", float32, " : ", ");
    show_size(text, matrix_bytes(matrix));
}

void show_summary(Text *text, Value value) {
    if (value.type == TYPE_STRING) {
        add_quoted(text, value.string);
    } else if (type_is_number(value.type)) {
        value_spell(text, value);
    } else {
        text_add(text, strchr(value_describe(value).text, ' ') + 1); // without its article
    }
    if (value.type == TYPE_MATRIX) {
        add_storage(text, value.matrix);
    }
}

static void add_value(Text *text, Value value, int depth, int width);

static void add_entries(Text *text, const List *list, int depth, int width) {
    Ends ends = ends_of(list->count, SHOWN_ROWS);
    for (int64_t place = 0; place < place_count(ends); place++) {
        int64_t position = position_at(ends, place);
        text_repeat(text, ' ', (size_t)depth * INDENT);
        if (position == ELIDED) {
            text_add(text, "...\n");
            continue;
        }
        Entry entry = list->entries[position];
        if (entry.name.type == TYPE_STRING) {
            text_format(text, "%s: ", text_cell(span_of(entry.name.string->chars)).text);
        } else {
            text_format(text, "[%" PRId64 "]: ", position + 1);
        }
        add_value(text, entry.value, depth, width);
    }
}

// Inside a list, only a table that is small is shown.
static void add_value(Text *text, Value value, int depth, int width) {
    show_summary(text, value);
    text_add(text, "\n");
    if (value.type == TYPE_LIST && depth < SHOWN_DEPTH) {
        add_entries(text, value.list, depth + 1, width);
    } else if ((value.type == TYPE_MATRIX || value.type == TYPE_FRAME) &&
               shape_cells(value_shape(value)) > 0 &&
               (depth == 0 || (depth == 1 && value_shape(value).rows <= SHOWN_ROWS / 2))) {
        add_table(text, value, depth ? 2 * INDENT : 0, width);
    }
}

void show_value(Text *text, Value value, int width) {
    if (value.type != TYPE_STRING) {
        add_value(text, value, 0, width > 0 ? width : DEFAULT_WIDTH);
        return;
    }
    const String *string = value.string;
    text_add_bytes(text, string->chars, string->length);
    text_add(text, string->length > 0 && string->chars[string->length - 1] == '\n' ? "" : "\n");
}
