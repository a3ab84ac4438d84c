// breakpoint(): lends the host a session that holds the running function's variables.
#include "interp/api/interpreter.h"
#include "interp/builtins/builtins.h"
#include "interp/gradient/trace.h"

static Status enter_scope(Call *call, Gram *gram) {
    Site site = call->instruction->site;
    TRY(compiled(gram,
                 definitions_new(&gram->compiler, site_module(site), &gram->session.definitions)));
    for (int i = 0; i < call->count; i++) {
        TRY(trace_strip(&call->arguments[i], call->error));
        TRY(session_set(&gram->session, call_label(call, i), call->arguments[i], call->error));
    }
    return STATUS_OK;
}

static Status ask_host(Call *call, Gram *gram) {
    Text place = {0};
    report_place(&place, call->instruction->site, "breakpoint");
    fflush(call->vm->output);
    locale_t locale = uselocale(gram->host_locale);
    bool goes_on = gram->options.breakpoint(gram->options.context, gram, text_string(&place));
    uselocale(locale);
    text_free(&place);
    vm_forget_failure(call->vm); // of any failure at the prompt
    interrupt_clear(&gram->interrupt);
    return goes_on ? STATUS_OK : FAIL(call->error, "stopped at a breakpoint");
}

static Status run_breakpoint(Call *call) {
    Vm *vm = call->vm;
    Gram *gram = vm_interpreter(vm);
    if (!gram->options.breakpoint) {
        return STATUS_OK;
    }
    if (vm != &gram->vm) {
        return FAIL(call->error, "breakpoint cannot pause a parallel loop; use --threads 1");
    }
    TRY(context_finish(&vm->context, call->error));
    Session outer = gram->session;
    Watch *watch = vm->watch;
    Tracer *tracer = vm->tracer;
    struct Kept *kept = vm->kept;
    if (watch && watch->profile) {
        profile_pause(watch->profile);
    }
    gram->session = (Session){0};
    vm->watch = NULL;
    vm->tracer = NULL;
    vm->kept = NULL;
    Status status = enter_scope(call, gram);
    status = status == STATUS_OK ? ask_host(call, gram) : status;
    session_free(&gram->session);
    gram->session = outer;
    vm->watch = watch;
    vm->tracer = tracer;
    vm->kept = kept;
    return status;
}

const Builtin debug_builtins[] = {
    {"breakpoint", "",
     "Opens the [REPL](repl.md) on a copy of the running function's variables, until `:continue`.",
     .run = run_breakpoint, HAS_EFFECT | USES_TERMINAL | IS_VARIADIC | SEES_UNSET | TAKES_SCOPE},
    {0},
};
