// Compiling for a session, whose functions, sourced files and variables outlast one input. Each
// statement becomes a function, from the variables that it names to those that it assigns.
#ifndef GRAM_LANG_SESSION_H
#define GRAM_LANG_SESSION_H

#include "lang/modules.h"

// What a session's inputs have defined. It lives in the compiler's arena.
typedef struct Definitions {
    Module names; // has no text; every input shares its functions and imports
    // For each of those functions, as it was parsed; NULL if it belongs to a paused script.
    ARRAY(const Function *) originals;
    Map units_by_call;
    int compiled_count; // the compiler's, when nothing here had been compiled
    int reload_count;   // the compiler's, when this last followed it
    int change_count;
} Definitions;

typedef struct Unit {
    Function *function; // its parameters name variables, and so do its results unless it yields
    bool yields;        // it is a bare expression, and its results are the values
    bool needs_every_result;
    bool has_loop;
    bool is_patch;          // it only assigns by subscripts, to its one result
    const Function *callee; // names those values; may be NULL
} Unit;

// `paused`, if not NULL, supplies the first functions and imports.
Status definitions_new(Compiler *compiler, const Module *paused, Definitions **definitions);

// Parses an input and adopts its functions and imports. If `text` is NULL it is read from `path`,
// and has no bare expressions.
Status session_parse(Compiler *compiler, Definitions *definitions, const char *path,
                     const char *text, const Module **input);

// Some of an input's statements, given the names and types of the session's variables.
Status session_compile(Compiler *compiler, const Module *input, Statements statements,
                       Parameters variables, Unit *unit);

// A call of "f" or "alias::f". Each argument has a type, and a name or NULL.
Status session_compile_call(Compiler *compiler, Definitions *definitions, const char *name,
                            Parameters arguments, const Unit **unit);

// What "f", "alias::f" or "alias" stands for. All is NULL for an unknown name.
typedef struct Meaning {
    Callee callee;
    const Module *module;
} Meaning;

Status session_look_up(Compiler *compiler, Definitions *definitions, const char *name,
                       Meaning *meaning);

typedef enum Completeness { IS_COMPLETE, MAY_GO_ON, IS_INCOMPLETE, IS_INVALID } Completeness;

Completeness session_classify(Compiler *compiler, const char *text);

#endif
