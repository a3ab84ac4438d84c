// The one layout behind every output: where the data goes, and the axes and labels around it.
#ifndef GRAM_PLOT_LAYOUT_H
#define GRAM_PLOT_LAYOUT_H

#include "lib/plot/axis.h"
#include "lib/plot/canvas.h"
#include "lib/plot/figure.h"

extern const Metrics page_metrics; // of SVG and PNG

typedef struct Layout {
    const Figure *figure;
    Canvas *canvas;
    Axis x, y;
    Box box;    // of the data
    Point size; // of the whole
} Layout;

// Leaves room for so many letters in the labels of y's ticks, and to the right of the data.
void layout_place(Layout *layout, int left_letters, int right_letters);

// Places the data box and lays both axes along it. With `stands`, the data touches the x axis.
void layout_axes(Layout *layout, int right_letters, bool stands);

// Begins the canvas, and draws all but the data and what lies to its right.
Status layout_begin(const Layout *layout, Error *error);

// Labels the ticks of an upright axis, as far as they do not crowd each other.
void layout_label_upright(Canvas *canvas, const Axis *axis, double x, Anchor anchor);

Color series_color(int index);

// One for each kind of figure.
Status draw_series(Layout *layout, Error *error);
Status draw_histogram(Layout *layout, Error *error);
Status draw_image(Layout *layout, Error *error);

Status figure_draw(const Figure *figure, Canvas *canvas, Error *error);

// The room that ticks like between them.
static inline Point tick_spacing(const Metrics *metrics) {
    return (Point){13 * metrics->letter, 3 * metrics->line};
}

#endif
