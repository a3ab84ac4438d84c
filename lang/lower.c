// Building a graph: its blocks, nodes, variables and scopes.
#include "lang/lower.h"

#include "lang/modules.h"
#include "lang/names.h"

Site lowering_site(const Lowering *lowering, uint32_t offset) {
    return (Site){&lowering->module->source, lowering->scope->inlined, offset};
}

static Node *new_node(Lowering *lowering, int opcode, uint32_t offset) {
    Node *node = NEW(lowering->arena, Node);
    node->opcode = opcode;
    node->site = lowering_site(lowering, offset);
    node->block = lowering->block;
    return node;
}

// An inlined call or && can start a new block in the middle of an expression.
static Node *in_this_block(Lowering *lowering, Node *node) {
    if (node->block == lowering->block) {
        return node;
    }
    if (node->opcode == OP_CONSTANT) {
        return add_constant(lowering, node->constant);
    }
    if (!node->spill) {
        node->spill = new_variable(lowering, node->variable ? node->variable->name : NULL);
        PUSH(lowering->arena, node->block->stores, (Store){node->spill, node});
    }
    return variable_value(lowering, node->spill);
}

static Node *new_operation(Lowering *lowering, int opcode, uint32_t offset, int count,
                           Node *const *operands) {
    Node *node = new_node(lowering, opcode, offset);
    for (int i = 0; i < count; i++) {
        PUSH(lowering->arena, node->operands, in_this_block(lowering, operands[i]));
    }
    return node;
}

Node *add_node(Lowering *lowering, int opcode, uint32_t offset, int count, Node *const *operands) {
    Node *node = new_operation(lowering, opcode, offset, count, operands);
    PUSH(lowering->arena, lowering->block->nodes, node);
    return node;
}

Node *add_constant(Lowering *lowering, Scalar constant) {
    Node *node = add_node(lowering, OP_CONSTANT, 0, 0, NULL);
    node->constant = constant;
    return node;
}

Node *add_cast(Lowering *lowering, Node *value, Type type, uint32_t offset, const char *role,
               const char *name, const char *owner) {
    if (type == TYPE_NONE || node_is_omitted(value)) {
        return value;
    }
    if (lowering->by_cell) {
        return convert_cells(lowering, value, type, offset);
    }
    Node *cast = add_node(lowering, OP_CAST, offset, 1, &value);
    cast->detail.cast.type = type;
    cast->detail.cast.role = role;
    cast->detail.cast.name = name;
    cast->detail.cast.owner = owner;
    return cast;
}

Node *add_internal_call(Lowering *lowering, const char *builtin, uint32_t offset, int count,
                        Node *const *operands) {
    Node *call = add_node(lowering, OP_BUILTIN, offset, count, operands);
    call->detail.builtin = native_builtin(lowering->compiler, builtin)->builtin;
    return call;
}

Node *add_result(Lowering *lowering, Node *producer, TypeSet types) {
    Node *result = new_node(lowering, OP_RESULT, producer->site.offset);
    result->types = types;
    PUSH(lowering->arena, producer->results, result);
    return result;
}

Block *new_block(Lowering *lowering) {
    return NEW(lowering->arena, Block);
}

void start_block(Lowering *lowering, Block *block) {
    PUSH(lowering->arena, lowering->graph->blocks, block);
    lowering->block = block;
}

void end_block(Lowering *lowering, int opcode, uint32_t offset, int count, Node *const *operands,
               Block *next, Block *other) {
    lowering->block->exit = new_operation(lowering, opcode, offset, count, operands);
    lowering->block->next = next;
    lowering->block->other = other;
}

void jump_to(Lowering *lowering, Block *next) {
    end_block(lowering, OP_JUMP, 0, 0, NULL, next, NULL);
}

Choice begin_choice(Lowering *lowering, Node *test, uint32_t offset, int result_count) {
    Block *first = new_block(lowering);
    Choice choice = {new_block(lowering), new_block(lowering),
                     NEW_ARRAY(lowering->arena, Variable *, result_count), result_count};
    for (int i = 0; i < result_count; i++) {
        choice.merged[i] = new_variable(lowering, NULL);
    }
    end_block(lowering, OP_BRANCH, offset, 1, &test, first, choice.second);
    start_block(lowering, first);
    return choice;
}

void end_alternative(Lowering *lowering, Choice *choice, Node **results) {
    for (int i = 0; i < choice->count; i++) {
        assign_variable(lowering, choice->merged[i], results[i]);
    }
    jump_to(lowering, choice->done);
    start_block(lowering, choice->second ? choice->second : choice->done);
    for (int i = 0; !choice->second && i < choice->count; i++) {
        results[i] = variable_value(lowering, choice->merged[i]);
    }
    choice->second = NULL;
}

Variable *new_variable(Lowering *lowering, const char *name) {
    Variable *variable = NEW(lowering->arena, Variable);
    variable->name = name;
    variable->home = -1;
    PUSH(lowering->arena, lowering->graph->variables, variable);
    return variable;
}

Variable *named_variable(Lowering *lowering, const char *name) {
    Scope *scope = lowering->scope;
    Variable *variable = map_get(&scope->variables_by_name, name);
    if (!variable) {
        variable = new_variable(lowering, name);
        map_set(lowering->arena, &scope->variables_by_name, name, variable);
        PUSH(lowering->arena, scope->variables, variable);
    }
    return variable;
}

Node *variable_value(Lowering *lowering, Variable *variable) {
    if (variable->block != lowering->block) {
        variable->block = lowering->block;
        variable->store = -1;
        // Where a scope begins, only parameters are set, even if an inlined call runs again.
        bool is_unset = lowering->block == lowering->scope->entry && !variable->is_assigned &&
                        variable->name &&
                        map_get(&lowering->scope->variables_by_name, variable->name) == variable;
        variable->value = add_node(lowering, is_unset ? OP_CONSTANT : OP_GET, 0, 0, NULL);
        variable->value->variable = is_unset ? NULL : variable;
    }
    return variable->value;
}

static _Noreturn void fail_undefined(Lowering *lowering, Site site, const char *name) {
    const Scope *scope = lowering->scope;
    Guess guess = {.unknown = name};
    for (int i = 0; i < scope->variables.count; i++) {
        if (scope->variables.items[i]->is_assigned) {
            visit_name(guessing(&guess), scope->variables.items[i]->name);
        }
    }
    if (scope->function->is_top_level) {
        visit_parameters(guessing(&guess), lowering->compiler->session_variables);
    }
    visit_name(guessing(&guess), "TRUE");
    visit_name(guessing(&guess), "FALSE");
    FAIL_AT(&lowering->compiler->failure, site, "undefined variable '%s'%s", name,
            *guess.advice || scope->function->is_top_level
                ? guess.advice
                : " (a function sees only its parameters and its own variables)");
}

Node *read_variable(Lowering *lowering, const Expression *expression) {
    Variable *variable = named_variable(lowering, expression->name);
    if (!variable->is_assigned && expression->constant.type != TYPE_NONE) {
        return add_constant(lowering, expression->constant);
    }
    lowering->reads_by_defaults += lowering->default_depth > 0;
    Site site = lowering_site(lowering, expression->offset);
    if (variable->lost_at.source) {
        FAIL_AT(&lowering->compiler->failure, variable->lost_at,
                "parfor iterations are not independent: each overwrites '%s', which line %d reads",
                variable->name, site_line(site));
    }
    Node *value = variable_value(lowering, variable);
    if (node_is_omitted(value)) {
        fail_undefined(lowering, site, variable->name);
    }
    variable->first_read = variable->first_read.source ? variable->first_read : site;
    return value;
}

void assign_variable(Lowering *lowering, Variable *variable, Node *value) {
    Block *block = lowering->block;
    value = in_this_block(lowering, value);
    if (variable->block == block && variable->store >= 0) {
        block->stores.items[variable->store].value = value;
    } else {
        variable->store = block->stores.count;
        PUSH(lowering->arena, block->stores, (Store){variable, value});
    }
    variable->block = block;
    variable->value = value;
    variable->is_assigned = true;
    variable->lost_at = (Site){0};
    variable->first_stored_in = variable->first_stored_in ? variable->first_stored_in : block;
}

void enter_scope(Lowering *lowering, Scope *scope) {
    scope->caller = lowering->scope;
    scope->entry = lowering->block;
    lowering->scope = scope;
    lowering->module = scope->function->module;
}

// A result that some path leaves unset is an error only where the caller uses it.
Node *scope_result(Lowering *lowering, const Parameter *result) {
    Node *value = variable_value(lowering, named_variable(lowering, result->name));
    if (lowering->by_cell && result->type != TYPE_BOOLEAN) { // an int result keeps its fraction
        return value;
    }
    Node *cast = add_cast(lowering, value, result->type, result->offset, "result", result->name,
                          lowering->scope->function->name);
    if (cast != value && !lowering->by_cell) {
        cast->detail.cast.is_result = true;
    }
    return cast;
}

// An inlined call inside a loop must not see what its last run left in its variables.
static void unset_on_entry(Lowering *lowering, Variable *variable) {
    Block *entry = lowering->scope->entry;
    Node *nothing = new_node(lowering, OP_CONSTANT, 0);
    nothing->block = entry;
    PUSH(lowering->arena, entry->nodes, nothing);
    PUSH(lowering->arena, entry->stores, (Store){variable, nothing});
}

void leave_scope(Lowering *lowering) {
    const Scope *scope = lowering->scope;
    for (int i = 0; i < scope->variables.count; i++) {
        Variable *variable = scope->variables.items[i];
        if (variable->first_read.source && !variable->is_assigned) {
            fail_undefined(lowering, variable->first_read, variable->name);
        }
        if (scope->caller && variable->first_stored_in != scope->entry) {
            unset_on_entry(lowering, variable);
        }
    }
}

// Without `cell_calls` this is the trial that lower_cells.c describes, and gives them.
static Graph *build_graph(Compiler *compiler, const Function *function, CellCalls *cell_calls) {
    Arena *arena = &compiler->scratch;
    Graph *graph = NEW(arena, Graph);
    graph->arena = arena;
    Lowering lowering = {.compiler = compiler,
                         .arena = arena,
                         .graph = graph,
                         .is_trial = cell_calls->count == 0,
                         .cell_calls = *cell_calls};
    Scope scope = {.function = function};
    start_block(&lowering, new_block(&lowering));
    enter_scope(&lowering, &scope);
    for (int i = 0; i < function->parameters.count; i++) {
        const Parameter *parameter = &function->parameters.items[i];
        Variable *variable = named_variable(&lowering, parameter->name);
        variable->is_assigned = true;
        variable->types = declared_types(parameter->type);
    }
    graph->parameter_count = function->parameters.count;
    lower_statements(&lowering, function->body);
    Node **results = NEW_ARRAY(arena, Node *, function->results.count);
    for (int i = 0; i < function->results.count; i++) {
        results[i] = scope_result(&lowering, &function->results.items[i]);
        if (function->is_top_level) {
            PUSH(arena, graph->lasting, named_variable(&lowering, function->results.items[i].name));
            graph->lasting.items[i]->is_lasting = true;
        }
    }
    end_block(&lowering, OP_RETURN, function->offset, function->results.count, results, NULL, NULL);
    leave_scope(&lowering);
    *cell_calls = lowering.cell_calls;
    return graph;
}

Graph *lower_function(Compiler *compiler, const Function *function) {
    CellCalls cell_calls = {0};
    Graph *graph = build_graph(compiler, function, &cell_calls);
    if (cell_calls.count == 0) {
        return graph;
    }
    graph_prune(graph);
    graph_infer_types(graph);
    return build_graph(compiler, function, &cell_calls);
}
