// The way into lang/: scripts go in, and functions with instruction lists come out.
#ifndef GRAM_LANG_COMPILER_H
#define GRAM_LANG_COMPILER_H

#include "lang/code.h"

#include <pthread.h>

// The compiler borrows all of this for as long as it lives.
typedef struct CompilerOptions {
    const Builtin *const *builtin_tables; // ends with NULL; each table ends with a zeroed row
    const char *const *library_folders;   // ends with NULL; searched in order
    const char *const *arguments;         // NAME=VALUE, for $NAME; ends with NULL
    bool optimizes;
    bool chains_rows; // only a device gains by it
} CompilerOptions;

// A sourced file, and how it stood when it was read.
typedef struct LoadedFile {
    const char *identity; // its real path
    const Module *module;
    int64_t modified, bytes;
} LoadedFile;

typedef struct Compiler {
    CompilerOptions options;
    Failure failure; // says why, after any call below fails
    Arena arena;     // trees and code
    Arena scratch;   // tokens and graphs
    Map modules_by_path, builtins_by_name;
    ARRAY(LoadedFile) files;
    int reload_count; // how often they have been forgotten
    Module *script;
    Parameters session_variables; // while a session's statement is compiled
    Text key;                     // room to spell out a call
    ARRAY(Function *) queue;      // every function that is or will be compiled, in order
    int compiled_count;
    int settled_count;    // these do not depend on what is still being compiled
    pthread_mutex_t lock; // for its users to hold while workers may run
} Compiler;

void compiler_init(Compiler *compiler, CompilerOptions options);
void compiler_free(Compiler *compiler);

// Compiles a script and all that it can call. If `text` is NULL it is read from `path`.
Status compile_script(Compiler *compiler, const char *path, const char *text, Function **main);

// After compile_script has failed: replaces the report by one of every error that can be found.
// It spoils the script's tree.
void report_all_errors(Compiler *compiler, Text *report);
Status compile_again(Compiler *compiler); // the script, after a change to its tree

Status compile_alone(Compiler *compiler, Function *function); // and all that it can call

// For eval: "f", "alias::f" or "path::f", as seen from `site`.
Status compile_named_function(Compiler *compiler, const char *name, Site site, bool takes_scalar,
                              Function **function);

// A function in one of the library's files; NULL if that has none of this name.
Status compile_library_function(Compiler *compiler, const char *path, const char *name, Site site,
                                Function **function);

// For eval: a function of no parameters that returns the default of `parameter`.
Status compile_default(Compiler *compiler, const Function *function, Parameter *parameter,
                       Function **getter);

// Opens each function that leads into the compiler, and makes it return when a failure escapes.
#define COMPILER_ENTRY(compiler)                  \
    do {                                          \
        if (setjmp((compiler)->failure.escape)) { \
            return compiler_abandon(compiler);    \
        }                                         \
    } while (0)

Status compiler_abandon(Compiler *compiler);

// Inside the compiler, where failures escape.
void compiler_enqueue(Compiler *compiler, Function *function); // has it compiled in its turn
Function *compile_with_callees(Compiler *compiler, Function *function);

#endif
