// Pictures of matrices: as text for a terminal, as SVG or as PNG.
#ifndef GRAM_PLOT_FIGURE_H
#define GRAM_PLOT_FIGURE_H

#include "lib/base/text.h"
#include "lib/matrix/matrix.h"

#include <stdio.h>

// More could not be told apart.
enum { MAX_SERIES = 64, MAX_BINS = 10000 };

typedef enum FigureKind { FIGURE_SERIES, FIGURE_HISTOGRAM, FIGURE_IMAGE } FigureKind;

typedef enum Style { STYLE_LINES = 1, STYLE_POINTS = 2, STYLE_BOTH = 3 } Style;

// Cells `first`, `first + step` and so on of a dense matrix. Without a matrix: 1, 2, 3...
typedef struct Coordinates {
    const Matrix *matrix;
    int64_t first, step;
} Coordinates;

typedef struct Series {
    Coordinates x, y;
    int64_t length;
    Style style;
    const char *name; // NULL keeps it out of the legend
} Series;

// It borrows everything. The matrices are on the host, and no label is NULL.
typedef struct Figure {
    FigureKind kind;
    const char *title, *x_label, *y_label;
    bool is_x_log, is_y_log;
    Series series[MAX_SERIES];
    int series_count;
    const Matrix *cells; // of a histogram or an image, in either storage
    int bins;            // 0 to have them chosen
    bool is_gray;
} Figure;

// Each adds to `out`. The text takes its size, and whether it has colour, from `stream`.
Status figure_to_text(const Figure *figure, FILE *stream, Text *out, Error *error);
Status figure_to_svg(const Figure *figure, Text *out, Error *error);

// The path ends in .svg or .png.
Status figure_save(const Figure *figure, const char *path, Error *error);

#endif
