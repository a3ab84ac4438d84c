// Finding several errors in one go: after each, the statement at fault is made harmless and the
// script is compiled again.
#include "lang/modules.h"
#include "lang/tree.h"

// Beyond these, a first mistake is the likelier cause.
enum { MAX_ERRORS = 20 };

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
            const Expression *target = statement->targets.items[i];
            target = target->kind == EXPRESSION_INDEX ? target->operands.items[INDEXED] : target;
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

void report_further_errors(Compiler *compiler, Text *report) {
    int count = 1;
    for (Site site = compiler->failure.site; compiler->script && site.source && count < MAX_ERRORS;
         count++) {
        if (defuse_at(compiler, site) != STATUS_OK || compile_again(compiler) == STATUS_OK) {
            break;
        }
        Site next = compiler->failure.site;
        if (next.source == site.source && next.offset == site.offset) {
            break;
        }
        site = next;
        report_error(report, site, compiler->failure.error.message);
    }
    if (count > 1) {
        text_format(report, "gram: %s%d errors\n", count == MAX_ERRORS ? "stopped after " : "",
                    count);
    }
}
