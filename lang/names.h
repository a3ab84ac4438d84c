// The names that a script could use, for completion and for "did you mean".
#ifndef GRAM_LANG_NAMES_H
#define GRAM_LANG_NAMES_H

#include "lang/compiler.h"
#include "lib/base/span.h"

// Is called for each name, perhaps more than once. It must not escape.
typedef struct NameVisitor {
    void (*visit)(void *context, Span name);
    void *context;
} NameVisitor;

void visit_name(NameVisitor visitor, const char *name);
void visit_parameters(NameVisitor visitor, Parameters parameters);
void visit_aliases(NameVisitor visitor, const Module *module);
void visit_functions(NameVisitor visitor, const Module *module);
void visit_builtins(NameVisitor visitor, const Compiler *compiler); // the library's too

// Finds the name that is most like one that is unknown. Only `unknown` needs to be set.
typedef struct Guess {
    const char *unknown;
    int score;
    char advice[96]; // "; did you mean 'x'?", or empty while no name comes close
} Guess;

NameVisitor guessing(Guess *guess);

#endif
