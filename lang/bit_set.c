#include "lang/bit_set.h"

#include <string.h>

enum { BRANCHES = 4, WORD_BITS = 64, LEAF_SPAN = BRANCHES * WORD_BITS };

typedef union BitTree {
    uint64_t words[BRANCHES]; // where the span is LEAF_SPAN
    const union BitTree *branches[BRANCHES];
} BitTree;

static BitTree contents(BitSet set) {
    return set.tree ? *set.tree : (BitTree){0};
}

static BitSet branch(BitSet set, int index) {
    return (BitSet){contents(set).branches[index], set.span / BRANCHES};
}

static BitSet with_contents(Arena *arena, BitSet set, BitTree wanted) {
    BitTree present = contents(set);
    if (memcmp(wanted.words, present.words, sizeof wanted.words) != 0) {
        set.tree = memcpy(NEW(arena, BitTree), &wanted, sizeof wanted);
    }
    return set;
}

BitSet bit_set_empty(int limit) {
    BitSet set = {NULL, LEAF_SPAN};
    while (set.span < limit) {
        set.span *= BRANCHES;
    }
    return set;
}

bool bit_set_has(BitSet set, int member) {
    int part = set.span / BRANCHES;
    return set.span == LEAF_SPAN ? contents(set).words[member / part] >> (member % part) & 1
                                 : bit_set_has(branch(set, member / part), member % part);
}

BitSet bit_set_put(Arena *arena, BitSet set, int member, bool is_present) {
    int part = set.span / BRANCHES;
    int index = member / part;
    BitTree changed = contents(set);
    if (set.span == LEAF_SPAN) {
        uint64_t mask = (uint64_t)1 << (member % part);
        changed.words[index] = (changed.words[index] & ~mask) | (is_present ? mask : 0);
    } else {
        changed.branches[index] =
            bit_set_put(arena, branch(set, index), member % part, is_present).tree;
    }
    return with_contents(arena, set, changed);
}

bool bit_set_add_all(Arena *arena, BitSet *set, BitSet more) {
    if (!more.tree || more.tree == set->tree) {
        return false;
    }
    if (!set->tree) {
        *set = more;
        return true;
    }
    bool grew = false;
    BitTree joined = *set->tree;
    for (int i = 0; i < BRANCHES; i++) {
        if (set->span == LEAF_SPAN) {
            grew |= (more.tree->words[i] & ~joined.words[i]) != 0;
            joined.words[i] |= more.tree->words[i];
        } else {
            BitSet part = branch(*set, i);
            grew |= bit_set_add_all(arena, &part, branch(more, i));
            joined.branches[i] = part.tree;
        }
    }
    *set = grew ? with_contents(arena, more, joined) : *set;
    return grew;
}

int bit_set_next_outside(BitSet set, BitSet other, int from) {
    int part = set.span / BRANCHES;
    for (int i = from / part; i < BRANCHES && set.tree && set.tree != other.tree; i++) {
        int start = i == from / part ? from % part : 0;
        int found = -1;
        if (set.span == LEAF_SPAN) {
            uint64_t outside = (set.tree->words[i] & ~contents(other).words[i]) >> start;
            found = outside ? start + __builtin_ctzll(outside) : -1;
        } else {
            found = bit_set_next_outside(branch(set, i), branch(other, i), start);
        }
        if (found >= 0) {
            return i * part + found;
        }
    }
    return -1;
}
