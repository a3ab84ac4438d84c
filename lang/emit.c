// From the graph to instructions: gives each value a register and marks its last use.
#include "lang/graph.h"

#include <limits.h>

enum { AT_STORES = INT_MAX - 1, AT_EXIT = INT_MAX };

// A number can be left in its register. Anything else is released as soon as it is dead.
enum { HOLDS_MEMORY = MAY_BE_STRING | MAY_BE_DATA };

typedef struct Jump {
    int address;
    const Block *target;
} Jump;

typedef struct Emitter {
    Graph *graph;
    Arena *lasting;
    Code *code;
    ARRAY(int) free_registers;
    ARRAY(Jump) jumps;
    Map constants_by_key;
    const CompilerOptions *options;
} Emitter;

static int new_register(Emitter *emitter, const char *name) {
    PUSH(emitter->lasting, emitter->code->register_names, name);
    return emitter->code->register_names.count - 1;
}

static int temporary_register(Emitter *emitter) {
    return emitter->free_registers.count
               ? emitter->free_registers.items[--emitter->free_registers.count]
               : new_register(emitter, NULL);
}

static int variable_register(Emitter *emitter, Variable *variable) {
    if (variable->home < 0) {
        variable->home = new_register(emitter, variable->name ? variable->name : "");
    }
    return variable->home;
}

static int constant_register(Emitter *emitter, Scalar constant) {
    Arena *arena = emitter->graph->arena;
    const char *key =
        arena_format(arena, "%d %llx", (int)constant.type, (long long)constant.integer);
    int *index = map_get(&emitter->constants_by_key, key);
    if (!index) {
        index = NEW(arena, int);
        *index = -1 - emitter->code->constants.count;
        PUSH(emitter->lasting, emitter->code->constants, constant);
        map_set(arena, &emitter->constants_by_key, key, index);
    }
    return *index;
}

static void add_instruction(Emitter *emitter, Instruction instruction) {
    instruction.result = instruction.result_count > 0 ? instruction.results[0] : 0;
    for (int i = 0; i < instruction.operand_count && i < NEAR_OPERANDS; i++) {
        instruction.near[i] = instruction.operands[i];
    }
    PUSH(emitter->lasting, emitter->code->instructions, instruction);
}

// OP_MOVE, or with no destination OP_RELEASE.
static void add_transfer(Emitter *emitter, Operand from, const int *to) {
    Operand *source = NEW(emitter->lasting, Operand);
    int32_t *result = NEW(emitter->lasting, int32_t);
    *source = from;
    *result = to ? *to : 0;
    add_instruction(emitter,
                    (Instruction){to ? OP_MOVE : OP_RELEASE, .operands = source, .results = result,
                                  .operand_count = 1, .result_count = to != NULL});
}

// Notes one read of a value; the last one frees its register.
static Operand read_value(Emitter *emitter, Node *value) {
    bool is_last = --value->uses == 0 && value->home >= 0 && !value->outlives_block;
    if (is_last && !emitter->code->register_names.items[value->home]) {
        PUSH(emitter->graph->arena, emitter->free_registers, value->home);
    }
    return (Operand){value->home, is_last};
}

static Nodes results_of(Node **node) {
    int opcode = (*node)->opcode;
    bool has_own_result = opcode == OP_BUILTIN ? (*node)->detail.builtin->result_count == 1
                                               : opcode != OP_CALL && opcode != OP_CELLS;
    return has_own_result ? (Nodes){node, 1, 1} : (*node)->results;
}

// Straight into its variable, unless the variable's old value is still to be read.
static int choose_register(Emitter *emitter, const Block *block, Node *value, int position) {
    if (value->stays_home) {
        return variable_register(emitter, value->patched);
    }
    Variable *variable = value->stored_in;
    if (variable &&
        (variable->block != block || !variable->value || variable->value->last_use <= position)) {
        value->outlives_block = true;
        return variable_register(emitter, variable);
    }
    return temporary_register(emitter);
}

static Instruction read_operands(Emitter *emitter, const Node *node) {
    Operand *operands = NEW_ARRAY(emitter->lasting, Operand, node->operands.count);
    for (int i = 0; i < node->operands.count; i++) {
        operands[i] = read_value(emitter, node->operands.items[i]);
    }
    return (Instruction){node->opcode, .operands = operands, .operand_count = node->operands.count,
                         .detail = node->detail, .site = node->site};
}

static void emit_operation(Emitter *emitter, const Block *block, Node *node) {
    Instruction instruction = read_operands(emitter, node);
    Nodes values = results_of(&node);
    int32_t *results = NEW_ARRAY(emitter->lasting, int32_t, values.count);
    for (int i = 0; i < values.count; i++) {
        results[i] = values.items[i]->home =
            choose_register(emitter, block, values.items[i], node->position);
    }
    instruction.results = results;
    instruction.result_count = values.count;
    instruction.drops_first_result = values.count > 0 && values.items[0]->uses == 0;
    add_instruction(emitter, instruction);
    for (int i = 0; i < values.count; i++) {
        if (values.items[i]->uses == 0) {
            values.items[i]->uses = 1;
            add_transfer(emitter, read_value(emitter, values.items[i]), NULL);
        }
    }
}

// A variable is read where it lives, unless it is overwritten while its old value must last to
// the end of the block, as in a swap.
static void emit_get(Emitter *emitter, const Block *block, Node *get) {
    Variable *variable = get->variable;
    bool is_stored = variable->store >= 0;
    get->home = variable_register(emitter, variable);
    bool stays = is_pinned(variable);
    get->outlives_block = stays || (!is_stored && is_live(block->live_out, variable));
    if (is_stored && get->last_use >= AT_STORES) {
        int copy = new_register(emitter, emitter->code->register_names.items[get->home]);
        add_transfer(emitter, (Operand){get->home, !stays}, &copy);
        get->outlives_block = false;
        get->home = copy;
        get->last_use = get->position;
    }
}

static void note_reads(const Node *node, int position) {
    for (int i = 0; i < node->operands.count; i++) {
        node->operands.items[i]->uses++;
        node->operands.items[i]->last_use = position;
    }
}

static void visit_variable(const Block *block, Variable *variable) {
    if (variable->block != block) {
        variable->block = block;
        variable->value = NULL;
        variable->store = -1;
    }
}

static void survey_block(const Block *block) {
    for (int i = 0; i < block->nodes.count; i++) {
        Node *node = block->nodes.items[i];
        Nodes values = results_of(&node);
        for (int j = 0; j < values.count; j++) {
            values.items[j]->uses = 0;
        }
        node->position = i;
        note_reads(node, i);
        if (node->opcode == OP_GET) {
            visit_variable(block, node->variable);
            node->variable->value = node;
        }
    }
    for (int i = 0; i < block->stores.count; i++) {
        Store store = block->stores.items[i];
        visit_variable(block, store.variable);
        store.variable->store = i;
        store.value->stored_in = store.variable;
        store.value->uses++;
        store.value->last_use = AT_STORES;
    }
    note_reads(block->exit, AT_EXIT);
}

// Variables that another way out of the previous block would have needed.
static void release_dead_variables(Emitter *emitter, const Block *block) {
    for (int bit = 0; (bit = bit_set_next_outside(block->arriving, block->live_in, bit)) >= 0;
         bit++) {
        Variable *variable = emitter->graph->carried.items[bit];
        if ((variable->types & HOLDS_MEMORY) && !is_pinned(variable)) {
            add_transfer(emitter, (Operand){variable_register(emitter, variable), true}, NULL);
        }
    }
}

static void keep_endangered_variables(Emitter *emitter, const Block *block) {
    for (int i = 0; i < emitter->graph->lasting.count; i++) {
        Variable *variable = emitter->graph->lasting.items[i];
        if (block_endangers(block, variable) && variable->is_guarded) {
            Operand *kept = NEW(emitter->lasting, Operand);
            kept->index = variable_register(emitter, variable);
            add_instruction(emitter,
                            (Instruction){OP_KEEP, .operands = kept, .operand_count = 1,
                                          .detail.keep = {i, !is_live(block->live_in, variable)}});
        }
    }
}

static void add_jump(Emitter *emitter, Instruction instruction, const Block *target) {
    PUSH(emitter->graph->arena, emitter->jumps, (Jump){emitter->code->instructions.count, target});
    add_instruction(emitter, instruction);
}

static void emit_block(Emitter *emitter, Block *block, const Block *following) {
    block->address = emitter->code->instructions.count;
    survey_block(block);
    keep_endangered_variables(emitter, block);
    release_dead_variables(emitter, block);
    for (int i = 0; i < block->stores.count; i++) {
        Store store = block->stores.items[i];
        if (is_early_store(store)) {
            int home = variable_register(emitter, store.variable);
            add_transfer(emitter,
                         (Operand){variable_register(emitter, store.value->variable), false},
                         &home);
        }
    }
    for (int i = 0; i < block->nodes.count; i++) {
        Node *node = block->nodes.items[i];
        if (node->opcode == OP_CONSTANT) {
            node->home = constant_register(emitter, node->constant);
        } else if (node->opcode == OP_GET) {
            emit_get(emitter, block, node);
        } else {
            emit_operation(emitter, block, node);
        }
    }
    if (emitter->options->chains_rows) {
        code_chain_rows(emitter->code, block->address, emitter->lasting);
    }
    if (emitter->options->optimizes) {
        code_overlap_calls(emitter->code, block->address, emitter->graph->arena, emitter->lasting);
    }
    for (int i = 0; i < block->stores.count; i++) {
        Store store = block->stores.items[i];
        int home = variable_register(emitter, store.variable);
        Operand value = read_value(emitter, store.value);
        if (value.index != home && !is_early_store(store)) {
            add_transfer(emitter, value, &home);
        }
    }
    if (block->other) {
        add_jump(emitter, read_operands(emitter, block->exit), block->other);
    }
    if (!block->next || block->exit->opcode == OP_FORK) { // a loop's body follows its fork
        add_instruction(emitter, read_operands(emitter, block->exit));
    } else if (block->next != following) {
        add_jump(emitter, (Instruction){.opcode = OP_JUMP}, block->next);
    }
}

static void find_arriving_variables(Graph *graph) {
    for (int b = 0; b < graph->blocks.count; b++) {
        const Block *block = graph->blocks.items[b];
        if (block->other) {
            bit_set_add_all(graph->arena, &block->next->arriving, block->live_out);
            bit_set_add_all(graph->arena, &block->other->arriving, block->live_out);
        }
    }
}

Code *graph_emit(Graph *graph, Arena *lasting, const CompilerOptions *options) {
    Emitter emitter = {
        .graph = graph, .lasting = lasting, .code = NEW(lasting, Code), .options = options};
    for (int i = 0; i < graph->variables.count; i++) {
        Variable *variable = graph->variables.items[i];
        variable->block = NULL;
        if (i >= graph->parameter_count) {
            continue;
        }
        Operand parameter = {variable_register(&emitter, variable), true};
        if ((variable->types & HOLDS_MEMORY) &&
            !is_live(graph->blocks.items[0]->live_in, variable)) {
            add_transfer(&emitter, parameter, NULL);
        }
    }
    find_arriving_variables(graph);
    graph_guard_lasting(graph);
    for (int b = 0; b < graph->blocks.count; b++) {
        bool is_last = b + 1 == graph->blocks.count;
        emit_block(&emitter, graph->blocks.items[b], is_last ? NULL : graph->blocks.items[b + 1]);
    }
    for (int i = 0; i < emitter.jumps.count; i++) {
        Jump jump = emitter.jumps.items[i];
        emitter.code->instructions.items[jump.address].target = jump.target->address;
    }
    for (int i = 0; i < graph->lasting.count; i++) {
        int home = variable_register(&emitter, graph->lasting.items[i]);
        PUSH(lasting, emitter.code->result_homes, home);
    }
    return emitter.code;
}
