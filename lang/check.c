// Finding several errors in one go: after each, the statement at fault is made harmless and the
// script is parsed or compiled again.
#include "lang/modules.h"
#include "lang/tree.h"

#include <stdlib.h>

// Beyond these, a first mistake is the likelier cause.
enum { MAX_ERRORS = 20 };

typedef struct Found {
    Site site;
    Error error;
} Found;

typedef struct Errors {
    Found items[MAX_ERRORS];
    int count;
} Errors;

typedef struct Search {
    uint32_t offset;
    Statement *current, *found;
} Search;

static void note_statement(void *context, Statement *statement) {
    Search *search = context;
    search->current = statement;
    search->found = statement->offset == search->offset ? statement : search->found;
}

static void note_expression(void *context, Expression *expression) {
    Search *search = context;
    bool is_at_label = expression->label && expression->label_offset == search->offset;
    search->found =
        is_at_label || expression->offset == search->offset ? search->current : search->found;
}

static void trust_loop(void *context, Statement *statement) {
    (void)context;
    statement->is_parallel = statement->is_checked = false;
}

// The statement still assigns its targets, so that their readers are not blamed.
static void defuse(Arena *arena, Statement *statement) {
    Maker maker = {arena, statement->offset};
    Expression *one = make_int(maker, 1);
    if (statement->kind == STATEMENT_FOR) {
        statement->from = statement->to = one;
        statement->step = NULL;
    } else if (statement->kind == STATEMENT_IF || statement->kind == STATEMENT_WHILE) {
        statement->value = one;
    } else {
        Statement *block = make_if(maker, one);
        for (int i = 0; i < statement->targets.count; i++) {
            const Expression *target = without_subscripts(statement->targets.items[i]);
            PUSH(arena, block->body, make_assignment(maker, target->name, one));
        }
        *statement = *block;
    }
}

static Status defuse_at(Compiler *compiler, Site site) {
    COMPILER_ENTRY(compiler);
    const Module *module = site_module(site);
    Search search = {.offset = site.offset};
    walk_module(&(Walker){note_statement, note_expression, &search}, module);
    if (!search.found) {
        return STATUS_DECLINED;
    }
    defuse(&compiler->arena, search.found);
    // What is left of a parfor's body says nothing true about its iterations.
    walk_module(&(Walker){.statement = trust_loop}, module);
    return STATUS_OK;
}

static void note_error(Errors *errors, Site site, const Error *error) {
    errors->items[errors->count++] = (Found){site, *error};
}

static void find_errors_of_meaning(Compiler *compiler, Errors *errors) {
    const Failure *failure = &compiler->failure;
    for (Site site = errors->items[0].site; errors->count < MAX_ERRORS; site = failure->site) {
        if (defuse_at(compiler, site) != STATUS_OK || compile_again(compiler) == STATUS_OK ||
            !failure->site.source ||
            (failure->site.source == site.source && failure->site.offset == site.offset)) {
            return;
        }
        note_error(errors, failure->site, &failure->error);
    }
}

static bool parses(Compiler *compiler, const char *text) {
    Arena *scratch = &compiler->scratch;
    compiler->failure.statement = NULL;
    compiler->failure.wants_more_text = false;
    if (setjmp(compiler->failure.escape)) {
        arena_free(scratch);
        return false;
    }
    parse_module(&(Module){.source = {"", text}}, scratch, scratch);
    arena_free(scratch);
    return true;
}

// Blanks a statement up to the end of the fault's line, and any block that it has opened by then.
// A fault that starts its line is more likely where the next statement begins.
static bool blank_statement(char *text, const char *statement, uint32_t offset) {
    Span line = site_line_text((Site){&(Source){.text = text}, .offset = offset});
    char *begin = text + ((statement ? statement : line.begin) - text);
    bool starts_line = span_trimmed(line).begin == text + offset && begin < text + offset;
    const char *end = starts_line ? line.begin : line.end;
    bool has_changed = false;
    int depth = 0;
    for (char *c = begin; *c && (c < end || depth > 0); c++) {
        depth += (*c == '{') - (*c == '}');
        if (depth < 0 && c > begin) {
            break;
        }
        has_changed |= !is_blank(*c);
        *c = *c == '\n' ? '\n' : ' ';
    }
    return has_changed;
}

// Works on a copy, whose offsets are those of the source.
static void find_syntax_errors(Compiler *compiler, const Source *source, Errors *errors) {
    const Failure *failure = &compiler->failure;
    size_t bytes = strlen(source->text) + 1;
    char *text = arena_try_allocate(&compiler->arena, bytes);
    if (!text) {
        return;
    }
    memcpy(text, source->text, bytes);
    for (bool is_first = true;
         errors->count < MAX_ERRORS && !parses(compiler, text) && failure->site.source;
         is_first = false) {
        uint32_t offset = failure->site.offset;
        // An `else` may have lost its `if` to the blanking.
        if (!is_first && !failure->wants_more_text && strncmp(text + offset, "else", 4) != 0) {
            note_error(errors, (Site){source, .offset = offset}, &failure->error);
        }
        if (failure->wants_more_text || !blank_statement(text, failure->statement, offset)) {
            return;
        }
    }
}

static int in_order(const void *a, const void *b) {
    Site left = ((const Found *)a)->site;
    Site right = ((const Found *)b)->site;
    int order = strcmp(left.source->path, right.source->path);
    return order ? order : (left.offset > right.offset) - (left.offset < right.offset);
}

void report_all_errors(Compiler *compiler, Text *report) {
    Errors errors = {0};
    const Source *source = compiler->failure.site.source;
    note_error(&errors, compiler->failure.site, &compiler->failure.error);
    if (source && !parses(compiler, source->text)) {
        find_syntax_errors(compiler, source, &errors);
    } else if (source && compiler->script) {
        find_errors_of_meaning(compiler, &errors);
    }
    qsort(errors.items, (size_t)errors.count, sizeof(Found), in_order);
    text_clear(report);
    for (int i = 0; i < errors.count; i++) {
        report_error(report, errors.items[i].site, errors.items[i].error.message);
    }
    if (errors.count > 1) {
        text_format(report, "gram: %s%d errors\n",
                    errors.count == MAX_ERRORS ? "stopped after " : "", errors.count);
    }
}
