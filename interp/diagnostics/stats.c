#include "interp/diagnostics/stats.h"

#include "lib/base/memory.h"

#include <inttypes.h>
#include <stdlib.h>

const char stats_cpu[] = "cpu";

void stats_add(Stats *stats, const char *instruction, const char *device, int count,
               int64_t nanoseconds) {
    stats->counted_nanoseconds += nanoseconds;
    StatsRow *row = stats->rows;
    StatsRow *end = row + stats->row_count;
    while (row < end && (row->instruction != instruction || row->device != device)) {
        row++;
    }
    if (row == end && stats->row_count == MAX_STATS_ROWS) {
        return;
    }
    stats->row_count += row == end;
    *row = (StatsRow){instruction, device, row->count + count, row->nanoseconds + nanoseconds};
}

static int costlier_first(const void *a, const void *b) {
    int64_t left = ((const StatsRow *)a)->nanoseconds;
    int64_t right = ((const StatsRow *)b)->nanoseconds;
    return (left < right) - (left > right);
}

void stats_report(Stats *stats, int shown, Text *out) {
    qsort(stats->rows, (size_t)stats->row_count, sizeof(StatsRow), costlier_first);
    text_format(out, "compile time: %.3f s\nrun time: %.3f s\npeak matrix memory: %.1f MB\n",
                (double)stats->compile_nanoseconds / 1e9, (double)stats->run_nanoseconds / 1e9,
                (double)buffer_peak_bytes() / 1e6);
    text_format(out, "%-26s %-7s %10s %10s\n", "instruction", "device", "seconds", "count");
    for (int i = 0; i < stats->row_count && i < shown; i++) {
        const StatsRow *row = &stats->rows[i];
        text_format(out, "%-26s %-7s %10.3f %10" PRId64 "\n", row->instruction, row->device,
                    (double)row->nanoseconds / 1e9, row->count);
    }
}
