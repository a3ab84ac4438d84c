#include "lang/usage.h"

#include <string.h>

// Accesses are compared in pairs, which only parfor is worth beyond this many.
enum { MOST_ACCESSES = 128 };

// Gives an access that only steers if there is no other.
static const Access *find_overlap(Analysis *analysis, const Usage *usage, bool *is_proved) {
    const Access *overlap = NULL;
    *is_proved = true;
    if (usage->accesses.count > MOST_ACCESSES && !analysis->loop->is_parallel) {
        return &usage->accesses.items[0];
    }
    for (int i = 0; i < usage->accesses.count; i++) {
        const Access *write = &usage->accesses.items[i];
        for (int j = 0; write->writes && j < usage->accesses.count; j++) {
            const Access *other = &usage->accesses.items[j];
            Separation found =
                other->index ? separation(analysis, write->index, other->index) : MAY_MEET;
            if (found == MAY_MEET && !other->steers) {
                return other;
            }
            overlap = found == MAY_MEET ? other : overlap;
            *is_proved &= found == STAY_APART;
        }
    }
    return overlap;
}

static bool keeps_to_fixed_cells(Analysis *analysis, const Usage *usage) {
    bool is_fixed = true;
    for (int i = 0; i < usage->accesses.count; i++) {
        const Expression *index = usage->accesses.items[i].index;
        is_fixed &= index && has_fixed_subscripts(analysis, index);
    }
    return is_fixed;
}

static void judge_parts(Analysis *analysis, const Usage *usage, LoopWrite *write) {
    bool is_proved = false;
    const Access *overlap = find_overlap(analysis, usage, &is_proved);
    write->kind = WRITE_PARTS;
    if (overlap) {
        write->conflict =
            arena_format(analysis->arena,
                         overlap->writes ? "several may write the same cells of '%s'"
                                         : "one may read cells of '%s' that another writes",
                         usage->name);
        write->offset = overlap->offset;
        write->is_tolerated = overlap->steers;
    }
    write->variable.role = !overlap && is_proved ? ROLE_DIVIDED
                           : usage->is_read      ? ROLE_CARRIED
                                                 : ROLE_SCATTERED;
    write->may_fuse = !overlap || keeps_to_fixed_cells(analysis, usage);
}

// Adding can broadcast a matrix to a larger size, which other iterations of a `for` must then see.
static bool is_reduced(const Analysis *analysis, const Usage *usage) {
    return (!usage->is_measured || analysis->loop->is_parallel) &&
           usage->whole_writes == usage->reductions && usage->accesses.count == usage->reductions &&
           (usage->accumulations == 0 || usage->reduction == CELL_ADD);
}

static void judge_whole(const Analysis *analysis, const Usage *usage, LoopWrite *write) {
    Arena *arena = analysis->arena;
    write->kind = usage->whole_writes ? WRITE_WHOLE : WRITE_ACCUMULATES;
    if (usage->whole_writes && usage->early_use) {
        write->conflict =
            arena_format(arena, "each reads the '%s' that another wrote", usage->name);
        write->offset = usage->early_use->offset;
    } else if (!usage->whole_writes && usage->accesses.count) {
        write->conflict = arena_format(arena, "'%s' is used while others add to it", usage->name);
        write->offset = usage->accesses.items[0].offset;
    }
    write->variable.role = !usage->early_use             ? ROLE_PRIVATE
                           : is_reduced(analysis, usage) ? ROLE_REDUCED
                                                         : ROLE_CARRIED;
    write->may_fuse = write->variable.role != ROLE_CARRIED;
}

static LoopWrite judge(Analysis *analysis, const Usage *usage) {
    LoopWrite write = {
        .offset = usage->first_write,
        .variable = {usage->name, .reduction = usage->reduction, .is_read = usage->is_read}};
    if (usage->whole_writes || usage->accumulations) {
        judge_whole(analysis, usage, &write);
    } else {
        judge_parts(analysis, usage, &write);
    }
    if (write.variable.role == ROLE_CARRIED) {
        write.obstacle =
            write.conflict ? write.conflict
                           : arena_format(analysis->arena,
                                          write.kind == WRITE_PARTS
                                              ? "the subscripts of '%s' cannot be proved to differ"
                                              : "the size of '%s' is used while others add to it",
                                          usage->name);
    }
    return write;
}

Dependences analyze_loop(Arena *arena, const Module *module, const Statement *loop,
                         bool (*is_outer)(void *context, const char *name), void *context) {
    Analysis analysis = {.arena = arena, .module = module, .loop = loop};
    note_statements(&analysis, loop->body);
    for (int i = 0; i < analysis.usages.count; i++) {
        const Usage *usage = analysis.usages.items[i];
        if (usage->whole_writes + usage->part_writes + usage->accumulations == 0 ||
            strcmp(usage->name, loop->targets.items[0]->name) == 0) {
            continue;
        }
        LoopWrite write = judge(&analysis, usage);
        if (usage->whole_writes && !is_outer(context, usage->name)) {
            write.kind = WRITE_LOCAL;
            write.conflict = NULL;
        }
        PUSH(arena, analysis.found.writes, write);
    }
    return analysis.found;
}
