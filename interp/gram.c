// The public API.
#include "include/gram.h"

#include "interp/builtins/builtins.h"
#include "interp/installation.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/threads.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

enum { DEFAULT_STATS_ROWS = 10 };

struct Gram {
    GramOptions options;
    Compiler compiler;
    Vm vm;
};

static const DeviceChoice choices[] = {[GRAM_DEVICE_AUTO] = DEVICE_AUTO,
                                       [GRAM_DEVICE_CPU] = DEVICE_CPU,
                                       [GRAM_DEVICE_CUDA] = DEVICE_CUDA,
                                       [GRAM_DEVICE_OPENCL] = DEVICE_OPENCL};

Gram *gram_new(const GramOptions *options) {
    static const char *const nothing[] = {NULL};
    Gram *gram = memory_allocate_zeroed(1, sizeof(Gram));
    if (!gram) {
        return NULL;
    }
    gram->options = *options;
    gram->options.library_folders = library_folders_new(options->library_folders);
    compiler_init(
        &gram->compiler,
        (CompilerOptions){builtin_tables, gram->options.library_folders,
                          options->arguments ? options->arguments : nothing, !options->no_optimizer,
                          !options->no_optimizer && placer_is_needed(choices[options->device])});
    Vm *vm = &gram->vm;
    vm->compiler = &gram->compiler;
    vm->options = &gram->options;
    vm->output = options->output ? options->output : stdout;
    vm->context.precision = options->single_precision ? PRECISION_SINGLE : PRECISION_DOUBLE;
    vm->context.seed_state = (uint64_t)options->seed;
    bool is_seeded =
        options->has_seed || getentropy(&vm->context.seed_state, sizeof(uint64_t)) == 0;
    vm->stats = options->stats ? memory_allocate_zeroed(1, sizeof(Stats)) : NULL;
    vm->explain = options->explain;
    vm->context.deferred = options->no_optimizer ? NULL : deferred_new(observe_deferred_work, vm);
    if (!is_seeded || !gram->options.library_folders || (options->stats && !vm->stats) ||
        (!options->no_optimizer && !vm->context.deferred)) {
        gram_free(gram);
        return NULL;
    }
    return gram;
}

void gram_free(Gram *gram) {
    if (!gram) {
        return;
    }
    vm_free(&gram->vm);
    deferred_free(gram->vm.context.deferred);
    if (gram->vm.context.placer) {
        placer_close(gram->vm.context.placer);
    }
    memory_free(gram->vm.stats);
    compiler_free(&gram->compiler);
    memory_free((void *)gram->options.library_folders);
    memory_free(gram);
}

bool gram_is_starting_device(const Gram *gram) {
    return gram->vm.context.placer && placer_is_starting(gram->vm.context.placer);
}

static void write_and_free(Text *text, FILE *stream) {
    fputs(text_string(text), stream);
    text_free(text);
}

static void explain(const Gram *gram, int first) {
    Text text = {0};
    for (int i = first; i < gram->compiler.compiled_count; i++) {
        code_explain(gram->compiler.queue.items[i]->code, &text);
    }
    write_and_free(&text, gram->options.explain);
}

static void report_stats(Gram *gram) {
    Text text = {0};
    int rows = gram->options.stats_rows;
    stats_report(gram->vm.stats, rows > 0 ? rows : DEFAULT_STATS_ROWS, &text);
    if (gram->vm.context.placer) {
        placer_report(gram->vm.context.placer, &text);
    }
    write_and_free(&text, gram->options.stats);
}

static Status execute(Gram *gram, const Function *main) {
    Vm *vm = &gram->vm;
    if (!vm->context.placer) {
        TRY(placer_open(choices[gram->options.device], &vm->context.placer, &vm->error));
    }
    TRY(vm_call(vm, main, NULL, 0, NULL, (Site){0}));
    return context_finish(&vm->context, &vm->error);
}

static bool run(Gram *gram, const char *path, const char *text) {
    Vm *vm = &gram->vm;
    Compiler *compiler = &gram->compiler;
    text_clear(&vm->report);
    vm->reported_calls = 0;
    vm->stack_limit = NULL;
    int64_t start = clock_nanoseconds();
    int already_compiled = compiler->compiled_count;
    Function *main = NULL;
    if (compile_script(compiler, path, text, &main) != STATUS_OK) {
        vm_fail_at(vm, compiler->failure.site, compiler->failure.error.message);
        return false;
    }
    int64_t compiled = clock_nanoseconds();
    if (gram->options.explain) {
        explain(gram, already_compiled);
    }
    Status status = gram->options.check_only ? STATUS_OK : execute(gram, main);
    progress_clear(&vm->progress);
    if (fflush(vm->output) != 0 && status == STATUS_OK) {
        status = FAIL(&vm->error, "cannot print: %s", strerror(errno));
    }
    if (status != STATUS_OK) {
        vm_fail_at(vm, (Site){0}, vm->error.message);
    } else if (vm->stats) {
        vm->stats->compile_nanoseconds += compiled - start;
        vm->stats->run_nanoseconds += clock_nanoseconds() - compiled;
        report_stats(gram);
    }
    return status == STATUS_OK;
}

bool gram_run_file(Gram *gram, const char *path) {
    return run(gram, path, NULL);
}

bool gram_run_text(Gram *gram, const char *name, const char *text) {
    return run(gram, name, text);
}

const char *gram_error(const Gram *gram) {
    const Text *report = &gram->vm.report;
    return report->failed ? "gram: error: out of memory\n" : text_string(report);
}

void gram_set_threads(int count) {
    threads_set_count(count);
}

void gram_set_max_memory(size_t bytes) {
    buffer_set_limit(bytes);
}

void gram_describe_devices(FILE *stream) {
    Text text = {0};
    devices_describe(&text);
    write_and_free(&text, stream);
}

const char *gram_version(void) {
    return GRAM_VERSION;
}
