// What -stats reports: time by instruction and device.
#ifndef GRAM_INTERP_DIAGNOSTICS_STATS_H
#define GRAM_INTERP_DIAGNOSTICS_STATS_H

#include "lib/base/text.h"

#include <stdint.h>

enum { MAX_STATS_ROWS = 1024 }; // more than there are kinds of instruction, on two devices

typedef struct StatsRow {
    const char *instruction, *device; // compared by address
    int64_t count, nanoseconds;
} StatsRow;

typedef struct Stats {
    int64_t compile_nanoseconds, run_nanoseconds;
    int64_t counted_nanoseconds; // in all rows
    int row_count;
    StatsRow rows[MAX_STATS_ROWS];
} Stats;

extern const char stats_cpu[];

void stats_add(Stats *stats, const char *instruction, const char *device, int count,
               int64_t nanoseconds);

// Shows the `shown` costliest rows.
void stats_report(Stats *stats, int shown, Text *out);

#endif
