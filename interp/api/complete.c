// Completion. The text is unfinished and may not parse, so only brackets and quotes are followed.
#include "interp/api/interpreter.h"
#include "lang/lexer.h"
#include "lang/modules.h"
#include "lang/names.h"
#include "lib/base/memory.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { MAX_BRACKETS = 64, NAME_BYTES = 256 };

typedef struct Surroundings {
    const char *quote;              // the string that the cursor is in, or NULL
    const char *open[MAX_BRACKETS]; // the brackets that it is in
    int depth;
    bool is_in_comment;
} Surroundings;

// Candidates follow each other in `found`, each with its terminator.
typedef struct Search {
    Text *found;
    size_t count;
    Span typed;
    Span kept; // goes before each name
    const char *suffix;
} Search;

static Surroundings surroundings_of(Span text) {
    Surroundings around = {0};
    for (const char *c = text.begin; c < text.end; c++) {
        if (around.is_in_comment) {
            around.is_in_comment = *c != '\n';
        } else if (around.quote) {
            around.quote = *c == *around.quote ? NULL : around.quote;
            c += *c == '\\' && c + 1 < text.end;
        } else if (*c == '"' || *c == '\'') {
            around.quote = c;
        } else if (strchr("([{", *c)) {
            around.open[around.depth++ % MAX_BRACKETS] = c;
        } else {
            around.depth -= around.depth > 0 && strchr(")]}", *c);
            around.is_in_comment = *c == '#';
        }
    }
    return around;
}

static void offer(void *context, Span name) {
    Search *search = context;
    size_t length = (size_t)span_length(search->typed);
    if ((size_t)span_length(name) >= length &&
        memcmp(name.begin, search->typed.begin, length) == 0) {
        text_format(search->found, "%.*s%.*s%s", (int)span_length(search->kept), search->kept.begin,
                    (int)span_length(name), name.begin, search->suffix);
        text_add_bytes(search->found, "", 1);
        search->count++;
    }
}

static NameVisitor offering(Search *search, const char *suffix) {
    search->suffix = suffix;
    return (NameVisitor){offer, search};
}

static void offer_files(Search *search, const char *root) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s%.*s.", root, *root ? "/" : "", (int)span_length(search->kept),
             search->kept.begin);
    DIR *folder = opendir(path);
    if (!folder) {
        return;
    }
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat status;
        bool is_hidden = *file->d_name == '.' && span_length(search->typed) == 0;
        if (!is_hidden && fstatat(dirfd(folder), file->d_name, &status, 0) == 0) {
            offering(search, S_ISDIR(status.st_mode) ? "/" : "");
            offer(search, span_of(file->d_name));
        }
    }
    closedir(folder);
}

static void offer_paths(Gram *gram, Search *search, bool is_sourced) {
    Span path = search->typed;
    const char *slash = memrchr(path.begin, '/', (size_t)span_length(path));
    search->kept = (Span){path.begin, slash ? slash + 1 : path.begin};
    search->typed.begin = search->kept.end;
    offer_files(search, "");
    for (const char *const *folder = gram->compiler.options.library_folders;
         is_sourced && *folder && !span_starts_with(path, "/"); folder++) {
        offer_files(search, *folder);
    }
}

// The name, with any alias, that ends at `end`.
static Span name_before(const char *text, const char *end) {
    const char *begin = end;
    while (begin > text && (is_name_character(begin[-1]) ||
                            (begin - text > 2 && begin[-1] == ':' && begin[-2] == ':'))) {
        begin -= begin[-1] == ':' ? 2 : 1;
    }
    return (Span){begin, end};
}

static Meaning meaning_of(Gram *gram, Span name) {
    char copy[NAME_BYTES];
    snprintf(copy, sizeof copy, "%.*s", (int)span_length(name), name.begin);
    Meaning meaning;
    Status status = session_look_up(&gram->compiler, gram->session.definitions, copy, &meaning);
    return status == STATUS_OK ? meaning : (Meaning){0};
}

// Where an argument starts, the names of the function's parameters.
static void offer_labels(Gram *gram, Search *search, const char *text, Span function) {
    Span before = span_trimmed((Span){text, search->typed.begin});
    if (span_length(function) == 0 || !strchr("(,", before.end[-1])) {
        return;
    }
    Callee callee = meaning_of(gram, function).callee;
    if (callee.function || callee.native) {
        visit_parameters(offering(search, "="),
                         callee.function ? callee.function->parameters : callee.native->parameters);
    }
}

static void offer_names(Gram *gram, Search *search) {
    static const char *const words[] = {"TRUE",  "FALSE",    "break",   "continue", "else",
                                        "for",   "function", "if",      "parfor",   "return",
                                        "while", "source(",  "exists(", "ifdef("};
    const Module *names = &gram->session.definitions->names;
    bool has_labels = search->count > 0;
    visit_parameters(offering(search, ""), session_variables(&gram->session));
    if (has_labels || span_length(search->typed) == 0) { // the rest would only be in the way
        return;
    }
    for (int i = 0; i < COUNT_OF(words); i++) {
        visit_name(offering(search, ""), words[i]);
    }
    visit_aliases(offering(search, "::"), names);
    visit_functions(offering(search, "("), names);
    visit_builtins(offering(search, "("), &gram->compiler);
}

static void offer_members(Gram *gram, Search *search, const char *colon) {
    const Module *module = meaning_of(gram, (Span){search->typed.begin, colon}).module;
    search->kept = (Span){search->typed.begin, colon + strlen("::")};
    search->typed.begin = search->kept.end;
    if (module) {
        visit_functions(offering(search, "("), module);
    }
}

static size_t search_at(Gram *gram, Search *search, Span text) {
    Surroundings around = surroundings_of(text);
    const char *bracket = around.depth > 0 ? around.open[(around.depth - 1) % MAX_BRACKETS] : NULL;
    Span function = bracket && *bracket == '(' ? name_before(text.begin, bracket)
                                               : (Span){text.begin, text.begin};
    Span word =
        around.quote ? (Span){around.quote + 1, text.end} : name_before(text.begin, text.end);
    search->typed = word;
    search->kept = (Span){word.begin, word.begin};
    const char *colon = span_find(word, ':');
    if (around.quote) {
        offer_paths(gram, search, span_equals(function, "source"));
    } else if (colon && !around.is_in_comment) {
        offer_members(gram, search, colon);
    } else if (!around.is_in_comment) {
        offer_labels(gram, search, text.begin, function);
        offer_names(gram, search);
    }
    return (size_t)(word.begin - text.begin);
}

static int alphabetically(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void sort_distinct(const char **items, const char *found, size_t count) {
    for (size_t i = 0; i < count; i++, found += strlen(found) + 1) {
        items[i] = found;
    }
    qsort(items, count, sizeof *items, alphabetically);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || strcmp(items[kept - 1], items[i]) != 0) {
            items[kept++] = items[i];
        }
    }
    items[kept] = NULL;
}

const char *const *gram_complete(Gram *gram, const char *text, size_t cursor, size_t *start) {
    static const char *const nothing[] = {NULL};
    Search search = {.found = &gram->answer};
    Span before = {text, text + strnlen(text, cursor)};
    text_clear(search.found);
    Run run = run_begin(gram);
    Status status = session_open(gram);
    *start = status == STATUS_OK ? search_at(gram, &search, before) : cursor;
    run_end(run, status);
    memory_free(gram->completions);
    gram->completions = memory_allocate(search.count + 1, sizeof(char *));
    if (!gram->completions || search.found->failed) {
        return nothing;
    }
    sort_distinct(gram->completions, text_string(search.found), search.count);
    return gram->completions;
}
