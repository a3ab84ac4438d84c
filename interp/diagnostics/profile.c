#include "interp/diagnostics/watch.h"
#include "interp/show.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/span.h"

#include <stdlib.h>

enum { SHOWN_LINES = 20, SHOWN_BYTES = 60, NEGLIGIBLE_PART = 1000 };

typedef struct Line {
    Site site;
    int number;
    int64_t nanoseconds, visits;
    size_t largest_result, peak_growth;
} Line;

struct Profile {
    Failure failure;
    Arena arena;
    bool has_failed;
    ARRAY(Line **) lines_by_code; // for each Code by its id, the line of each instruction
    Map lines_by_key;
    ARRAY(Line *) lines;
    Line *current, *next;
    int64_t since;
    size_t peak;
};

Profile *profile_new(void) {
    Profile *profile = memory_allocate_zeroed(1, sizeof(Profile));
    if (profile) {
        profile->arena.failure = &profile->failure;
    }
    return profile;
}

void profile_free(Profile *profile) {
    if (profile) {
        arena_free(&profile->arena);
        memory_free(profile);
    }
}

typedef struct Key {
    char text[48];
} Key;

static Key key_of(Site site) {
    Key key;
    snprintf(key.text, sizeof key.text, "%p %p", (const void *)site.source,
             (const void *)site_line_text(site).begin);
    return key;
}

static Line *line_at(Profile *profile, Site site) {
    Key key = key_of(site);
    Line *line = map_get(&profile->lines_by_key, key.text);
    if (!line) {
        line = NEW(&profile->arena, Line);
        *line = (Line){site, .number = site_line(site)};
        PUSH(&profile->arena, profile->lines, line);
        map_set(&profile->arena, &profile->lines_by_key,
                arena_copy(&profile->arena, key.text, strlen(key.text)), line);
    }
    return line;
}

static void learn_lines(Profile *profile, const Code *code) {
    if (setjmp(profile->failure.escape)) {
        profile->has_failed = true;
        return;
    }
    while (profile->lines_by_code.count <= code->id) {
        PUSH(&profile->arena, profile->lines_by_code, NULL);
    }
    Line **lines = NEW_ARRAY(&profile->arena, Line *, code->instructions.count);
    for (int i = 0; i < code->instructions.count; i++) {
        const Instruction *instruction = &code->instructions.items[i];
        if (site_has_place(instruction->site) && instruction->opcode != OP_RETURN) {
            lines[i] = line_at(profile, instruction->site);
        }
    }
    profile->lines_by_code.items[code->id] = lines;
}

bool profile_leaves_line(Profile *profile, const Code *code, const Instruction *next) {
    if (!profile->has_failed &&
        (code->id >= profile->lines_by_code.count || !profile->lines_by_code.items[code->id])) {
        learn_lines(profile, code);
    }
    profile->next = profile->has_failed
                        ? NULL
                        : profile->lines_by_code.items[code->id][next - code->instructions.items];
    return profile->next && profile->next != profile->current;
}

void profile_pause(Profile *profile) {
    int64_t now = clock_nanoseconds();
    size_t peak = buffer_peak_bytes();
    if (profile->current) {
        profile->current->nanoseconds += now - profile->since;
        profile->current->peak_growth += peak - profile->peak;
    }
    profile->current = NULL;
    profile->since = now;
    profile->peak = peak;
}

void profile_enter_line(Profile *profile) {
    profile_pause(profile);
    profile->current = profile->next;
    profile->current->visits++;
}

void profile_add_result(Profile *profile, const Matrix *matrix) {
    Line *line = profile->current;
    size_t bytes = matrix_bytes(matrix);
    if (line && bytes > line->largest_result) {
        line->largest_result = bytes;
    }
}

// The steps of a pipeline take turns on each block, so they cannot be timed apart.
void profile_add_deferred(Profile *profile, const DeferredWork *work) {
    int64_t share = work->nanoseconds / work->origin_count;
    for (int i = 0; i < work->origin_count; i++) {
        Site site = ((const Instruction *)work->origins[i])->site;
        Line *line = site.source ? map_get(&profile->lines_by_key, key_of(site).text) : NULL;
        if (line) {
            line->nanoseconds += share;
            profile->since += share;
        }
    }
}

static int slower_first(const void *a, const void *b) {
    int64_t left = (*(Line *const *)a)->nanoseconds;
    int64_t right = (*(Line *const *)b)->nanoseconds;
    return (left < right) - (left > right);
}

static void add_size(Text *out, size_t bytes) {
    Text size = {0};
    if (bytes > 0) {
        show_size(&size, bytes);
    }
    text_format(out, " %9s", text_string(&size));
    text_free(&size);
}

static void add_line(Text *out, const Line *line, int64_t total) {
    text_format(out, "%8.3f %5.1f%% %9" PRId64, (double)line->nanoseconds / 1e9,
                100 * (double)line->nanoseconds / (double)total, line->visits);
    add_size(out, line->largest_result);
    add_size(out, line->peak_growth);
    const char *path = line->site.source->path;
    const char *slash = strrchr(path, '/');
    Span text = span_trimmed(site_line_text(line->site));
    Span shown = span_cut(text, SHOWN_BYTES);
    text_format(out, "  %s:%d  %.*s%s\n", slash ? slash + 1 : path, line->number,
                (int)span_length(shown), shown.begin, shown.end < text.end ? "..." : "");
}

void profile_report(Profile *profile, Text *out) {
    profile_pause(profile);
    Line **lines = profile->lines.items;
    int64_t total = 1;
    for (int i = 0; i < profile->lines.count; i++) {
        total += lines[i]->nanoseconds;
    }
    if (lines) {
        qsort(lines, (size_t)profile->lines.count, sizeof(Line *), slower_first);
        text_format(out, "%8s %6s %9s %9s %9s  line\n", "seconds", "share", "visits", "result",
                    "peak rise");
    }
    for (int i = 0; lines && i < profile->lines.count && i < SHOWN_LINES; i++) {
        if (lines[i]->nanoseconds * NEGLIGIBLE_PART > total || lines[i]->peak_growth > 0) {
            add_line(out, lines[i], total);
        }
    }
    text_add(out, profile->has_failed ? "the profile is incomplete: out of memory\n" : "");
    arena_free(&profile->arena);
    *profile = (Profile){.arena.failure = &profile->failure};
}
