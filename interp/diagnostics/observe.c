// Work that was put off runs during some later instruction. Its failure, its time and its line in
// -explain still belong to the instructions that asked for it.
#include "interp/diagnostics/watch.h"

static void explain(Vm *vm, const DeferredWork *work) {
    Text line = {0};
    text_format(&line, "%s on the cpu:", work->method);
    for (int i = 0; i < work->origin_count; i++) {
        const Instruction *instruction = work->origins[i];
        Site site = instruction->site;
        text_format(&line, "%s %s (%s:%d)", i > 0 ? "," : "", instruction_name(instruction),
                    site.source->path, site_line(site));
    }
    vm_explain(vm, &line);
}

void observe_deferred_work(void *context, const DeferredWork *work) {
    Vm *vm = context;
    const Instruction *first = work->origins[0];
    if (work->has_failed) {
        vm_fail_at(vm, first->site, vm->error.message);
    }
    if (vm->stats) {
        stats_add(vm->stats, work->method ? work->method : instruction_name(first), stats_cpu,
                  work->method != NULL, work->nanoseconds);
    }
    if (vm->watch && vm->watch->profile) {
        profile_add_deferred(vm->watch->profile, work);
    }
    if (vm->explain && work->method) {
        explain(vm, work);
    }
}
