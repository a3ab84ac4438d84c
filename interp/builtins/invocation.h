// A call of a DML function whose name and arguments are known only at run time.
#ifndef GRAM_INTERP_BUILTINS_INVOCATION_H
#define GRAM_INTERP_BUILTINS_INVOCATION_H

#include "interp/list.h"
#include "interp/vm.h"

// It owns its values: one for each of the function's parameters and results. A zeroed one is empty.
typedef struct Invocation {
    const Function *function;
    Value *arguments, *results;
} Invocation;

// Finds the function that the string `name` names, in the version that suits `given`.
Status invocation_find(Call *call, Value name, const List *given, Invocation *invocation);

// Entries go to the parameters by name or in order, and are converted to their types. Those that
// are still unset get their defaults.
Status invocation_bind(Call *call, const List *given, Invocation *invocation);

// Visits the parameters that a string or a list of them names. `option` is its name, for messages.
typedef Status ArgumentVisitor(Call *call, Invocation *invocation, int index, void *context);
Status invocation_visit_named(Call *call, Invocation *invocation, Value names, const char *option,
                              ArgumentVisitor *visit, void *context);

// Takes over the arguments, and gives the first `count` results, all of them set.
Status invocation_run(Call *call, Invocation *invocation, int count);

// A named list of the results from `first` on.
Status invocation_list_results(const Invocation *invocation, int first, Value *list, Error *error);

void invocation_free(Invocation *invocation);

#endif
