// Figures as text. A character is two units wide and four high, as are the dots of braille.
#include "lib/base/terminal.h"

#include "lib/base/memory.h"
#include "lib/frame/unicode.h"
#include "lib/plot/bitmap.h"
#include "lib/plot/layout.h"

enum { CELL_WIDTH = 2, CELL_HEIGHT = 4 };
enum { BRAILLE = 0x2800, UPPER_HALF = 0x2580, LOWER_HALF = 0x2584, FULL_BLOCK = 0x2588 };
enum { LEFT = 1, RIGHT = 2, UP = 4, DOWN = 8 };

// It shows its character, or else its arms of an axis, or else the dots that lie in it.
typedef struct Cell {
    uint32_t code;
    int arms;
    Color color, background; // 0 for the terminal's own
} Cell;

typedef struct TerminalCanvas {
    Canvas canvas;
    bool has_color;
    int rows, cols;
    Cell *cells;
    Bitmap bitmap; // its ink is 1 + the series
    Cell outside;
} TerminalCanvas;

static Cell *cell_at(Canvas *canvas, int row, int col) {
    TerminalCanvas *t = (TerminalCanvas *)canvas;
    bool is_inside = row >= 0 && row < t->rows && col >= 0 && col < t->cols;
    return is_inside ? &t->cells[row * t->cols + col] : &t->outside;
}

static Status begin(Canvas *canvas, Point size, Error *error) {
    TerminalCanvas *t = (TerminalCanvas *)canvas;
    t->rows = (int)(size.y / CELL_HEIGHT);
    t->cols = (int)(size.x / CELL_WIDTH);
    t->cells = memory_allocate_zeroed(t->rows, t->cols * sizeof(Cell));
    t->bitmap = (Bitmap){t->cols * CELL_WIDTH, .rows = t->rows * CELL_HEIGHT};
    t->bitmap.dots = memory_allocate_zeroed(t->bitmap.cols, t->bitmap.rows);
    return t->cells && t->bitmap.dots ? STATUS_OK : FAIL_MEMORY(error);
}

// A rule is level or upright. One that stays in its cell, a tick, gives that cell an arm.
static void draw_rule(Canvas *canvas, Point from, Point to) {
    int arm = to.x < from.x ? LEFT : to.x > from.x ? RIGHT : to.y < from.y ? UP : DOWN;
    int row = (int)(from.y / CELL_HEIGHT);
    int col = (int)(from.x / CELL_WIDTH);
    cell_at(canvas, row, col)->arms |= arm;
    while (row != (int)(to.y / CELL_HEIGHT) || col != (int)(to.x / CELL_WIDTH)) {
        row += (arm == DOWN) - (arm == UP);
        col += (arm == RIGHT) - (arm == LEFT);
        cell_at(canvas, row, col)->arms |= arm < UP ? LEFT | RIGHT : UP | DOWN;
    }
}

// A wide pen, which makes only dots, fills the half of a cell that it touches.
static void stroke(Canvas *canvas, Pen pen, const Point *points, int count) {
    Bitmap bitmap = ((TerminalCanvas *)canvas)->bitmap;
    uint8_t ink = (uint8_t)(1 + pen.series);
    if (pen.role == ROLE_AXIS) {
        draw_rule(canvas, points[0], points[1]);
    } else if (pen.width > 1) {
        Point corner = {2 * floor(points->x / 2), 2 * floor(points->y / 2)};
        bitmap_trace(bitmap, corner, (Point){corner.x + 1, corner.y}, ink);
        corner.y++;
        bitmap_trace(bitmap, corner, (Point){corner.x + 1, corner.y}, ink);
    } else if (pen.role == ROLE_DATA) {
        for (int i = 0; i < count; i++) {
            bitmap_trace(bitmap, points[i - (i > 0)], points[i], ink);
        }
    }
}

// A column takes the bar at its middle, or the tallest of those that are narrower than it.
static void bar(Canvas *canvas, Color color, Box box) {
    int first = (int)lround(box.left / CELL_WIDTH);
    int end = (int)lround(box.right / CELL_WIDTH);
    if (first == end) {
        first = (int)(box.left / CELL_WIDTH);
        end = first + 1;
    }
    for (int col = first; col < end; col++) {
        int eighths = (int)lround((box.bottom - box.top) * 8 / CELL_HEIGHT);
        for (int row = (int)(box.bottom / CELL_HEIGHT) - 1; eighths > 0; row--, eighths -= 8) {
            Cell *cell = cell_at(canvas, row, col);
            cell->code = (uint32_t)max_int(cell->code, UPPER_HALF + min_int(eighths, 8));
            cell->color = color;
        }
    }
}

static void text(Canvas *canvas, Point at, Anchor anchor, const char *label) {
    Span rest = {label, label + strlen(label)};
    int col = (int)lround(at.x / CELL_WIDTH - anchor_share(anchor) * (double)unicode_length(rest));
    while (rest.begin < rest.end) {
        cell_at(canvas, (int)(at.y / CELL_HEIGHT), col++)->code = unicode_take(&rest);
    }
}

static Color sample(const Raster *raster, Box box, double x, double y) {
    int row = (int)((y - box.top) / (box.bottom - box.top) * raster->rows);
    int col = (int)((x - box.left) / (box.right - box.left) * raster->cols);
    return raster->pixels[row * raster->cols + col];
}

// Green follows lightness closely in both palettes.
static Cell shaded(Color upper, Color lower) {
    static const uint32_t shades[] = {' ', 0x2591, 0x2592, 0x2593, FULL_BLOCK};
    int green =
        (int)((upper ? upper : lower) >> 8 & 0xff) + (int)((lower ? lower : upper) >> 8 & 0xff);
    return (Cell){.code = upper || lower ? shades[green * COUNT_OF(shades) / 511] : '?'};
}

static Cell halved(Color upper, Color lower) {
    return upper ? (Cell){UPPER_HALF, .color = upper, lower}
                 : (Cell){lower ? LOWER_HALF : ' ', .color = lower};
}

static void image(Canvas *canvas, Box box, const Raster *raster) {
    for (int y = (int)box.top; y < box.bottom; y += CELL_HEIGHT) {
        for (int x = (int)box.left; x < box.right; x += CELL_WIDTH) {
            Color upper = sample(raster, box, x + 1, y + 1);
            Color lower = sample(raster, box, x + 1, y + 3);
            *cell_at(canvas, y / CELL_HEIGHT, x / CELL_WIDTH) =
                ((TerminalCanvas *)canvas)->has_color ? halved(upper, lower) : shaded(upper, lower);
        }
    }
}

// The last series to cross a cell colours it. Without colour, all but the first have a mark.
static Cell dotted(const TerminalCanvas *t, int row, int col) {
    static const int bits[CELL_WIDTH][CELL_HEIGHT] = {{1, 2, 4, 0x40}, {8, 0x10, 0x20, 0x80}};
    static const char marks[] = "+ox*#%=";
    uint32_t dots = 0;
    int series = 0;
    for (int x = 0; x < CELL_WIDTH; x++) {
        for (int y = 0; y < CELL_HEIGHT; y++) {
            int ink = *bitmap_dot(t->bitmap, col * CELL_WIDTH + x, row * CELL_HEIGHT + y);
            dots |= ink ? bits[x][y] : 0;
            series = (int)max_int(series, ink - 1);
        }
    }
    if (!t->has_color && series > 0) {
        return (Cell){.code = (uint32_t)marks[(series - 1) % (COUNT_OF(marks) - 1)]};
    }
    return dots ? (Cell){BRAILLE + dots, .color = series_color(series)} : (Cell){.code = ' '};
}

static Cell resolve(const TerminalCanvas *t, int row, int col) {
    static const uint32_t joints[] = U" ╴╶─╵┘└┴╷┐┌┬│┤├┼";
    Cell cell = t->cells[row * t->cols + col];
    return cell.code ? cell : cell.arms ? (Cell){.code = joints[cell.arms]} : dotted(t, row, col);
}

static void set_color(Text *out, int ground, Color *current, Color color) {
    if (color != *current && color) {
        text_format(out, "\033[%d8;2;%u;%u;%um", ground, color >> 16 & 0xff, color >> 8 & 0xff,
                    color & 0xff);
    } else if (color != *current) {
        text_format(out, "\033[%d9m", ground);
    }
    *current = color;
}

static void spell_row(const TerminalCanvas *t, int row, Text *out) {
    int end = t->cols;
    while (end > 0 && resolve(t, row, end - 1).code == ' ') {
        end--;
    }
    Cell current = {0};
    for (int col = 0; col <= end; col++) {
        Cell cell = col < end ? resolve(t, row, col) : (Cell){.code = '\n'};
        if (t->has_color) {
            set_color(out, 3, &current.color, cell.color);
            set_color(out, 4, &current.background, cell.background);
        }
        char bytes[4];
        text_add_bytes(out, bytes, unicode_encode(cell.code, bytes));
    }
}

static Metrics metrics_for(TerminalSize size) {
    return (Metrics){.width = CELL_WIDTH * fmax(40, fmin(size.cols, 100)),
                     .height = CELL_HEIGHT * fmax(12, fmin(size.rows - 4, 24)),
                     .letter = CELL_WIDTH,
                     .line = CELL_HEIGHT,
                     .inset = 0.5,
                     .tick = 0.25,
                     .line_width = 1,
                     .dot_width = 2,
                     .grain = 1,
                     .pixel = CELL_WIDTH};
}

Status figure_to_text(const Figure *figure, FILE *stream, Text *out, Error *error) {
    TerminalCanvas t = {{metrics_for(terminal_size(stream)), begin, stroke, bar, text, image},
                        .has_color = terminal_has_color(stream)};
    Status status = figure_draw(figure, &t.canvas, error);
    for (int row = 0; status == STATUS_OK && row < t.rows; row++) {
        spell_row(&t, row, out);
    }
    memory_free(t.cells);
    memory_free(t.bitmap.dots);
    return out->failed ? FAIL_MEMORY(error) : status;
}
