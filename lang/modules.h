// Finding what a name refers to: sourced files, library functions and native builtins.
#ifndef GRAM_LANG_MODULES_H
#define GRAM_LANG_MODULES_H

#include "lang/compiler.h"

Module *module_load_script(Compiler *compiler, const char *path, const char *text,
                           bool has_bare_expressions);

// If any sourced file has changed since it was read, all will be read again on their next use.
void modules_forget_if_changed(Compiler *compiler);

// A path to a sourced file that does not depend on the working folder.
const char *module_identity(const Compiler *compiler, const Module *module);

// Each file is loaded once, however it is spelt.
Module *module_import(Compiler *compiler, const Module *importer, const char *path, Site site);

// A file that the interpreter itself needs. `path` must last as long as the compiler.
const Module *library_module(Compiler *compiler, const char *path, Site site);

// NULL if nothing is sourced under that name. Fails if the file is missing.
const Module *module_by_alias(Compiler *compiler, const Module *importer, const char *alias);

// From builtin/NAME.dml in a library folder. Both are NULL if there is none.
typedef struct LibraryFunction {
    Function *general;
    Function *for_scalars; // only where the file has s_NAME beside the general one
} LibraryFunction;

LibraryFunction library_function(Compiler *compiler, const char *name, Site site);

typedef struct Native {
    const Builtin *builtin;
    Parameters parameters;
} Native;

const Native *native_builtin(Compiler *compiler, const char *name); // NULL if there is none

// What a call in `module` runs: a function, a native builtin or neither.
typedef struct Callee {
    Function *function;
    const Native *native;
    Function *for_scalars; // as in LibraryFunction
} Callee;

Callee find_callee(Compiler *compiler, const Module *module, const Expression *call);

#endif
