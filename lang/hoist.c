// Moves what a loop would compute again and again to just before it. Only work that the first turn
// is sure to reach, before it has any effect, is moved, so no new failure can arise.
#include "lang/graph.h"

static void mark_changed_variables(const Graph *graph, const LoopBlocks *loop) {
    for (int b = loop->first; b <= loop->last; b++) {
        const Block *block = graph->blocks.items[b];
        for (int i = 0; i < block->stores.count; i++) {
            block->stores.items[i].variable->changed_in = loop;
        }
        for (int i = 0; block->exit->opcode == OP_LOOP && i < block->exit->operands.count; i++) {
            block->exit->operands.items[i]->variable->changed_in = loop;
        }
    }
}

static void mark_invariants(const Block *body, const LoopBlocks *loop) {
    bool has_had_effect = false;
    for (int i = 0; i < body->nodes.count; i++) {
        Node *node = body->nodes.items[i];
        has_had_effect |= node_has_effect(node);
        node->is_invariant =
            !has_had_effect && node->results.count == 0 &&
            (node->opcode != OP_BUILTIN || node->detail.builtin->result_count == 1) &&
            (!node->variable || node->variable->changed_in != loop);
        for (int j = 0; j < node->operands.count; j++) {
            node->is_invariant &= node->operands.items[j]->is_invariant;
        }
    }
}

// A matrix that lasts through the loop costs memory, so it must save real work. Cell functions and
// slices are nearly free once fused, and a product that they read may never need to exist in full.
static bool is_worth_hoisting(const Node *node) {
    if (node->opcode == OP_PRODUCT) {
        return node->detail.transposed[0] || !node->feeds_cells;
    }
    if (node->opcode == OP_BUILTIN && (node->types & MAY_BE_MATRIX)) {
        return node->operands.count > 0 && (node->operands.items[0]->types & MAY_BE_MATRIX) &&
               !node_has_form(node, FORM_CONVOLUTION);
    }
    return !(node->types & MAY_BE_DATA) && node->opcode != OP_GET && node->opcode != OP_CONSTANT;
}

static void choose_hoisted(const Block *body) {
    for (int i = body->nodes.count - 1; i >= 0; i--) {
        Node *node = body->nodes.items[i];
        node->is_hoisted |= node->is_invariant && is_worth_hoisting(node);
        for (int j = 0; j < node->operands.count; j++) {
            node->operands.items[j]->is_hoisted |= node->is_hoisted;
            node->operands.items[j]->feeds_cells |= node_applies(node);
        }
    }
}

// In the loop, the node is left to read a new variable. Pruning removes those that nothing needs.
static void hoist(Graph *graph, Block *before, Node *node) {
    Arena *arena = graph->arena;
    Node *copy = node->hoisted = NEW(arena, Node);
    *copy = (Node){node->opcode,         node->detail,
                   node->constant,       node->variable,
                   .site = node->site,   .block = before,
                   .types = node->types, .is_required = node->is_required};
    for (int i = 0; i < node->operands.count; i++) {
        PUSH(arena, copy->operands, node->operands.items[i]->hoisted);
    }
    PUSH(arena, before->nodes, copy);
    if (node->opcode == OP_GET || node->opcode == OP_CONSTANT) {
        return;
    }
    node->opcode = OP_GET;
    node->operands.count = 0;
    node->variable = NEW(arena, Variable);
    *node->variable = (Variable){.types = node->types, .home = -1};
    PUSH(arena, graph->variables, node->variable);
    PUSH(arena, before->stores, (Store){node->variable, copy});
}

void graph_hoist(Graph *graph) {
    for (int l = 0; l < graph->loops.count; l++) {
        const LoopBlocks *loop = &graph->loops.items[l];
        const Block *body = graph->blocks.items[loop->first];
        mark_changed_variables(graph, loop);
        mark_invariants(body, loop);
        choose_hoisted(body);
        for (int i = 0; i < body->nodes.count; i++) {
            if (body->nodes.items[i]->is_hoisted) {
                hoist(graph, loop->before, body->nodes.items[i]);
            }
        }
    }
}
