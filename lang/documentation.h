// What a script says about its functions, for the reference pages and interactive help.
#ifndef GRAM_LANG_DOCUMENTATION_H
#define GRAM_LANG_DOCUMENTATION_H

#include "lang/syntax.h"

// Adds `name(parameters) return (results)` as the script spells it, on one unended line.
void add_function_signature(Text *text, const Function *function);

// Adds the `#` lines directly above a function, if any: each ended, and without its `# `.
void add_function_comment(Text *text, const Function *function);

// The same for the lines that open a file, unless they are the comment of its first function.
void add_module_comment(Text *text, const Module *module);

#endif
