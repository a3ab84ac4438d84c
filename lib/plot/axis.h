// The scale from data to canvas along one direction, and its ticks.
#ifndef GRAM_PLOT_AXIS_H
#define GRAM_PLOT_AXIS_H

#include "lib/base/number.h"

#include <math.h>
#include <stdbool.h>

// Of the values that can be shown.
typedef struct Bounds {
    double low, high;
} Bounds;

#define NO_BOUNDS ((Bounds){INFINITY, -INFINITY})

static inline bool is_shown(double value, bool is_log) {
    return isfinite(value) && (!is_log || value > 0);
}

static inline void bounds_include(Bounds *bounds, double value) {
    bounds->low = value < bounds->low ? value : bounds->low;
    bounds->high = value > bounds->high ? value : bounds->high;
}

// 0 at the low bound and 1 at the high. Halving first keeps the differences finite.
static inline double bounds_share(Bounds bounds, double value) {
    return (value / 2 - bounds.low / 2) / (bounds.high / 2 - bounds.low / 2);
}

static inline double bounds_value(Bounds bounds, double share) {
    return bounds.low * (1 - share) + bounds.high * share;
}

// Bounds that are empty, or too close to be divided, give way to some that will do.
Bounds bounds_opened(Bounds bounds, bool is_log);

enum { MAX_TICKS = 24 };

typedef struct Tick {
    double place;
    char label[NUMBER_CHARS];
} Tick;

typedef struct Axis {
    Bounds bounds; // logarithms on a log axis
    bool is_log;
    bool counts;       // ticks only at whole numbers
    double start, end; // the places of the bounds
    Tick ticks[MAX_TICKS];
    int tick_count, longest_label;
} Axis;

Axis axis_over(Bounds data, bool is_log);

// Lays the axis between two places, with ticks at round values about `spacing` apart.
void axis_lay(Axis *axis, double start, double end, double spacing);

// NaN for a value that cannot be shown.
static inline double axis_place(const Axis *axis, double value) {
    if (!is_shown(value, axis->is_log)) {
        return NAN;
    }
    double share = bounds_share(axis->bounds, axis->is_log ? log10(value) : value);
    return axis->start + (axis->end - axis->start) * share;
}

#endif
