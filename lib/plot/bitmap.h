// A grid of dots that lines are traced on.
#ifndef GRAM_PLOT_BITMAP_H
#define GRAM_PLOT_BITMAP_H

#include "lib/plot/canvas.h"

#include <math.h>

// Column by column; a dot holds 0 or the ink that last touched it.
typedef struct Bitmap {
    int cols, rows;
    uint8_t *dots;
} Bitmap;

static inline uint8_t *bitmap_dot(Bitmap bitmap, int col, int row) {
    return &bitmap.dots[(int64_t)col * bitmap.rows + row];
}

static inline void bitmap_trace(Bitmap bitmap, Point from, Point to, uint8_t ink) {
    int steps = (int)fmax(fabs(to.x - from.x), fabs(to.y - from.y)) + 1;
    Point step = {(to.x - from.x) / steps, (to.y - from.y) / steps};
    for (int i = 0; i <= steps; i++) {
        int col = (int)(from.x + i * step.x);
        int row = (int)(from.y + i * step.y);
        if (col >= 0 && col < bitmap.cols && row >= 0 && row < bitmap.rows) {
            *bitmap_dot(bitmap, col, row) = ink;
        }
    }
}

#endif
