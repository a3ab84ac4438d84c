#include "interp/export/export.h"

#include "interp/builtins/builtins.h"
#include "interp/builtins/invocation.h"
#include "interp/convert.h"
#include "interp/distributed/job.h"
#include "interp/export/translate.h"
#include "lib/base/interrupt.h"
#include "lib/base/memory.h"
#include "lib/base/memory_limit.h"

#include <string.h>

enum { FUNCTION, ARGUMENTS, PATH, INPUTS };

typedef struct Export {
    Tracer tracer;
    Call *call;
    Failure failure;
    Arena arena;
    Draft traces[2];
    int64_t batches[2]; // the rows of the first input in each, or 0 if it is a scalar
    Draft *draft;       // the trace in the making
    bool enlarges;      // it is made on more rows than the example has
    bool is_written;
    Item text; // the mark of a string, which may be printed and nothing else
} Export;

// Runs a step that may escape through the arena.
static Status guarded(Export *export, void (*step)(Export *, void *), void *context) {
    if (setjmp(export->failure.escape)) {
        export->call->vm->error = export->failure.error;
        return STATUS_FAILED;
    }
    step(export, context);
    return STATUS_OK;
}

static void translate_call(Export *export, void *context) {
    Translation *translation = context;
    const Call *call = translation->call;
    if (call->instruction->result_count == 1 && call->results[0].type == TYPE_STRING) {
        translation->results[0] = &export->text;
        return;
    }
    translation->is_used = NEW_ARRAY(&export->arena, bool, call->count);
    translate(translation);
}

static Status follow(Tracer *tracer, Call *call, void *const *sources, void **marks) {
    Export *export = (Export *)tracer;
    Call seen = *call;
    seen.arguments = memory_allocate(call->count, sizeof(Value));
    if (!seen.arguments) {
        return FAIL_MEMORY(call->error);
    }
    for (int i = 0; i < call->count; i++) {
        seen.arguments[i] = value_retain(call->arguments[i]);
    }
    Status status = run_instruction(call);
    for (int i = 0; i < call->count && status == STATUS_OK; i++) {
        status = value_to_host(&seen.arguments[i], call->error);
    }
    if (status == STATUS_OK) {
        status = guarded(export, translate_call,
                         &(Translation){export->draft, &seen, sources, .results = marks});
    }
    value_release_all(seen.arguments, call->count);
    memory_free(seen.arguments);
    return status;
}

typedef struct Port {
    ItemKind kind;
    const char *name;
    Value value;
    Item *item;
} Port;

// An output that has the name of an input gets a suffix.
static void add_port(Export *export, void *context) {
    Port *port = context;
    Draft *draft = export->draft;
    Item item = {port->kind, .name = port->name};
    for (int i = 0; i < draft->items.count && draft->items.items[i]->kind == ITEM_INPUT; i++) {
        if (strcmp(draft->items.items[i]->name, port->name) == 0) {
            item.name = arena_format(draft->arena, "%s:out", port->name);
        }
    }
    if (port->kind == ITEM_OUTPUT) {
        PUSH(draft->arena, item.inputs, port->value.traced->mark);
    }
    item.numbers = INTEGERS(SHAPE_OF(shape_of_value(trace_contents(port->value))));
    port->item = draft_add(draft, item);
}

// From n rows to 2n + 1, which is near no simple function of n.
static Status enlarge(Call *call, Value *input) {
    Composer composer = composer_for(call);
    Matrix *whole = input->matrix;
    Region top = {0, 0, {1, whole->shape.cols}};
    Matrix *parts[] = {kept(whole), kept(whole),
                       compose_slice(&composer, kept(whole), top, SHARE_ROWS)};
    value_put(input, matrix_value(compose(&composer,
                                          (Operation){OPERATION_RBIND, .input_count = 3, parts})));
    return composer.status;
}

static Status trace_input(Call *call, Invocation *invocation, int index, void *context) {
    Export *export = context;
    const Parameter *parameter = &invocation->function->parameters.items[index];
    Value *input = &invocation->arguments[index];
    if (parameter->type != TYPE_MATRIX && parameter->type != TYPE_DOUBLE) {
        return FAIL(call->error, "the input '%s' must be a matrix or a double, not %s",
                    parameter->name, value_describe(*input).text);
    }
    int64_t rows = shape_of_value(*input).rows;
    if (export->draft->items.count == 0) {
        export->batches[0] = input->type == TYPE_MATRIX ? rows : 0;
    }
    if (export->enlarges && input->type == TYPE_MATRIX && rows == export->batches[0]) {
        TRY(enlarge(call, input));
    }
    Port port = {ITEM_INPUT, parameter->name, .value = *input};
    TRY(guarded(export, add_port, &port));
    return trace_box(input, port.item, call->error);
}

static Status trace_function(Export *export, Invocation *invocation) {
    Call *call = export->call;
    TRY(invocation_find(call, call->arguments[FUNCTION], call->arguments[ARGUMENTS].list,
                        invocation));
    TRY(invocation_bind(call, call->arguments[ARGUMENTS].list, invocation));
    const Function *function = invocation->function;
    if (call->arguments[INPUTS].type != TYPE_NONE) {
        TRY(invocation_visit_named(call, invocation, call->arguments[INPUTS], "inputs", trace_input,
                                   export));
    } else if (function->parameters.count > 0) {
        TRY(trace_input(call, invocation, 0, export));
    }
    call->vm->tracer = &export->tracer;
    TRY(invocation_run(call, invocation, function->results.count));
    bool has_output = false;
    for (int i = 0; i < function->results.count; i++) {
        Value result = invocation->results[i];
        if (result.type == TYPE_TRACED && result.traced->mark != &export->text) {
            has_output = true;
            TRY(guarded(export, add_port,
                        &(Port){ITEM_OUTPUT, function->results.items[i].name, .value = result}));
        }
    }
    return has_output ? STATUS_OK
                      : FAIL(call->error,
                             "%s has no matrix or number among its results that depends "
                             "on an input",
                             function->name);
}

static Status trace_into(Export *export, Draft *draft, bool enlarges) {
    Tracer *outer = export->call->vm->tracer;
    *draft = (Draft){.arena = &export->arena};
    export->draft = draft;
    export->enlarges = enlarges;
    Invocation invocation = {0};
    Status status = trace_function(export, &invocation);
    export->call->vm->tracer = outer;
    invocation_free(&invocation);
    return status;
}

// Writes nothing if the traces differ by more than their batch sizes.
static void merge_and_write(Export *export, void *context) {
    (void)context;
    const Value *arguments = export->call->arguments;
    Draft merged = {.arena = &export->arena};
    export->is_written = draft_merge(&merged, export->traces, export->batches);
    const Context *here = &export->call->vm->context;
    Status status = export->is_written && job_acts_here(here)
                        ? draft_write(&merged, arguments[FUNCTION].string->chars,
                                      arguments[PATH].string->chars, &export->failure.error)
                        : STATUS_OK;
    if (job_agree(here, status, &export->failure.error) != STATUS_OK) {
        failure_escape(&export->failure, (Site){0});
    }
}

// A second trace on more rows shows whether the batch size can be free. If it cannot, a third on
// the same rows shows whether the first can be trusted.
static Status export_model(Export *export) {
    Call *call = export->call;
    TRY(trace_into(export, &export->traces[0], false));
    export->batches[1] = 2 * export->batches[0] + 1;
    if (export->batches[0] > 0 && trace_into(export, &export->traces[1], true) == STATUS_OK) {
        TRY(guarded(export, merge_and_write, NULL));
    } else if (export->batches[0] > 0 &&
               (blames_memory(call->error->message) || is_interrupted())) {
        return STATUS_FAILED;
    }
    call->results[0] = boolean_value(export->is_written);
    if (!export->is_written) {
        vm_forget_failure(call->vm); // the function need not work on other sizes
        TRY(trace_into(export, &export->traces[1], false));
        export->batches[0] = export->batches[1] = INT64_MAX; // no size is a multiple of this
        TRY(guarded(export, merge_and_write, NULL));
    }
    return export->is_written ? STATUS_OK
                              : FAIL(call->error,
                                     "%s computes something else each time, as dropout does, and a "
                                     "trace would keep just one of them",
                                     call->arguments[FUNCTION].string->chars);
}

Status run_export(Call *call) {
    Export export = {
        {follow, .against_decisions =
                     "exportONNX cannot follow a decision that depends on an input: use "
                     "ifelse on matrices or numbers"},
        .call = call};
    export.arena.failure = &export.failure;
    Status status = export_model(&export);
    arena_free(&export.arena);
    return status;
}
