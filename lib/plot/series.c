// Lines and points, with their legend.
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/plot/bitmap.h"
#include "lib/plot/label.h"
#include "lib/plot/layout.h"

#include <float.h>

enum { MAX_STROKES = 10000 }; // with more points in all, series are drawn by what they cover
enum { CROWD = 300 };         // more points get smaller dots
enum { KEY_LETTERS = 6 };     // a sample of a series, with a gap on either side

static double coordinate(Coordinates along, int64_t i) {
    return along.matrix ? matrix_load(along.matrix, along.first + i * along.step) : (double)(i + 1);
}

// A little more than the data needs, so that a round value just beyond it gets its tick.
static Axis axis_around(Bounds data, bool is_log) {
    Axis axis = axis_over(data, is_log);
    double room = axis.bounds.high / 60 - axis.bounds.low / 60;
    axis.bounds =
        (Bounds){fmax(axis.bounds.low - room, -DBL_MAX), fmin(axis.bounds.high + room, DBL_MAX)};
    return axis;
}

static void choose_axes(Layout *layout) {
    const Figure *figure = layout->figure;
    Bounds xs = NO_BOUNDS;
    Bounds ys = NO_BOUNDS;
    bool counts = true;
    for (const Series *s = figure->series; s < figure->series + figure->series_count; s++) {
        for (int64_t i = 0; i < s->length; i++) {
            Point data = {coordinate(s->x, i), coordinate(s->y, i)};
            if (is_shown(data.x, figure->is_x_log) && is_shown(data.y, figure->is_y_log)) {
                bounds_include(&xs, data.x);
                bounds_include(&ys, data.y);
                counts = counts && data.x == floor(data.x);
            }
        }
    }
    layout->x = axis_around(xs, figure->is_x_log);
    layout->y = axis_around(ys, figure->is_y_log);
    layout->x.counts = counts;
}

static bool find_point(const Layout *layout, const Series *series, int64_t i, Point *point) {
    *point = (Point){axis_place(&layout->x, coordinate(series->x, i)),
                     axis_place(&layout->y, coordinate(series->y, i))};
    return !isnan(point->x + point->y);
}

static Pen pen_for(const Layout *layout, int index, bool joins) {
    const Metrics *m = &layout->canvas->metrics;
    bool is_crowded = layout->figure->series[index].length > CROWD;
    double width = joins ? m->line_width : is_crowded ? m->dot_width / 2 : m->dot_width;
    return (Pen){ROLE_DATA, series_color(index), width, index};
}

static Status stroke_each(const Layout *layout, int index, bool joins, Error *error) {
    const Series *series = &layout->figure->series[index];
    Canvas *canvas = layout->canvas;
    Point *points = memory_allocate(series->length, sizeof(Point));
    if (!points) {
        return FAIL_MEMORY(error);
    }
    int count = 0;
    for (int64_t i = 0; i < series->length; i++) {
        bool is_found = find_point(layout, series, i, &points[count]);
        count += is_found;
        if (count > 0 && (!joins || !is_found || i == series->length - 1)) {
            canvas->stroke(canvas, pen_for(layout, index, count > 1), points, count);
            count = 0;
        }
    }
    memory_free(points);
    return STATUS_OK;
}

// While the points stay in one column of dots, they only lengthen an upright line.
static void trace(const Layout *layout, const Series *series, bool joins, double grain,
                  Bitmap bitmap) {
    Point last = {NAN, NAN};
    Bounds upright = NO_BOUNDS;
    for (int64_t i = 0; i <= series->length; i++) {
        Point at = {NAN, NAN};
        bool is_found = i < series->length && find_point(layout, series, i, &at);
        at = is_found ? (Point){floor(at.x / grain) + 0.5, at.y / grain} : (Point){NAN, NAN};
        if (!isnan(last.x) && (!joins || at.x != last.x)) {
            bitmap_trace(bitmap, (Point){last.x, upright.low}, (Point){last.x, upright.high}, 1);
            upright = NO_BOUNDS;
            if (joins && is_found) {
                bitmap_trace(bitmap, last, at, 1);
            }
        }
        bounds_include(&upright, at.y);
        last = at;
    }
}

static void stroke_runs(Canvas *canvas, Pen pen, double grain, Bitmap bitmap) {
    for (int col = 0; col < bitmap.cols; col++) {
        for (int row = 0, first = 0; row <= bitmap.rows; row++) {
            if (row < bitmap.rows && *bitmap_dot(bitmap, col, row)) {
                continue;
            }
            if (row > first) {
                double x = (col + 0.5) * grain;
                Point ends[] = {{x, (first + 0.5) * grain}, {x, (row - 0.5) * grain}};
                canvas->stroke(canvas, pen, ends, row - first > 1 ? 2 : 1);
            }
            first = row + 1;
        }
    }
}

// The output then grows with the picture's size, and not with the data's.
static Status stroke_covered(const Layout *layout, int index, bool joins, Error *error) {
    Canvas *canvas = layout->canvas;
    double grain = joins ? canvas->metrics.grain : 1;
    Bitmap bitmap = {(int)(layout->size.x / grain), .rows = (int)(layout->size.y / grain)};
    if (!(bitmap.dots = memory_allocate_zeroed(bitmap.cols, bitmap.rows))) {
        return FAIL_MEMORY(error);
    }
    trace(layout, &layout->figure->series[index], joins, grain, bitmap);
    stroke_runs(canvas, pen_for(layout, index, joins), grain, bitmap);
    memory_free(bitmap.dots);
    return STATUS_OK;
}

// Of the longest name, as far as a quarter of the width holds it; 0 without a legend.
static int name_letters(const Layout *layout) {
    const Metrics *m = &layout->canvas->metrics;
    int longest = 0;
    for (int i = 0; i < layout->figure->series_count; i++) {
        const char *name = layout->figure->series[i].name;
        int letters = name ? label_of(name, (int)(m->width / m->letter / 4)).letters : 0;
        longest = (int)max_int(longest, letters);
    }
    return longest;
}

static void draw_key(const Layout *layout, int index, Point at, int letters) {
    const Series *series = &layout->figure->series[index];
    Canvas *canvas = layout->canvas;
    double letter = canvas->metrics.letter;
    if (series->style & STYLE_LINES) {
        Point ends[] = {{at.x + 2.25 * letter, at.y}, {at.x + 4.75 * letter, at.y}};
        canvas->stroke(canvas, pen_for(layout, index, true), ends, 2);
    }
    if (series->style & STYLE_POINTS) {
        canvas->stroke(canvas, pen_for(layout, index, false), &(Point){at.x + 3.5 * letter, at.y},
                       1);
    }
    at.x += KEY_LETTERS * letter;
    canvas->text(canvas, at, ANCHOR_START, label_of(series->name, letters).chars);
}

// It stands beside the data, so that it hides none.
static void draw_legend(const Layout *layout, int letters) {
    const Figure *figure = layout->figure;
    Canvas *canvas = layout->canvas;
    const Metrics *m = &canvas->metrics;
    Point at = {layout->box.right, layout->box.top + m->line / 2};
    for (int i = 0; i < figure->series_count; i++) {
        if (!figure->series[i].name) {
            continue;
        }
        if (at.y + m->line > layout->box.bottom && i < figure->series_count - 1) {
            canvas->text(canvas, (Point){at.x + KEY_LETTERS * m->letter, at.y}, ANCHOR_START, "…");
            return;
        }
        draw_key(layout, i, at, letters);
        at.y += m->line;
    }
}

Status draw_series(Layout *layout, Error *error) {
    int letters = name_letters(layout);
    choose_axes(layout);
    layout_axes(layout, letters > 0 ? KEY_LETTERS + letters : 3, false);
    TRY(layout_begin(layout, error));
    for (int i = 0; i < layout->figure->series_count; i++) {
        const Series *series = &layout->figure->series[i];
        bool is_long = series->length * layout->figure->series_count > MAX_STROKES;
        for (Style style = STYLE_LINES; style <= STYLE_POINTS; style++) {
            if (series->style & style) {
                TRY((is_long ? stroke_covered : stroke_each)(layout, i, style == STYLE_LINES,
                                                             error));
            }
        }
    }
    if (letters > 0) {
        draw_legend(layout, letters);
    }
    return STATUS_OK;
}
