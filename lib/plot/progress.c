#include "lib/plot/progress.h"

#include "lib/base/clock.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/plot/label.h"

#include <math.h>

enum { REDRAW_NANOSECONDS = 100000000, HOST_COLUMNS = 100 };

void progress_clear(Progress *progress) {
    if (progress->is_shown && progress->show) {
        progress->show(progress->context, "");
    } else if (progress->is_shown) {
        fputs("\r\033[K", stderr);
    }
    progress->is_shown = false;
}

static void add_bar(Text *line, double share, int width) {
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    for (int i = 0; i < width; i++) {
        text_add(line, eighths[(int)fmax(0, fmin(8, 8 * (share * width - i)))]);
    }
}

static void add_time_left(Text *line, double seconds) {
    if (seconds < 100) {
        text_format(line, ", %.0f s left", ceil(seconds));
    } else if (seconds < 6000) {
        text_format(line, ", %.0f min left", seconds / 60);
    } else if (seconds < 1e8) {
        text_format(line, ", %.1f h left", seconds / 3600);
    }
}

static void draw(const Progress *progress, const char *text) {
    int cols = progress->show ? HOST_COLUMNS : terminal_size(stderr).cols;
    double share = fmax(0, progress->done / progress->total);
    double seconds = (double)(progress->drawn_at - progress->started_at) / 1e9;
    Text line = {0};
    text_format(&line, "%3.0f%% │", floor(100 * share));
    add_bar(&line, share, (int)fmin(cols, 120) / 4);
    text_format(&line, "│ %.12g/%.12g", progress->done, progress->total);
    if (progress->done > progress->first) {
        add_time_left(&line, seconds * (progress->total - progress->done) /
                                 (progress->done - progress->first));
    }
    text_format(&line, "  %s", text);
    Label label = label_of(text_string(&line), cols - 1);
    if (progress->show) {
        progress->show(progress->context, label.chars);
    } else { // with wrapping off, even wide characters cannot push the bar onto a second line
        fprintf(stderr, "\r\033[?7l%s\033[K\033[?7h", label.chars);
    }
    text_free(&line);
}

void progress_report(Progress *progress, double done, double total, const char *text) {
    if (!progress->is_checked) {
        progress->has_terminal = terminal_takes_escapes(stderr);
        progress->is_checked = true;
    }
    if (!progress->has_terminal && !progress->show) {
        return;
    }
    int64_t now = clock_nanoseconds();
    if (done < progress->done || total != progress->total) {
        progress->first = done;
        progress->started_at = now;
    }
    progress->done = done;
    progress->total = total;
    if (!(done < total)) {
        progress_clear(progress);
    } else if (now - progress->drawn_at > REDRAW_NANOSECONDS) {
        progress->drawn_at = now;
        progress->is_shown = true;
        draw(progress, text);
    }
}
