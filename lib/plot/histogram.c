// Bars that count a matrix's cells in bins of one width.
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/plot/layout.h"

enum { MOST_CHOSEN_BINS = 60 }; // each still has a column of its own in a terminal

typedef struct Histogram {
    Axis scale; // from 0 to `bins`
    int bins;
    double *counts;
} Histogram;

static int64_t unstored_zeros(const Matrix *cells) {
    return shape_cells(cells->shape) - matrix_value_count(cells);
}

// Rice's rule. Whole numbers get bins that each hold as many of them, lest the bars form a comb.
static Histogram choose_bins(const Figure *figure) {
    Bounds bounds = NO_BOUNDS;
    double count = figure->is_x_log ? 0 : (double)unstored_zeros(figure->cells);
    bool are_whole = !figure->is_x_log;
    if (count > 0) {
        bounds_include(&bounds, 0);
    }
    for (int64_t i = 0; i < matrix_value_count(figure->cells); i++) {
        double value = matrix_load(figure->cells, i);
        if (is_shown(value, figure->is_x_log)) {
            bounds_include(&bounds, value);
            are_whole = are_whole && fabs(value) < 1e11 && value == (double)(int64_t)value;
            count++;
        }
    }
    double bins = figure->bins ? figure->bins : fmin(ceil(2 * cbrt(count + 1)), MOST_CHOSEN_BINS);
    are_whole = are_whole && count > 0 && !figure->bins;
    if (are_whole) {
        double numbers = bounds.high - bounds.low + 1;
        double width = numbers <= MOST_CHOSEN_BINS ? 1 : ceil(numbers / bins);
        bins = ceil(numbers / width);
        bounds = (Bounds){bounds.low - 0.5, bounds.low - 0.5 + bins * width};
    }
    Histogram histogram = {axis_over(bounds, figure->is_x_log), .bins = (int)bins};
    histogram.scale.end = bins;
    histogram.scale.counts = are_whole;
    return histogram;
}

// A value on an edge belongs to the bin on its right, whatever the rounding.
static void count_value(Histogram *histogram, double value, int64_t times) {
    double place = axis_place(&histogram->scale, value);
    if (times > 0 && !isnan(place)) {
        histogram->counts[min_int((int64_t)(place + 1e-9), histogram->bins - 1)] += (double)times;
    }
}

static Axis count_axis(const Histogram *histogram, bool is_log) {
    Bounds bounds = {is_log ? 0.5 : 0, 1};
    for (int i = 0; i < histogram->bins; i++) {
        bounds.high = fmax(bounds.high, histogram->counts[i]);
    }
    Axis axis = axis_over(bounds, is_log);
    axis.counts = true;
    return axis;
}

static void draw_bars(const Layout *layout, const Histogram *histogram) {
    Canvas *canvas = layout->canvas;
    double width = (layout->x.end - layout->x.start) / histogram->bins;
    double gap = canvas->metrics.turns_text && width > 4 ? 0.5 : 0;
    for (int i = 0; i < histogram->bins; i++) {
        if (histogram->counts[i] > 0) {
            double left = layout->x.start + i * width;
            double top = fmin(axis_place(&layout->y, histogram->counts[i]),
                              layout->box.bottom - canvas->metrics.grain / 2);
            canvas->bar(canvas, series_color(0),
                        (Box){left + gap, top, left + width - gap, layout->box.bottom});
        }
    }
}

Status draw_histogram(Layout *layout, Error *error) {
    const Matrix *cells = layout->figure->cells;
    Histogram histogram = choose_bins(layout->figure);
    if (!(histogram.counts = memory_allocate_zeroed(histogram.bins, sizeof(double)))) {
        return FAIL_MEMORY(error);
    }
    count_value(&histogram, 0, unstored_zeros(cells));
    for (int64_t i = 0; i < matrix_value_count(cells); i++) {
        count_value(&histogram, matrix_load(cells, i), 1);
    }
    layout->x = histogram.scale;
    layout->y = count_axis(&histogram, layout->figure->is_y_log);
    layout_axes(layout, 3, true);
    Status status = layout_begin(layout, error);
    if (status == STATUS_OK) {
        draw_bars(layout, &histogram);
    }
    memory_free(histogram.counts);
    return status;
}
