#include "lang/compiler.h"

#include "lang/graph.h"
#include "lang/modules.h"
#include "lang/names.h"
#include "lang/tree.h"
#include "lang/unsupported.h"

#include <string.h>

void compiler_init(Compiler *compiler, CompilerOptions options) {
    *compiler = (Compiler){.options = options, .lock = PTHREAD_MUTEX_INITIALIZER};
    compiler->arena.failure = compiler->scratch.failure = &compiler->failure;
}

void compiler_free(Compiler *compiler) {
    arena_free(&compiler->arena);
    arena_free(&compiler->scratch);
    text_free(&compiler->key);
}

void compiler_enqueue(Compiler *compiler, Function *function) {
    if (!function->is_queued) {
        PUSH(&compiler->arena, compiler->queue, function);
        function->is_queued = true;
    }
}

static void compile_function(Compiler *compiler, Function *function) {
    Graph *graph = lower_function(compiler, function);
    graph_prune(graph);
    graph_infer_types(graph);
    if (compiler->options.optimizes) {
        graph_simplify(graph);
        graph_prune(graph);
        graph_scalarize(graph);
        graph_hoist(graph);
        graph_prune(graph);
    }
    graph_fuse(graph, &compiler->arena, compiler->options.optimizes);
    if (compiler->options.chains_rows) {
        graph_gather_cells(graph);
    }
    Code *code = graph_emit(graph, &compiler->arena, &compiler->options);
    code_plan_loops(code, graph, &compiler->arena);
    code->id = compiler->compiled_count;
    code->function = function;
    function->code = code;
}

Function *compile_with_callees(Compiler *compiler, Function *function) {
    compiler_enqueue(compiler, function);
    for (; compiler->compiled_count < compiler->queue.count; compiler->compiled_count++) {
        compile_function(compiler, compiler->queue.items[compiler->compiled_count]);
        arena_free(&compiler->scratch);
    }
    compiler_find_effects(compiler);
    compiler->settled_count = compiler->compiled_count;
    return function;
}

// Functions that were compiled on the way may call the one that failed, so they are forgotten too.
Status compiler_abandon(Compiler *compiler) {
    while (compiler->queue.count > compiler->settled_count) {
        Function *function = compiler->queue.items[--compiler->queue.count];
        function->is_queued = false;
        function->code = NULL;
    }
    compiler->compiled_count = compiler->settled_count;
    compiler->session_variables = (Parameters){0};
    arena_free(&compiler->scratch);
    return STATUS_FAILED;
}

// A sourced file's functions wait until they are called; the script's own are all checked.
static Function *compile_module(Compiler *compiler, Module *script) {
    compiler_enqueue(compiler, &script->main);
    for (int i = 0; i < script->functions.count; i++) {
        compiler_enqueue(compiler, script->functions.items[i]);
    }
    return compile_with_callees(compiler, &script->main);
}

Status compile_script(Compiler *compiler, const char *path, const char *text, Function **main) {
    compiler->script = NULL;
    COMPILER_ENTRY(compiler);
    compiler->script = module_load_script(compiler, path, text, false);
    *main = compile_module(compiler, compiler->script);
    return STATUS_OK;
}

Status compile_again(Compiler *compiler) {
    COMPILER_ENTRY(compiler);
    compile_module(compiler, compiler->script);
    return STATUS_OK;
}

Status compile_alone(Compiler *compiler, Function *function) {
    COMPILER_ENTRY(compiler);
    compile_with_callees(compiler, function);
    return STATUS_OK;
}

static Function *find_named_function(Compiler *compiler, const char *name, Site site,
                                     bool takes_scalar) {
    const Module *caller = site_module(site);
    const char *separator = strstr(name, "::");
    if (separator) {
        const char *prefix = arena_copy(&compiler->scratch, name, (size_t)(separator - name));
        const Module *module = module_by_alias(compiler, caller, prefix);
        module = module ? module : module_by_alias(compiler, compiler->script, prefix);
        module = module ? module : module_import(compiler, caller, prefix, site);
        return map_get(&module->functions_by_name, separator + 2);
    }
    Function *function = map_get(&compiler->script->functions_by_name, name);
    function = function ? function : map_get(&caller->functions_by_name, name);
    if (function) {
        return function;
    }
    LibraryFunction found = library_function(compiler, name, site);
    return takes_scalar && found.for_scalars ? found.for_scalars : found.general;
}

Status compile_named_function(Compiler *compiler, const char *name, Site site, bool takes_scalar,
                              Function **function) {
    COMPILER_ENTRY(compiler);
    *function = find_named_function(compiler, name, site, takes_scalar);
    if (!*function) {
        refuse_if_unsupported(&compiler->failure, site, name);
        Guess guess = {.unknown = name};
        visit_functions(guessing(&guess), compiler->script);
        FAIL_AT(&compiler->failure, site, "cannot find a DML function named '%s'%s", name,
                guess.advice);
    }
    compile_with_callees(compiler, *function);
    arena_free(&compiler->scratch);
    return STATUS_OK;
}

Status compile_library_function(Compiler *compiler, const char *path, const char *name, Site site,
                                Function **function) {
    COMPILER_ENTRY(compiler);
    *function = map_get(&library_module(compiler, path, site)->functions_by_name, name);
    if (*function) {
        compile_with_callees(compiler, *function);
    }
    arena_free(&compiler->scratch);
    return STATUS_OK;
}

static Function *new_default_getter(Arena *arena, const Function *function,
                                    const Parameter *parameter) {
    Function *getter = NEW(arena, Function);
    *getter = (Function){function->name, parameter->offset, .module = function->module};
    PUSH(arena, getter->results, *parameter);
    PUSH(arena, getter->body,
         make_assignment((Maker){arena, parameter->offset}, parameter->name, parameter->fallback));
    return getter;
}

Status compile_default(Compiler *compiler, const Function *function, Parameter *parameter,
                       Function **getter) {
    COMPILER_ENTRY(compiler);
    if (!parameter->fallback_getter) { // set only once compiled: a failure's memory may be reused
        parameter->fallback_getter = compile_with_callees(
            compiler, new_default_getter(&compiler->arena, function, parameter));
    }
    *getter = parameter->fallback_getter;
    return STATUS_OK;
}
