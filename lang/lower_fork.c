// What a for or parfor loop needs, beyond a plain loop, for its turns to be spread over threads.
#include "lang/lower.h"

static bool is_assigned(void *lowering, const char *name) {
    const Variable *variable = map_get(&((Lowering *)lowering)->scope->variables_by_name, name);
    return variable && variable->is_assigned && !variable->lost_at.source;
}

Fork *add_fork(Lowering *lowering, const Statement *loop) {
    Fork *fork = NEW(lowering->arena, Fork);
    LoopPlan *plan = fork->plan = NEW(&lowering->compiler->arena, LoopPlan);
    PUSH(lowering->arena, lowering->graph->forks, fork);
    plan->site = lowering_site(lowering, loop->offset);
    if (loop->kind == STATEMENT_WHILE) {
        plan->obstacle = "its turns are not counted beforehand";
        return fork;
    }
    plan->counter_name = loop->targets.items[0]->name;
    plan->is_parfor = loop->is_parallel;
    if (!loop->is_parallel && !lowering->compiler->options.optimizes) {
        plan->obstacle = "the optimizer is off";
        return fork;
    }
    fork->found = analyze_loop(lowering->arena, lowering->module, loop, is_assigned, lowering);
    plan->obstacle = fork->found.breaks ? "it may break" : NULL;
    plan->may_fuse = !fork->found.breaks && lowering->compiler->options.optimizes;
    for (int i = 0; i < fork->found.writes.count; i++) {
        const LoopWrite *write = &fork->found.writes.items[i];
        plan->may_fuse &= write->may_fuse;
        if (write->obstacle && !plan->obstacle) {
            plan->obstacle = arena_format(&lowering->compiler->arena, "%s", write->obstacle);
        }
    }
    return fork;
}

void lower_fork(Lowering *lowering, Fork *fork, Block *body, Block *done) {
    LoopPlan *plan = fork->plan;
    if (plan->obstacle && !plan->may_fuse && !plan->is_parfor) {
        jump_to(lowering, body);
        return;
    }
    fork->body = body;
    fork->done = done;
    for (int i = 0; i < fork->found.writes.count; i++) {
        const char *name = fork->found.writes.items[i].variable.name;
        PUSH(lowering->arena, fork->written, named_variable(lowering, name));
    }
    fork->counter = named_variable(lowering, plan->counter_name);
    Block *block = new_block(lowering);
    jump_to(lowering, block);
    start_block(lowering, block);
    Nodes assumed = {0};
    Names lists[] = {fork->found.counts, fork->found.sized};
    for (int list = 0; list < 2; list++) {
        for (int i = 0; i < lists[list].count; i++) {
            Variable *variable = named_variable(lowering, lists[list].items[i]);
            PUSH(lowering->arena, assumed, variable_value(lowering, variable));
        }
    }
    plan->assumed_counts = fork->found.counts.count;
    end_block(lowering, OP_FORK, plan->site.offset, assumed.count, assumed.items, body, NULL);
    block->exit->detail.loop = plan;
}

Node **check_parfor(Lowering *lowering, const Statement *loop, const Fork *fork) {
    Node **before = NEW_ARRAY(lowering->arena, Node *, fork->found.writes.count);
    for (int i = 0; i < fork->found.writes.count; i++) {
        LoopWrite write = fork->found.writes.items[i];
        if (loop->is_checked && write.conflict && !write.is_tolerated) {
            LOWERING_FAIL(lowering, write.offset,
                          "parfor iterations are not independent: %s (check=0 skips this check)",
                          write.conflict);
        }
        before[i] = variable_value(lowering, named_variable(lowering, write.variable.name));
        if (loop->is_checked && write.kind == WRITE_ACCUMULATES) {
            add_internal_call(lowering, "parfor accumulator", write.offset, 1, &before[i]);
        }
    }
    return before;
}

void leave_parfor(Lowering *lowering, const Statement *loop, const Fork *fork, Node **before) {
    for (int i = 0; i < fork->found.writes.count; i++) {
        LoopWrite write = fork->found.writes.items[i];
        Variable *variable = fork->written.items[i];
        if (write.kind == WRITE_LOCAL) {
            assign_variable(lowering, variable, add_constant(lowering, (Scalar){0}));
            variable->is_assigned = false;
            variable->first_read = (Site){0};
        } else if (write.kind != WRITE_PARTS && !loop->is_checked) {
            Node *versions[] = {before[i], variable_value(lowering, variable)};
            assign_variable(lowering, variable,
                            add_internal_call(lowering, "parfor merge", write.offset, 2, versions));
        } else if (write.kind == WRITE_WHOLE) {
            variable->lost_at = lowering_site(lowering, write.offset);
        }
    }
}
