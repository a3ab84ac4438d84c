// Immutable sets of small numbers. A changed set shares all but one path of its tree with the
// original, so a set for each of many blocks costs only what they differ by.
#ifndef GRAM_LANG_BIT_SET_H
#define GRAM_LANG_BIT_SET_H

#include "lang/arena.h"

typedef struct BitSet {
    const union BitTree *tree; // NULL where nothing has been added
    int span;                  // its members are below this
} BitSet;

BitSet bit_set_empty(int limit); // for numbers below `limit`
bool bit_set_has(BitSet set, int member);
BitSet bit_set_put(Arena *arena, BitSet set, int member, bool is_present);

// These take sets of one limit.
bool bit_set_add_all(Arena *arena, BitSet *set, BitSet more); // whether the set grew
// The least member of `set`, from `from` on, that `other` lacks; -1 if there is none.
int bit_set_next_outside(BitSet set, BitSet other, int from);

#endif
