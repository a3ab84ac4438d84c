#include "lib/base/memory.h"
#include "lib/frame/frame.h"

FrameColumn *column_new(DatumType type, int64_t rows, Error *error) {
    FrameColumn *column = memory_allocate(1, sizeof *column);
    if (!column) {
        error_set(error, "out of memory");
        return NULL;
    }
    *column = (FrameColumn){1, .type = type};
    if (column_grow(column, rows, error) != STATUS_OK) {
        column_release(column);
        return NULL;
    }
    return column;
}

void column_release(FrameColumn *column) {
    if (column && drop_reference(&column->references)) {
        buffer_free(column->slots);
        text_free(&column->heap);
        memory_free(column);
    }
}

Status column_grow(FrameColumn *column, int64_t rows, Error *error) {
    if (rows > column->capacity || !column->slots) {
        int64_t capacity = max_int(rows, 2 * column->capacity);
        Slot *slots = buffer_allocate(capacity, sizeof(Slot) + sizeof(bool));
        if (!slots) {
            return FAIL(error, "out of memory for a column of %" PRId64 " rows", rows);
        }
        bool *present = (bool *)(slots + capacity);
        if (column->rows > 0) {
            memcpy(slots, column->slots, column->rows * sizeof(Slot));
            memcpy(present, column->present, column->rows);
        }
        buffer_free(column->slots);
        column->slots = slots;
        column->present = present;
        column->capacity = capacity;
    }
    if (rows > column->rows) {
        memset(column->present + column->rows, 0, rows - column->rows);
    }
    column->rows = rows;
    return STATUS_OK;
}

static int64_t add_string(Text *heap, Span string) {
    int64_t start = (int64_t)heap->length;
    uint32_t length = (uint32_t)span_length(string);
    text_add_bytes(heap, (const char *)&length, sizeof length);
    text_add_bytes(heap, string.begin, length);
    return start;
}

// Skipped if memory is short: the column is as good without it.
static void collect_garbage(FrameColumn *column) {
    size_t live = column->heap.length - column->garbage;
    Text heap = {memory_allocate(live + 1, 1), .capacity = live + 1};
    if (!heap.chars) {
        return;
    }
    for (int64_t row = 0; row < column->rows; row++) {
        if (column->present[row]) {
            column->slots[row].integer = add_string(&heap, column_get(column, row).string);
        }
    }
    text_free(&column->heap);
    column->heap = heap;
    column->garbage = 0;
}

static Status set_string(FrameColumn *column, int64_t row, Datum datum, Error *error) {
    if (column->present[row]) {
        column->garbage += sizeof(uint32_t) + span_length(column_get(column, row).string);
        column->present[row] = false;
        if (column->garbage > column->heap.length / 2 + column->rows) {
            collect_garbage(column);
        }
    }
    if (datum.type == DATUM_NULL) {
        return STATUS_OK;
    }
    if (span_length(datum.string) > UINT32_MAX) {
        return FAIL(error, "a cell of a frame holds 4 GiB at most");
    }
    column->slots[row].integer = add_string(&column->heap, datum.string);
    column->present[row] = !column->heap.failed;
    return column->heap.failed ? FAIL_MEMORY(error) : STATUS_OK;
}

Status column_set(FrameColumn *column, int64_t row, Datum datum, Error *error) {
    Spelling room;
    if (datum.type != column->type) {
        TRY(datum_convert(&datum, column->type, &room, error));
    }
    if (column->type == DATUM_STRING) {
        return set_string(column, row, datum, error);
    }
    column->slots[row].integer = datum.integer;
    column->present[row] = datum.type != DATUM_NULL;
    return STATUS_OK;
}

Status column_copy(FrameColumn *to, int64_t to_row, const FrameColumn *from, int64_t from_row,
                   int64_t count, Error *error) {
    if (to->type == from->type && to->type != DATUM_STRING && count > 0) {
        memcpy(to->slots + to_row, from->slots + from_row, count * sizeof(Slot));
        memcpy(to->present + to_row, from->present + from_row, count);
        return STATUS_OK;
    }
    for (int64_t i = 0; i < count; i++) {
        TRY(column_set(to, to_row + i, column_get(from, from_row + i), error));
    }
    return STATUS_OK;
}
