#include "lib/plot/png.h"

#include <cairo.h>
#include <math.h>

enum { PIXELS_PER_UNIT = 2 };

typedef struct PngCanvas {
    Canvas canvas;
    cairo_t *cairo;
} PngCanvas;

static cairo_t *cairo_in_color(Canvas *canvas, Color color) {
    cairo_t *cairo = ((PngCanvas *)canvas)->cairo;
    cairo_set_source_rgb(cairo, (color >> 16 & 0xff) / 255.0, (color >> 8 & 0xff) / 255.0,
                         (color & 0xff) / 255.0);
    return cairo;
}

static Status check(cairo_status_t status, Error *error) {
    return status == CAIRO_STATUS_SUCCESS
               ? STATUS_OK
               : FAIL(error, "cannot make a PNG: %s", cairo_status_to_string(status));
}

static Status begin(Canvas *canvas, Point size, Error *error) {
    cairo_surface_t *surface = cairo_image_surface_create(
        CAIRO_FORMAT_RGB24, (int)(size.x * PIXELS_PER_UNIT), (int)(size.y * PIXELS_PER_UNIT));
    cairo_t *cairo = ((PngCanvas *)canvas)->cairo = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_paint(cairo_in_color(canvas, 0xffffff));
    cairo_scale(cairo, PIXELS_PER_UNIT, PIXELS_PER_UNIT);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_select_font_face(cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY); // a file has no subpixels
    cairo_set_font_options(cairo, options);
    cairo_font_options_destroy(options);
    return check(cairo_status(cairo), error);
}

static void stroke(Canvas *canvas, Pen pen, const Point *points, int count) {
    cairo_t *cairo = cairo_in_color(canvas, pen.color);
    cairo_set_line_width(cairo, pen.width);
    cairo_move_to(cairo, points->x, points->y);
    for (int i = count > 1; i < count; i++) {
        cairo_line_to(cairo, points[i].x, points[i].y);
    }
    cairo_stroke(cairo);
}

static void bar(Canvas *canvas, Color color, Box box) {
    cairo_t *cairo = cairo_in_color(canvas, color);
    cairo_rectangle(cairo, box.left, box.top, box.right - box.left, box.bottom - box.top);
    cairo_fill(cairo);
}

static void text(Canvas *canvas, Point at, Anchor anchor, const char *label) {
    cairo_t *cairo = cairo_in_color(canvas, TEXT_COLOR);
    double size = anchor == ANCHOR_TITLE ? TITLE_SIZE : FONT_SIZE;
    cairo_save(cairo);
    cairo_translate(cairo, at.x, at.y);
    cairo_rotate(cairo, anchor == ANCHOR_UPRIGHT ? -M_PI_2 : 0);
    cairo_set_font_size(cairo, size);
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, label, &extents);
    cairo_move_to(cairo, -anchor_share(anchor) * extents.x_advance, size / 3);
    cairo_show_text(cairo, label);
    cairo_restore(cairo);
}

static cairo_surface_t *raster_surface(const Raster *raster) {
    return cairo_image_surface_create_for_data((unsigned char *)raster->pixels, CAIRO_FORMAT_ARGB32,
                                               raster->cols, raster->rows,
                                               raster->cols * (int)sizeof(Color));
}

static void image(Canvas *canvas, Box box, const Raster *raster) {
    cairo_t *cairo = ((PngCanvas *)canvas)->cairo;
    cairo_surface_t *surface = raster_surface(raster);
    cairo_save(cairo);
    cairo_translate(cairo, box.left, box.top);
    cairo_scale(cairo, (box.right - box.left) / raster->cols,
                (box.bottom - box.top) / raster->rows);
    cairo_set_source_surface(cairo, surface, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cairo), CAIRO_FILTER_NEAREST);
    cairo_paint(cairo);
    cairo_restore(cairo);
    cairo_surface_destroy(surface);
}

static cairo_status_t add_bytes(void *out, const unsigned char *bytes, unsigned length) {
    text_add_bytes(out, (const char *)bytes, length);
    return ((Text *)out)->failed ? CAIRO_STATUS_NO_MEMORY : CAIRO_STATUS_SUCCESS;
}

static Status finish(cairo_t *cairo, Text *out, Error *error) {
    TRY(check(cairo_status(cairo), error));
    return check(cairo_surface_write_to_png_stream(cairo_get_target(cairo), add_bytes, out), error);
}

static Status render(Metrics metrics, Drawing *draw, const void *subject, Text *out, Error *error) {
    PngCanvas png = {.canvas = {metrics, begin, stroke, bar, text, image}};
    Status status = draw(subject, &png.canvas, error);
    if (status == STATUS_OK) {
        status = finish(png.cairo, out, error);
    }
    cairo_destroy(png.cairo);
    return status;
}

static Status encode(const Raster *raster, Text *out, Error *error) {
    cairo_surface_t *surface = raster_surface(raster);
    cairo_status_t status = cairo_surface_write_to_png_stream(surface, add_bytes, out);
    cairo_surface_destroy(surface);
    return check(status, error);
}

__attribute__((visibility("default"))) const PngModule gram_png_module = {render, encode};
