// Differentiating a DML function, and exporting one.
#include "interp/builtins/builtins.h"
#include "interp/builtins/invocation.h"
#include "interp/convert.h"
#include "interp/export/export.h"
#include "interp/gradient/tape.h"

enum { FUNCTION, ARGUMENTS, WANTED };
enum { LOSS, GRADIENTS, OTHERS };

// list(a=1) holds an int, but means a number.
static Status trace_parameter(void *tape, Value *value) {
    *value = value->type == TYPE_INT ? double_value(value_real(*value)) : *value;
    bool has_slope = value->type == TYPE_DOUBLE || value->type == TYPE_MATRIX;
    return has_slope ? tape_add_parameter(tape, value) : STATUS_OK;
}

static Status replace_by_gradient(void *context, Value *value) {
    Tape *tape = context;
    Value gradient = double_value(0);
    if (value->type == TYPE_TRACED) {
        TRY(tape_take_gradient(tape, value->traced->mark, &gradient));
    }
    value_put(value, gradient);
    return value_await(value, &tape->vm->error);
}

static bool is_differentiable(Type type) {
    return type == TYPE_DOUBLE || type == TYPE_MATRIX || type == TYPE_LIST;
}

// Notes the traced argument where its gradient will go.
static Status trace_argument(Call *call, Invocation *invocation, int index, void *tape) {
    const Parameter *parameter = &invocation->function->parameters.items[index];
    Value *argument = &invocation->arguments[index];
    if (!is_differentiable(parameter->type)) {
        return FAIL(call->error, "'%s' has no gradient: %s declares it as %s", parameter->name,
                    invocation->function->name, type_name(parameter->type));
    }
    TRY(value_await(argument, call->error));
    TRY(change_leaves(argument, trace_parameter, tape, call->error));
    return list_append_named(&call->results[GRADIENTS], *argument, parameter->name, call->error);
}

static Status trace_wanted(Call *call, Tape *tape, Invocation *invocation) {
    TRY(list_new(&call->results[GRADIENTS], call->error));
    if (call->arguments[WANTED].type != TYPE_NONE) {
        return invocation_visit_named(call, invocation, call->arguments[WANTED], "wrt",
                                      trace_argument, tape);
    }
    Parameters parameters = invocation->function->parameters;
    for (int i = 0; i < parameters.count; i++) {
        if (is_differentiable(parameters.items[i].type)) {
            TRY(trace_argument(call, invocation, i, tape));
        }
    }
    return STATUS_OK;
}

static Status run_forward(Call *call, Invocation *invocation) {
    const Function *function = invocation->function;
    if (function->results.count == 0) {
        return FAIL(call->error, "%s has no result to differentiate", function->name);
    }
    bool wants_others = call->instruction->result_count > OTHERS;
    TRY(invocation_run(call, invocation, wants_others ? function->results.count : 1));
    Value loss = trace_contents(invocation->results[0]);
    if (loss.type == TYPE_STRING ||
        trace_cast(call->vm, invocation->results, TYPE_DOUBLE) != STATUS_OK) {
        return FAIL(call->error, "the first result of %s must be a number, not %s", function->name,
                    value_describe(loss).text);
    }
    if (wants_others) {
        TRY(invocation_list_results(invocation, 1, &call->results[OTHERS], call->error));
    }
    return trace_strip(&call->results[OTHERS], call->error);
}

static Status differentiate(Call *call, Tape *tape, Invocation *invocation) {
    Vm *vm = call->vm;
    TRY(invocation_find(call, call->arguments[FUNCTION], call->arguments[ARGUMENTS].list,
                        invocation));
    TRY(invocation_bind(call, call->arguments[ARGUMENTS].list, invocation));
    TRY(trace_wanted(call, tape, invocation));
    vm->tracer = &tape->tracer;
    TRY(run_forward(call, invocation));
    vm->tracer = NULL;
    Value loss = invocation->results[0];
    TRY(loss.type == TYPE_TRACED ? tape_backward(tape, loss) : STATUS_OK);
    call->results[LOSS] = value_retain(trace_contents(loss));
    return change_leaves(&call->results[GRADIENTS], replace_by_gradient, tape, call->error);
}

static Status run_gradient(Call *call) {
    Tracer *outer = call->vm->tracer;
    Tape tape = tape_new(call->vm);
    Invocation invocation = {0};
    Status status = differentiate(call, &tape, &invocation);
    call->vm->tracer = outer;
    invocation_free(&invocation);
    tape_free(&tape);
    return status;
}

// The tracer has taken the value out of its box, and the rule for this builtin leaves it so.
static Status run_stop_gradient(Call *call) {
    call->results[0] = value_take(call->arguments);
    return STATUS_OK;
}

const Builtin gradient_builtins[] = {
    {"gradient", "string function, list arguments, unknown wrt = none",
     "`[loss, gradients, others]`: calls a DML function whose first result is a number. Gives "
     "that, a named list of its gradients for the parameters that `wrt` names, and a named list of "
     "the other results. See [gradients](gradients.md).",
     RETURNS(3, MAY_BE_DOUBLE | MAY_BE_LIST), run_gradient, HAS_EFFECT},
    {"stopGradient", "unknown x", "x itself, which `gradient` treats as a constant.",
     RETURNS(1, MAY_BE_ANYTHING), run_stop_gradient, MATRIX_GIVES_MATRIX},
    {"exportONNX", "string function, list arguments, string file, unknown inputs = none",
     "Traces a DML function on example arguments, and writes it as an [ONNX model](onnx.md). "
     "`inputs` names its inputs, by default the first parameter. Gives TRUE if the batch size is "
     "free.",
     RETURNS(1, MAY_BE_BOOLEAN), run_export, HAS_EFFECT},
    {0},
};
