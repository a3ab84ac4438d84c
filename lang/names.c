#include "lang/names.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdio.h>

enum { LONGEST_GUESS = 64 };

void visit_name(NameVisitor visitor, const char *name) {
    if (!strchr(name, ' ')) { // otherwise it is the compiler's own
        visitor.visit(visitor.context, span_of(name));
    }
}

void visit_parameters(NameVisitor visitor, Parameters parameters) {
    for (int i = 0; i < parameters.count; i++) {
        visit_name(visitor, parameters.items[i].name);
    }
}

void visit_aliases(NameVisitor visitor, const Module *module) {
    for (int i = 0; i < module->imports.count; i++) {
        visit_name(visitor, module->imports.items[i].alias);
    }
}

void visit_functions(NameVisitor visitor, const Module *module) {
    for (int i = 0; i < module->functions.count; i++) {
        visit_name(visitor, module->functions.items[i]->name);
    }
}

static void visit_library(NameVisitor visitor, const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/builtin", folder);
    DIR *files = opendir(path);
    if (!files) {
        return;
    }
    for (const struct dirent *file; (file = readdir(files));) {
        const char *extension = strrchr(file->d_name, '.');
        if (extension && strcmp(extension, ".dml") == 0) {
            visitor.visit(visitor.context, (Span){file->d_name, extension});
        }
    }
    closedir(files);
}

void visit_builtins(NameVisitor visitor, const Compiler *compiler) {
    for (const Builtin *const *table = compiler->options.builtin_tables; *table; table++) {
        for (const Builtin *row = *table; row->names; row++) {
            Span rest = span_of(row->names);
            while (row->help && span_length(rest) > 0) {
                visitor.visit(visitor.context, span_take_until(&rest, '/'));
            }
        }
    }
    for (int i = 0; i < CELL_FUNCTION_COUNT; i++) {
        if (isalpha((unsigned char)*cell_functions[i].name)) {
            visit_name(visitor, cell_functions[i].name);
        }
    }
    for (const char *const *folder = compiler->options.library_folders; *folder; folder++) {
        visit_library(visitor, *folder);
    }
}

static bool is_same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

// How many letters must be added, dropped, changed or swapped with a neighbour, whatever their
// case.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int edits[LONGEST_GUESS + 1][LONGEST_GUESS + 1];
    for (int i = 0; i <= a_length; i++) {
        for (int j = 0; j <= b_length; j++) {
            int64_t fewest = i + j;
            if (i > 0 && j > 0) {
                fewest = min_int(min_int(edits[i - 1][j], edits[i][j - 1]) + 1,
                                 edits[i - 1][j - 1] + !is_same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
                fewest = min_int(fewest, edits[i - 2][j - 2] + 1);
            }
            edits[i][j] = (int)fewest;
        }
    }
    return edits[a_length][b_length];
}

static void consider(void *context, Span name) {
    Guess *guess = context;
    int length = (int)strnlen(guess->unknown, LONGEST_GUESS + 1);
    if (length > LONGEST_GUESS || span_length(name) > LONGEST_GUESS ||
        span_equals(name, guess->unknown)) {
        return;
    }
    int distance = edit_distance(guess->unknown, length, name.begin, (int)span_length(name));
    // People seldom get the first letter wrong, so that breaks ties.
    int score = 2 * (LONGEST_GUESS - distance) + (*name.begin == *guess->unknown);
    if (distance <= (length + 1) / 3 && score > guess->score) {
        guess->score = score;
        snprintf(guess->advice, sizeof guess->advice, "; did you mean '%.*s'?",
                 (int)span_length(name), name.begin);
    }
}

NameVisitor guessing(Guess *guess) {
    return (NameVisitor){consider, guess};
}
