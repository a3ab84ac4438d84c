#include "lib/plot/axis.h"

#include <float.h>
#include <stdio.h>

Bounds bounds_opened(Bounds bounds, bool is_log) {
    if (bounds.low > bounds.high) {
        return is_log ? (Bounds){1, 10} : (Bounds){0, 1};
    }
    double size = fmax(fabs(bounds.low), fabs(bounds.high));
    if (bounds.high - bounds.low > fmax(size * 1e-12, is_log ? 0 : 1e-300)) {
        return bounds;
    }
    double room = size > 1e-290 || is_log ? size / 10 : 1;
    return (Bounds){fmax(bounds.low - room, -DBL_MAX), fmin(bounds.high + room, DBL_MAX)};
}

Axis axis_over(Bounds data, bool is_log) {
    data = bounds_opened(data, is_log);
    if (is_log) {
        data = bounds_opened((Bounds){log10(data.low), log10(data.high)}, false);
    }
    return (Axis){.bounds = data, .is_log = is_log};
}

// The step of 1, 2 or 5 times a power of ten that cuts the bounds most nearly into `parts`.
static double round_step(Bounds bounds, double parts) {
    double even = bounds.high / parts - bounds.low / parts;
    double power = pow(10, floor(log10(even)));
    double digit = even / power;
    return power * (digit < 1.5 ? 1 : digit < 3.2 ? 2 : digit < 7.1 ? 5 : 10);
}

// The label has the digits to tell `value` from its neighbours `step` away.
static void add_tick(Axis *axis, double value, double step, double largest) {
    double place = axis_place(axis, value);
    bool is_inside = (place - axis->start) * (axis->end - place) > -1e-3;
    if (!is_inside || axis->tick_count == MAX_TICKS) {
        return;
    }
    Tick *tick = &axis->ticks[axis->tick_count++];
    int last_digit = (int)floor(log10(step) + 1e-9);
    int first_digit = (int)floor(log10(largest) + 1e-9);
    int digits = first_digit > last_digit ? first_digit - last_digit + 1 : 1;
    bool is_plain = first_digit >= -4 && (first_digit < 7 || digits + 4 > first_digit);
    int length = is_plain ? snprintf(tick->label, NUMBER_CHARS, "%.*f",
                                     last_digit < 0 ? -last_digit : 0, value)
                          : snprintf(tick->label, NUMBER_CHARS, "%.*g", digits, value);
    tick->place = place;
    axis->longest_label = length > axis->longest_label ? length : axis->longest_label;
}

static void add_even_ticks(Axis *axis, Bounds values, double parts) {
    double step = fmax(round_step(values, parts), axis->counts ? 1 : DBL_MIN);
    double first = floor(values.low / step);
    for (int i = 0; i <= 2 * MAX_TICKS; i++) {
        add_tick(axis, (first + i) * step, step, fmax(fabs(values.low), fabs(values.high)));
    }
}

// Powers of ten; with room, their doubles and halves too; within one decade, even steps.
static void add_log_ticks(Axis *axis, double parts) {
    Bounds powers = axis->bounds;
    double decades = powers.high - powers.low;
    if (decades < 1) {
        Bounds values = {pow(10, powers.low), fmin(pow(10, powers.high), DBL_MAX)};
        add_even_ticks(axis, values, parts);
        return;
    }
    int step = (int)fmax(1, round_step(powers, parts));
    for (int power = (int)floor(powers.low / step) * step; power < powers.high + 1; power += step) {
        double value = pow(10, power);
        add_tick(axis, value, value, value);
        if (decades < 2 || 2 * decades < parts) {
            add_tick(axis, 2 * value, value, value);
            add_tick(axis, 5 * value, value, value);
        }
    }
}

void axis_lay(Axis *axis, double start, double end, double spacing) {
    double parts = fmax(3, fabs(end - start) / spacing);
    axis->start = start;
    axis->end = end;
    if (axis->is_log) {
        add_log_ticks(axis, parts);
    } else {
        add_even_ticks(axis, axis->bounds, parts);
    }
}
