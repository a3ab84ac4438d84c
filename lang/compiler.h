// The way into lang/: scripts go in, and functions with instruction lists come out.
#ifndef GRAM_LANG_COMPILER_H
#define GRAM_LANG_COMPILER_H

#include "lang/code.h"

// The compiler borrows all of this for as long as it lives.
typedef struct CompilerOptions {
    const Builtin *const *builtin_tables; // ends with NULL; each table ends with a zeroed row
    const char *const *library_folders;   // ends with NULL; searched in order
    const char *const *arguments;         // NAME=VALUE, for $NAME; ends with NULL
    bool optimizes;
    bool chains_rows; // only a device gains by it
} CompilerOptions;

typedef struct Compiler {
    CompilerOptions options;
    Failure failure; // says why, after any call below fails
    Arena arena;     // trees and code
    Arena scratch;   // tokens and graphs
    Map modules_by_path, builtins_by_name;
    Module *script;
    ARRAY(Function *) queue; // every function that is or will be compiled, in order
    int compiled_count;
} Compiler;

void compiler_init(Compiler *compiler, CompilerOptions options);
void compiler_free(Compiler *compiler);

// Compiles a script and all that it can call. If `text` is NULL it is read from `path`.
Status compile_script(Compiler *compiler, const char *path, const char *text, Function **main);

// For eval: "f", "alias::f" or "path::f", as seen from `site`.
Status compile_named_function(Compiler *compiler, const char *name, Site site, bool takes_scalar,
                              Function **function);

// A function in one of the library's files; NULL if that has none of this name.
Status compile_library_function(Compiler *compiler, const char *path, const char *name, Site site,
                                Function **function);

// For eval: a function of no parameters that returns the default of `parameter`.
Status compile_default(Compiler *compiler, const Function *function, Parameter *parameter,
                       Function **getter);

// Inside the compiler, where failures escape: has a function compiled in its turn.
void compiler_enqueue(Compiler *compiler, Function *function);

#endif
