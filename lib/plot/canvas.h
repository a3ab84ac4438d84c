// What a figure is drawn on. Coordinates run right and down from the top left corner.
#ifndef GRAM_PLOT_CANVAS_H
#define GRAM_PLOT_CANVAS_H

#include "lib/base/error.h"
#include "lib/base/text.h"

#include <stdint.h>

typedef struct Point {
    double x, y;
} Point;

typedef struct Box {
    double left, top, right, bottom;
} Box;

typedef uint32_t Color; // 0xAARRGGBB, opaque or wholly clear

enum { TEXT_COLOR = 0x333333, FONT_SIZE = 12, TITLE_SIZE = 15 };

typedef enum Role { ROLE_DATA, ROLE_AXIS, ROLE_GRID } Role;

typedef struct Pen {
    Role role;
    Color color;
    double width;
    int series;
} Pen;

// Which part of a text lies at its point. A title and an upright text go by their middle.
typedef enum Anchor {
    ANCHOR_START,
    ANCHOR_MIDDLE,
    ANCHOR_END,
    ANCHOR_TITLE,
    ANCHOR_UPRIGHT
} Anchor;

// The share of a text's width that lies before its point.
static inline double anchor_share(Anchor anchor) {
    return anchor == ANCHOR_START ? 0 : anchor == ANCHOR_END ? 1 : 0.5;
}

typedef struct Raster {
    int rows, cols;
    Color *pixels;
} Raster;

typedef struct Metrics {
    double width, height; // the most that a figure may take
    double letter, line;  // the room for one character
    double margin;        // around the whole figure
    double inset;         // between the data and the axes
    double tick;
    double line_width, dot_width;
    double grain; // the finest detail that shows in a line
    double pixel; // the same in an image
    bool turns_text;
} Metrics;

// A back end's own state follows this in its struct, and records any failure to draw.
typedef struct Canvas Canvas;
struct Canvas {
    Metrics metrics;
    Status (*begin)(Canvas *canvas, Point size, Error *error);
    // A line through the points, with round ends: so one point makes a dot.
    void (*stroke)(Canvas *canvas, Pen pen, const Point *points, int count);
    void (*bar)(Canvas *canvas, Color color, Box box);
    void (*text)(Canvas *canvas, Point at, Anchor anchor, const char *label); // centred on at.y
    void (*image)(Canvas *canvas, Box box, const Raster *raster);
};

#endif
