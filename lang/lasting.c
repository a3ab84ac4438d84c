// After a failure, a session takes its variables from their registers. So a scalar is never taken
// out of its register, and subscripts assign to a matrix where it lives. Any other value that a
// loop carries leaves its register on the way to its successor, and is first shown to an OP_KEEP.
#include "lang/graph.h"

#include <string.h>

void graph_guard_lasting(Graph *graph) {
    for (int i = 0; i < graph->lasting.count; i++) {
        Variable *variable = graph->lasting.items[i];
        for (int j = 0; j < graph->loops.count; j++) {
            const Block *last = graph->blocks.items[graph->loops.items[j].last];
            variable->is_guarded |= (variable->types & (MAY_BE_STRING | MAY_BE_DATA)) &&
                                    is_live(last->live_out, variable);
        }
    }
}

bool is_pinned(const Variable *variable) {
    return variable->is_lasting && !variable->is_guarded && !(variable->types & MAY_BE_DATA);
}

bool is_early_store(Store store) {
    const Variable *counter = store.value->variable;
    bool is_hidden = counter && (!counter->name || strchr(counter->name, ' '));
    return is_hidden && !(counter->types & ~MAY_BE_NUMBER) && is_pinned(store.variable) &&
           !store.variable->value;
}

// The assignment by subscripts that is the last reader of a variable's value, or NULL.
static Node *next_patch(const Block *block, const Node *value, const Variable *variable) {
    bool is_read = value->uses > 0 && value->last_use < block->nodes.count;
    Node *reader = is_read ? block->nodes.items[value->last_use] : NULL;
    return reader && reader->patched == variable && operand(reader, INDEXED) == value ? reader
                                                                                      : NULL;
}

static bool keep_patches_home(const Block *block, Variable *variable) {
    const Node *last = variable->value;
    for (const Node *patch = last; patch; patch = next_patch(block, patch, variable)) {
        last = patch;
    }
    bool is_stored = variable->store >= 0;
    if (is_stored ? block->stores.items[variable->store].value != last
                  : block->next || last->last_use < block->nodes.count) {
        return false;
    }
    for (Node *patch = variable->value; (patch = next_patch(block, patch, variable));) {
        patch->stays_home = true;
        patch->outlives_block = is_stored && patch == last;
    }
    return last->stays_home || !is_stored;
}

bool block_endangers(const Block *block, Variable *variable) {
    bool is_visited = variable->block == block;
    if (is_visited && variable->value && keep_patches_home(block, variable)) {
        return false;
    }
    return (is_live(block->live_in, variable) || is_live(block->arriving, variable)) &&
           ((is_visited && variable->store >= 0) || !is_live(block->live_out, variable));
}
