// In a session every variable outlasts its loop, so each turn would have to compute all that it
// assigns in full, where a script drops or fuses whatever nothing reads.
#ifndef GRAM_LANG_LAST_TURN_H
#define GRAM_LANG_LAST_TURN_H

#include "lang/syntax.h"

// The same statements, with the last turn of each for loop written out after it. Only that turn's
// assignments then survive. Loops that may leave early stay as they are.
Statements separate_last_turns(Arena *arena, Statements statements);

#endif
