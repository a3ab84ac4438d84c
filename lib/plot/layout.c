#include "lib/plot/layout.h"

#include "lib/base/integers.h"
#include "lib/plot/label.h"

#include <string.h>

const Metrics page_metrics = {.width = 720,
                              .height = 440,
                              .letter = 8,
                              .line = 22,
                              .margin = 12,
                              .inset = 4,
                              .tick = 4,
                              .line_width = 1.5,
                              .dot_width = 5,
                              .grain = 0.5,
                              .pixel = 1,
                              .turns_text = true};

// Each shows on a light and on a dark background.
Color series_color(int index) {
    static const Color colors[] = {0x2b7bd6, 0xe8801a, 0x2ea35c, 0xd9414e,
                                   0x9466d1, 0x1fb0bd, 0xdb6fb4, 0x9c9433};
    return colors[index % COUNT_OF(colors)];
}

void layout_place(Layout *layout, int left_letters, int right_letters) {
    const Figure *figure = layout->figure;
    const Metrics *m = &layout->canvas->metrics;
    bool has_y_label = *figure->y_label;
    int lines_above = (*figure->title != 0) + (has_y_label && !m->turns_text);
    double below = m->turns_text ? 1 : 2; // a terminal's axis takes a line of its own
    layout->box = (Box){
        m->margin + (has_y_label && m->turns_text) * m->line + (left_letters + 2) * m->letter,
        m->margin + lines_above * (m->line + m->margin / 2),
        m->width - m->margin - right_letters * m->letter,
        m->height - m->margin - (below + (*figure->x_label != 0)) * m->line,
    };
    layout->size = (Point){m->width, m->height};
}

void layout_axes(Layout *layout, int right_letters, bool stands) {
    const Metrics *m = &layout->canvas->metrics;
    const Box *box = &layout->box;
    layout_place(layout, 0, right_letters);
    axis_lay(&layout->y, box->bottom - (stands ? 0 : m->inset), box->top + m->inset,
             tick_spacing(m).y);
    layout_place(layout, layout->y.longest_label, right_letters);
    axis_lay(&layout->x, box->left + m->inset, box->right - m->inset, tick_spacing(m).x);
}

static void rule(Canvas *canvas, Role role, Point from, Point to) {
    Pen pen = {role, role == ROLE_GRID ? 0xe6e6e6 : 0x777777, .width = 1};
    canvas->stroke(canvas, pen, (Point[]){from, to}, 2);
}

// Where a thin line is sharp.
static double sharp(double place) {
    return floor(place) + 0.5;
}

static void draw_rules(const Layout *layout) {
    Canvas *canvas = layout->canvas;
    Box box = layout->box;
    Point corner = {box.left - 0.5, box.bottom + 0.5};
    for (int i = 0; i < layout->y.tick_count; i++) {
        double y = sharp(layout->y.ticks[i].place);
        if (layout->figure->kind != FIGURE_IMAGE) {
            rule(canvas, ROLE_GRID, (Point){box.left, y}, (Point){box.right, y});
        }
        rule(canvas, ROLE_AXIS, (Point){corner.x, y}, (Point){corner.x - canvas->metrics.tick, y});
    }
    for (int i = 0; i < layout->x.tick_count; i++) {
        double x = sharp(layout->x.ticks[i].place);
        if (layout->figure->kind == FIGURE_SERIES) {
            rule(canvas, ROLE_GRID, (Point){x, box.top}, (Point){x, box.bottom});
        }
        rule(canvas, ROLE_AXIS, (Point){x, corner.y}, (Point){x, corner.y + canvas->metrics.tick});
    }
    rule(canvas, ROLE_AXIS, corner, (Point){corner.x, box.top + 0.5});
    rule(canvas, ROLE_AXIS, corner, (Point){box.right - 0.5, corner.y});
}

void layout_label_upright(Canvas *canvas, const Axis *axis, double x, Anchor anchor) {
    double previous = INFINITY;
    for (const Tick *tick = axis->ticks; tick < axis->ticks + axis->tick_count; tick++) {
        if (fabs(tick->place - previous) >= canvas->metrics.line) {
            canvas->text(canvas, (Point){x, tick->place}, anchor, tick->label);
            previous = tick->place;
        }
    }
}

static void label_x_ticks(const Layout *layout, double y) {
    Canvas *canvas = layout->canvas;
    double letter = canvas->metrics.letter;
    double free_from = 0;
    for (const Tick *tick = layout->x.ticks; tick < layout->x.ticks + layout->x.tick_count;
         tick++) {
        double half = (double)strlen(tick->label) * letter / 2;
        if (tick->place - half >= free_from && tick->place + half <= layout->size.x) {
            canvas->text(canvas, (Point){tick->place, y}, ANCHOR_MIDDLE, tick->label);
            free_from = tick->place + half + letter;
        }
    }
}

static void write_label(Canvas *canvas, Point at, Anchor anchor, const char *text, double room) {
    if (*text) {
        canvas->text(canvas, at, anchor,
                     label_of(text, (int)(room / canvas->metrics.letter)).chars);
    }
}

static void draw_labels(const Layout *layout) {
    const Figure *figure = layout->figure;
    Canvas *canvas = layout->canvas;
    const Metrics *m = &canvas->metrics;
    Box box = layout->box;
    Point middle = {(box.left + box.right) / 2, (box.top + box.bottom) / 2};
    double first_line = m->margin + m->line / 2;
    double ticks_line = box.bottom + m->line * (m->turns_text ? 0.7 : 1.5);
    double width = layout->size.x - 2 * m->margin;
    write_label(canvas, (Point){layout->size.x / 2, first_line}, ANCHOR_TITLE, figure->title,
                width);
    write_label(canvas, (Point){middle.x, ticks_line + m->line}, ANCHOR_MIDDLE, figure->x_label,
                2 * fmin(middle.x, layout->size.x - middle.x));
    if (m->turns_text) {
        write_label(canvas, (Point){first_line, middle.y}, ANCHOR_UPRIGHT, figure->y_label,
                    2 * middle.y);
    } else {
        write_label(canvas, (Point){0, box.top - m->line / 2}, ANCHOR_START, figure->y_label,
                    width);
    }
    label_x_ticks(layout, ticks_line);
    layout_label_upright(canvas, &layout->y, box.left - m->letter * (m->turns_text ? 1 : 2),
                         ANCHOR_END);
}

Status layout_begin(const Layout *layout, Error *error) {
    TRY(layout->canvas->begin(layout->canvas, layout->size, error));
    draw_rules(layout);
    draw_labels(layout);
    return STATUS_OK;
}

Status figure_draw(const Figure *figure, Canvas *canvas, Error *error) {
    Layout layout = {figure, .canvas = canvas};
    return figure->kind == FIGURE_SERIES      ? draw_series(&layout, error)
           : figure->kind == FIGURE_HISTOGRAM ? draw_histogram(&layout, error)
                                              : draw_image(&layout, error);
}
