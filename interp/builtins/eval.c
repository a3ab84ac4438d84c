// Calling a function whose name is known only at run time.
#include "interp/builtins/builtins.h"
#include "interp/builtins/invocation.h"
#include "interp/gradient/trace.h"
#include "lang/arguments.h"
#include "lib/base/memory.h"

enum { FIRST_RESULT, ALL_RESULTS };

// The arguments for the function, as a list, whether they came as one or not.
static Status collect_arguments(Call *call, Value *given) {
    if (call->count == 2 && call->arguments[1].type == TYPE_LIST && !call_label(call, 1)) {
        *given = value_retain(call->arguments[1]);
        return STATUS_OK;
    }
    TRY(list_new(given, call->error));
    for (int i = 1; i < call->count; i++) {
        TRY(list_append_named(given, call->arguments[i], call_label(call, i), call->error));
    }
    return STATUS_OK;
}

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

static Status find_function(Call *call, const List *given, Invocation *invocation) {
    Function *function = NULL;
    bool takes_scalar =
        given->count > 0 && value_is_scalar(trace_contents(given->entries[0].value));
    Status status =
        compile_named_function(vm_lock_compiler(call->vm), call->arguments[0].string->chars,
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

static Status complete_arguments(Call *call, Invocation *invocation) {
    Parameters parameters = invocation->function->parameters;
    for (int i = 0; i < parameters.count; i++) {
        TRY(complete_argument(call, invocation->function, &parameters.items[i],
                              &invocation->arguments[i]));
    }
    return STATUS_OK;
}

Status invocation_prepare(Call *call, const List *given, Invocation *invocation) {
    TRY(find_function(call, given, invocation));
    TRY(match_arguments(invocation->function, given, invocation->arguments, call->error));
    return complete_arguments(call, invocation);
}

Status invocation_run(Call *call, Invocation *invocation, int count) {
    const Function *function = invocation->function;
    Value *results = invocation->results;
    TRY(vm_call(call->vm, function, invocation->arguments, count, results,
                call->instruction->site));
    for (int i = 0; i < count; i++) {
        TRY(value_await(&results[i], call->error));
        if (results[i].type == TYPE_NONE) {
            return FAIL(call->error, "%s did not set its result '%s'", function->name,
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

static Status evaluate(Call *call, const List *given, Invocation *invocation) {
    TRY(find_function(call, given, invocation));
    const Function *function = invocation->function;
    // A function of one list gets the list itself, unless that only wraps another.
    bool wraps_list = given->count == 1 && given->entries[0].value.type == TYPE_LIST;
    if (function->parameters.count == 1 && function->parameters.items[0].type == TYPE_LIST &&
        call->count == 2 && !wraps_list) {
        invocation->arguments[0] = value_retain(call->arguments[1]);
    } else {
        TRY(match_arguments(function, given, invocation->arguments, call->error));
    }
    TRY(complete_arguments(call, invocation));
    if (call_variant(call) == ALL_RESULTS || function->results.count == 0) {
        TRY(invocation_run(call, invocation, function->results.count));
        return invocation_list_results(invocation, 0, call->results, call->error);
    }
    TRY(invocation_run(call, invocation, 1));
    call->results[0] = value_take(invocation->results);
    Type type = trace_contents(call->results[0]).type;
    bool is_number = type_is_number(type) || type == TYPE_PENDING;
    return trace_cast(call->vm, call->results, is_number ? TYPE_MATRIX : TYPE_NONE);
}

static Status run_eval(Call *call) {
    Value given = {0};
    Invocation invocation = {0};
    Status status = collect_arguments(call, &given);
    if (status == STATUS_OK) {
        status = evaluate(call, given.list, &invocation);
    }
    invocation_free(&invocation);
    value_release(given);
    return status;
}

const Builtin eval_builtins[] = {
    {"eval", "string function",
     "Calls a DML function by name, with the further arguments or one list of them, and gives its "
     "first result. A number comes back as a 1x1 matrix.",
     RETURNS(1, MAY_BE_DATA | MAY_BE_STRING), run_eval, HAS_EFFECT | IS_VARIADIC, FIRST_RESULT},
    {"evalList", "string function", "As `eval`, but gives all results, as a named list.",
     RETURNS(1, MAY_BE_LIST), run_eval, HAS_EFFECT | IS_VARIADIC, ALL_RESULTS},
    {0},
};
