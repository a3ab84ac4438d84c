#include "interp/builtins/invocation.h"

#include "interp/convert.h"
#include "interp/gradient/trace.h"
#include "lang/arguments.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"

#include <string.h>

static Status match_arguments(const Function *function, const List *given, Value *arguments,
                              Error *error) {
    int count = (int)min_int(given->count, INT32_MAX);
    Placement *placements = memory_allocate((size_t)count, sizeof(Placement));
    if (!placements) {
        return FAIL_MEMORY(error);
    }
    for (int i = 0; i < count; i++) {
        Value name = given->entries[i].name;
        placements[i].label = name.type == TYPE_STRING ? name.string->chars : NULL;
    }
    place_arguments(function->parameters, placements, count);
    Status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++) {
        if (placements[i].parameter >= 0) {
            value_put(&arguments[placements[i].parameter], value_retain(given->entries[i].value));
        } else {
            status = refuse_argument(function->name, function->parameters, placements[i].label,
                                     count, error);
        }
    }
    memory_free(placements);
    return status;
}

static Status complete_argument(Call *call, const Function *function, Parameter *parameter,
                                Value *argument) {
    Vm *vm = call->vm;
    if (argument->type == TYPE_NONE) {
        Function *getter = NULL;
        if (!parameter->fallback) {
            return FAIL(call->error, "%s needs the argument '%s'", function->name, parameter->name);
        }
        Status status = compile_default(vm_lock_compiler(vm), function, parameter, &getter);
        TRY(vm_unlock_compiler(vm, status, call->instruction->site));
        TRY(vm_call(vm, getter, NULL, 1, argument, call->instruction->site));
    }
    if (trace_cast(vm, argument, parameter->type) != STATUS_OK) {
        return FAIL(call->error, "argument '%s' of %s %s", parameter->name, function->name,
                    call->error->message);
    }
    return STATUS_OK;
}

Status invocation_find(Call *call, Value name, const List *given, Invocation *invocation) {
    Function *function = NULL;
    bool takes_scalar =
        given->count > 0 && value_is_scalar(trace_contents(given->entries[0].value));
    Status status = compile_named_function(vm_lock_compiler(call->vm), name.string->chars,
                                           call->instruction->site, takes_scalar, &function);
    TRY(vm_unlock_compiler(call->vm, status, call->instruction->site));
    int count = function->parameters.count;
    Value *values = memory_allocate_zeroed(count + function->results.count, sizeof(Value));
    if (!values) {
        return FAIL_MEMORY(call->error);
    }
    *invocation = (Invocation){function, values, values + count};
    return STATUS_OK;
}

Status invocation_bind(Call *call, const List *given, Invocation *invocation) {
    TRY(match_arguments(invocation->function, given, invocation->arguments, call->error));
    Parameters parameters = invocation->function->parameters;
    for (int i = 0; i < parameters.count; i++) {
        TRY(complete_argument(call, invocation->function, &parameters.items[i],
                              &invocation->arguments[i]));
    }
    return STATUS_OK;
}

Status invocation_run(Call *call, Invocation *invocation, int count) {
    const Function *function = invocation->function;
    Value *results = invocation->results;
    TRY(vm_call(call->vm, function, invocation->arguments, count, results,
                call->instruction->site));
    for (int i = 0; i < count; i++) {
        TRY(value_await(&results[i], call->error));
        if (results[i].type == TYPE_NONE) {
            return FAIL(call->error, UNSET_RESULT_FORMAT, function->name,
                        function->results.items[i].name);
        }
    }
    return STATUS_OK;
}

Status invocation_list_results(const Invocation *invocation, int first, Value *list, Error *error) {
    Parameters results = invocation->function->results;
    TRY(list_new(list, error));
    for (int i = first; i < results.count; i++) {
        TRY(list_append_named(list, invocation->results[i], results.items[i].name, error));
    }
    return STATUS_OK;
}

void invocation_free(Invocation *invocation) {
    const Function *function = invocation->function;
    for (int i = 0; function && i < function->parameters.count + function->results.count; i++) {
        value_release(invocation->arguments[i]);
    }
    memory_free(invocation->arguments);
}

static Status visit_one(Call *call, Invocation *invocation, Value name, const char *option,
                        ArgumentVisitor *visit, void *context) {
    const Function *function = invocation->function;
    if (name.type != TYPE_STRING) {
        return FAIL(call->error, "%s must hold names of parameters, not %s", option,
                    value_describe(name).text);
    }
    int index = find_parameter(function->parameters, name.string->chars);
    if (index >= 0) {
        return visit(call, invocation, index, context);
    }
    return FAIL(call->error, "%s has no parameter named '%s'", function->name, name.string->chars);
}

Status invocation_visit_named(Call *call, Invocation *invocation, Value names, const char *option,
                              ArgumentVisitor *visit, void *context) {
    if (names.type != TYPE_LIST) {
        return visit_one(call, invocation, names, option, visit, context);
    }
    const Entry *entries = names.list->entries;
    for (int64_t i = 0; i < names.list->count; i++) {
        Value name = entries[i].value;
        for (int64_t j = 0; j < i && name.type == TYPE_STRING; j++) {
            if (strcmp(entries[j].value.string->chars, name.string->chars) == 0) {
                return FAIL(call->error, "%s names '%s' twice", option, name.string->chars);
            }
        }
        TRY(visit_one(call, invocation, name, option, visit, context));
    }
    return STATUS_OK;
}
