// Which variables are live where, and the removal of what nothing reads.
#include "lang/graph.h"

// Most variables never cross from one block to another, and need no bit.
static void number_variables(Graph *graph) {
    graph->carried.count = 0;
    for (int i = 0; i < graph->variables.count; i++) {
        graph->variables.items[i]->bit = -1;
    }
    for (int b = 0; b < graph->blocks.count; b++) {
        Nodes nodes = graph->blocks.items[b]->nodes;
        for (int i = 0; i < nodes.count; i++) {
            Variable *variable = nodes.items[i]->variable;
            if (variable && variable->bit < 0) {
                variable->bit = graph->carried.count;
                PUSH(graph->arena, graph->carried, variable);
            }
        }
    }
}

static void use_operands(const Node *node) {
    for (int i = 0; i < node->operands.count; i++) {
        node->operands.items[i]->uses++;
    }
}

static bool is_needed(const Node *node) {
    bool can_fail = node->opcode != OP_CONSTANT && node->opcode != OP_GET;
    bool needed = node->uses > 0 || node_has_effect(node) || (node->is_required && can_fail);
    for (int i = 0; i < node->results.count; i++) {
        needed |= node->results.items[i]->uses > 0 || node->results.items[i]->is_required;
    }
    return needed;
}

// A session gets every scalar, which costs nothing. A stored matrix could not be fused away.
static bool is_needed_store(const Block *block, Store store) {
    bool is_for_session = store.variable->is_lasting && !(store.value->types & MAY_BE_DATA);
    return (is_for_session || is_live(block->live_out, store.variable)) &&
           store.value->variable != store.variable;
}

// Counts uses by what is needed given `live_out`, and gives what that reads on entry.
static BitSet trace_block(Arena *arena, Block *block, bool counts_every_read) {
    for (int i = 0; i < block->nodes.count; i++) {
        Node *node = block->nodes.items[i];
        node->uses = 0;
        for (int j = 0; j < node->results.count; j++) {
            node->results.items[j]->uses = 0;
        }
    }
    BitSet live = block->live_out;
    for (int i = 0; i < block->stores.count; i++) {
        Store store = block->stores.items[i];
        if (is_needed_store(block, store)) {
            store.value->uses++;
            int bit = store.variable->bit;
            live = bit < 0 ? live : bit_set_put(arena, live, bit, false);
        }
    }
    use_operands(block->exit);
    for (int i = block->nodes.count - 1; i >= 0; i--) {
        const Node *node = block->nodes.items[i];
        if (is_needed(node)) {
            use_operands(node);
        }
        if (node->variable && (counts_every_read || is_needed(node))) {
            live = bit_set_put(arena, live, node->variable->bit, true);
        }
    }
    return live;
}

// A read counts only if its reader is needed, so a dead chain goes at once, across blocks too. But
// a chain that runs against a loop takes a sweep for each link, so past a limit every read counts.
static void find_live_variables(Graph *graph) {
    enum { EXACT_SWEEPS = 16 };
    Arena *arena = graph->arena;
    for (int b = 0; b < graph->blocks.count; b++) {
        Block *block = graph->blocks.items[b];
        block->live_in = block->live_out = block->arriving = bit_set_empty(graph->carried.count);
    }
    bool changed = true;
    for (int sweep = 0; changed; sweep++) {
        changed = false;
        for (int b = graph->blocks.count - 1; b >= 0; b--) {
            Block *block = graph->blocks.items[b];
            bool grew =
                block->next && bit_set_add_all(arena, &block->live_out, block->next->live_in);
            grew |= block->other && bit_set_add_all(arena, &block->live_out, block->other->live_in);
            if (grew || sweep == 0 || sweep == EXACT_SWEEPS) {
                BitSet live = trace_block(arena, block, sweep >= EXACT_SWEEPS);
                changed |= bit_set_add_all(arena, &block->live_in, live);
            }
        }
    }
}

static void drop_unneeded(Block *block) {
    int kept = 0;
    for (int i = 0; i < block->stores.count; i++) {
        if (is_needed_store(block, block->stores.items[i])) {
            block->stores.items[kept++] = block->stores.items[i];
        }
    }
    block->stores.count = kept;
    kept = 0;
    for (int i = 0; i < block->nodes.count; i++) {
        if (is_needed(block->nodes.items[i])) {
            block->nodes.items[kept++] = block->nodes.items[i];
        }
    }
    block->nodes.count = kept;
}

void graph_prune(Graph *graph) {
    number_variables(graph);
    find_live_variables(graph);
    for (int b = 0; b < graph->blocks.count; b++) {
        drop_unneeded(graph->blocks.items[b]);
    }
}
