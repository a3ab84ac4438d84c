// The builtins of SystemDS that Gram leaves out.
#ifndef GRAM_LANG_UNSUPPORTED_H
#define GRAM_LANG_UNSUPPORTED_H

#include "lang/arena.h"

// Fails with the reason or the alternative if `name` is one of them, and otherwise returns.
void refuse_if_unsupported(Failure *failure, Site site, const char *name);

#endif
