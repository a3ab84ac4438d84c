#include "lang/session.h"

#include "lang/last_turn.h"
#include "lang/lexer.h"
#include "lang/tree.h"

#include <string.h>

static void set_import(Compiler *compiler, Module *names, const char *alias, const char *path) {
    for (int i = 0; i < names->imports.count; i++) {
        if (strcmp(names->imports.items[i].alias, alias) == 0) {
            names->imports.items[i].path = path;
            return;
        }
    }
    PUSH(&compiler->arena, names->imports, (Import){path, alias, 0});
}

// An alias is kept as a path and looked up at each use, so it follows a file that is read again.
static void adopt_imports(Compiler *compiler, Module *names, const Module *module) {
    for (int i = 0; i < module->imports.count; i++) {
        Import import = module->imports.items[i];
        const Module *imported = map_get(&module->modules_by_alias, import.alias);
        set_import(compiler, names, import.alias,
                   imported ? module_identity(compiler, imported) : import.path);
    }
}

static void define(Arena *arena, Definitions *definitions, Function *function,
                   const Function *original) {
    Module *names = &definitions->names;
    const Function *earlier = map_get(&names->functions_by_name, function->name);
    int slot = 0;
    while (slot < names->functions.count && names->functions.items[slot] != earlier) {
        slot++;
    }
    if (!earlier) {
        PUSH(arena, definitions->originals, NULL);
        definitions->originals.count = slot + 1; // in step even after running out of memory
        PUSH(arena, names->functions, NULL);
    }
    definitions->originals.items[slot] = original;
    names->functions.items[slot] = function;
    map_set(arena, &names->functions_by_name, function->name, function);
}

static void define_afresh(Arena *arena, Definitions *definitions, const Function *original) {
    Function *function = NEW(arena, Function);
    *function = *original;
    for (int i = 0; i < function->parameters.count; i++) {
        function->parameters.items[i].fallback_getter = NULL;
    }
    define(arena, definitions, function, original);
}

static void share_names(const Definitions *definitions, Module *module) {
    module->functions = definitions->names.functions;
    module->functions_by_name = definitions->names.functions_by_name;
    module->imports = definitions->names.imports;
    module->modules_by_alias = (Map){0};
}

// Any code may have inlined or called what a name used to mean, so every function is compiled again
// on its next use. The old code stays, as a paused run may be inside it.
static void forget_code(Compiler *compiler, Definitions *definitions) {
    bool has_code = definitions->compiled_count != compiler->compiled_count;
    for (int i = 0; has_code && i < definitions->names.functions.count; i++) {
        if (definitions->originals.items[i]) {
            define_afresh(&compiler->arena, definitions, definitions->originals.items[i]);
        }
    }
    definitions->compiled_count = compiler->compiled_count;
    definitions->units_by_call = (Map){0};
}

static void adopt(Compiler *compiler, Definitions *definitions, const Module *input) {
    definitions->change_count++;
    forget_code(compiler, definitions);
    adopt_imports(compiler, &definitions->names, input);
    for (int i = 0; i < input->functions.count; i++) {
        define_afresh(&compiler->arena, definitions, input->functions.items[i]);
    }
    for (int i = 0; i < definitions->names.functions.count; i++) {
        if (definitions->originals.items[i]) {
            share_names(definitions, (Module *)definitions->originals.items[i]->module);
        }
    }
}

static void follow_files(Compiler *compiler, Definitions *definitions) {
    modules_forget_if_changed(compiler);
    if (definitions->reload_count != compiler->reload_count) {
        adopt(compiler, definitions, &(Module){0});
        definitions->reload_count = compiler->reload_count;
    }
}

Status definitions_new(Compiler *compiler, const Module *paused, Definitions **definitions) {
    COMPILER_ENTRY(compiler);
    Definitions *made = NEW(&compiler->arena, Definitions);
    made->names.source = (Source){"<session>", ""};
    for (int i = 0; paused && i < paused->functions.count; i++) {
        define(&compiler->arena, made, paused->functions.items[i], NULL);
    }
    if (paused) {
        adopt_imports(compiler, &made->names, paused);
    }
    *definitions = made;
    return STATUS_OK;
}

Status session_parse(Compiler *compiler, Definitions *definitions, const char *path,
                     const char *text, const Module **input) {
    COMPILER_ENTRY(compiler);
    follow_files(compiler, definitions);
    Module *module = module_load_script(compiler, path, text, text != NULL);
    if (module->functions.count > 0 || module->imports.count > 0) {
        adopt(compiler, definitions, module);
    }
    share_names(definitions, module);
    arena_free(&compiler->scratch);
    *input = module;
    return STATUS_OK;
}

typedef struct Survey {
    Compiler *compiler;
    Parameters variables;
    Function *function;
    bool is_in_default, has_loop;
} Survey;

static void note_targets(void *context, Statement *statement) {
    Survey *survey = context;
    survey->has_loop |= statement->kind == STATEMENT_FOR || statement->kind == STATEMENT_WHILE;
    for (int i = 0; i < statement->targets.count; i++) {
        const Expression *target = without_subscripts(statement->targets.items[i]);
        if (find_parameter(survey->function->results, target->name) < 0) {
            PUSH(&survey->compiler->arena, survey->function->results,
                 (Parameter){.name = target->name, .offset = target->offset});
        }
    }
}

static void take_variable(const Survey *survey, int index) {
    Arena *arena = &survey->compiler->arena;
    Parameter variable = survey->variables.items[index];
    if (find_parameter(survey->function->parameters, variable.name) < 0) {
        variable.name = arena_copy(arena, variable.name, strlen(variable.name));
        PUSH(arena, survey->function->parameters, variable);
    }
}

// A string may name a variable for exists, and a callee's defaults see the caller's variables.
static void note_variable(void *context, Expression *expression) {
    Survey *survey = context;
    const char *name = expression->kind == EXPRESSION_VARIABLE    ? expression->name
                       : expression->constant.type == TYPE_STRING ? expression->constant.string
                                                                  : NULL;
    int index = find_parameter(survey->variables, name);
    if (index >= 0) {
        take_variable(survey, index);
    }
    if (expression->kind != EXPRESSION_CALL || survey->is_in_default) {
        return;
    }
    Callee found = find_callee(survey->compiler, survey->function->module, expression);
    bool takes_scope = found.native && (found.native->builtin->flags & TAKES_SCOPE);
    for (int i = 0; takes_scope && i < survey->variables.count; i++) {
        take_variable(survey, i);
    }
    const Function *callee = found.function;
    survey->is_in_default = true;
    for (int i = 0; callee && i < callee->parameters.count; i++) {
        walk_expression(&(Walker){NULL, note_variable, survey},
                        callee->parameters.items[i].fallback);
    }
    survey->is_in_default = false;
}

static Function *new_top_level(Arena *arena, const Module *module) {
    Function *function = NEW(arena, Function);
    *function = (Function){.name = "main", .module = module, .is_top_level = true};
    return function;
}

// Makes the function give all that the expression does.
static Unit yield(Compiler *compiler, Function *function, Expression *value) {
    Maker maker = {&compiler->arena, value->offset};
    Callee callee = value->kind == EXPRESSION_CALL ? find_callee(compiler, function->module, value)
                                                   : (Callee){0};
    int count = callee.function ? callee.function->results.count
                : callee.native ? callee.native->builtin->result_count
                                : 1;
    Statement *assignment = make_assignment(maker, NULL, value);
    for (int i = 0; i < count; i++) {
        const char *name = arena_format(maker.arena, "result %d", i + 1);
        PUSH(maker.arena, assignment->targets, make_variable(maker, name));
        PUSH(maker.arena, function->results, (Parameter){.name = name, .offset = value->offset});
    }
    PUSH(maker.arena, function->body, assignment);
    return (Unit){function, true, .callee = callee.function};
}

static bool is_bare(const Statement *statement) {
    return statement->kind == STATEMENT_ASSIGN && statement->targets.count == 0;
}

static bool is_patch(const Statement *statement) {
    return statement->kind == STATEMENT_ASSIGN && statement->targets.count == 1 &&
           statement->targets.items[0]->kind == EXPRESSION_INDEX;
}

Status session_compile(Compiler *compiler, const Module *input, Statements statements,
                       Parameters variables, Unit *unit) {
    COMPILER_ENTRY(compiler);
    Arena *arena = &compiler->arena;
    Function *function = new_top_level(arena, input);
    Survey survey = {compiler, variables, .function = function};
    walk_statements(&(Walker){note_targets, note_variable, &survey}, statements);
    *unit = (Unit){function, .has_loop = survey.has_loop,
                   .is_patch = statements.count == 1 && is_patch(statements.items[0])};
    for (int i = 0; i < statements.count; i++) {
        if (input->has_bare_expressions && is_bare(statements.items[i])) {
            *unit = yield(compiler, function, statements.items[i]->value);
        } else {
            PUSH(arena, function->body, statements.items[i]);
        }
    }
    if (compiler->options.optimizes) {
        function->body = separate_last_turns(arena, function->body);
    }
    compiler->session_variables = variables;
    compile_with_callees(compiler, function);
    compiler->session_variables = (Parameters){0};
    return STATUS_OK;
}

// The call is compiled as a script's would be, so it matches arguments by the same rules.
static Unit call_unit(Compiler *compiler, const Module *module, const char *name,
                      Parameters arguments) {
    Maker maker = {&compiler->arena, 0};
    Function *function = new_top_level(maker.arena, module);
    Expression *call = make_named_call(maker.arena, name);
    if (!is_name(call->name)) {
        FAIL_AT(&compiler->failure, (Site){0}, "'%s' cannot be a function's name", name);
    }
    for (int i = 0; i < arguments.count; i++) {
        const char *label = arguments.items[i].name;
        Expression *argument =
            make_variable(maker, arena_format(maker.arena, "argument %d", i + 1));
        argument->label = label ? arena_copy(maker.arena, label, strlen(label)) : NULL;
        PUSH(maker.arena, call->operands, argument);
        PUSH(maker.arena, function->parameters,
             (Parameter){argument->name, .type = arguments.items[i].type});
    }
    return yield(compiler, function, call);
}

// Each name is preceded by its length, so that different calls cannot have one key.
static const char *call_key(Compiler *compiler, const char *name, Parameters arguments) {
    Text *key = &compiler->key;
    text_clear(key);
    for (int i = 0; i < arguments.count; i++) {
        const char *label = arguments.items[i].name;
        text_repeat(key, (char)('a' + arguments.items[i].type), 1);
        if (label) {
            text_format(key, "%zu:%s", strlen(label), label);
        }
    }
    text_add(key, " ");
    text_add(key, name);
    if (key->failed) {
        FAIL_AT(&compiler->failure, (Site){0}, "out of memory");
    }
    return key->chars;
}

Status session_compile_call(Compiler *compiler, Definitions *definitions, const char *name,
                            Parameters arguments, const Unit **unit) {
    COMPILER_ENTRY(compiler);
    Arena *arena = &compiler->arena;
    const char *key = call_key(compiler, name, arguments);
    *unit = map_get(&definitions->units_by_call, key);
    if (!*unit) {
        Unit *made = NEW(arena, Unit);
        *made = call_unit(compiler, &definitions->names, name, arguments);
        made->needs_every_result = true;
        compile_with_callees(compiler, made->function);
        map_set(arena, &definitions->units_by_call, arena_copy(arena, key, strlen(key)), made);
        *unit = made;
    }
    return STATUS_OK;
}

Status session_look_up(Compiler *compiler, Definitions *definitions, const char *name,
                       Meaning *meaning) {
    COMPILER_ENTRY(compiler);
    follow_files(compiler, definitions);
    const Expression *call = make_named_call(&compiler->scratch, name);
    *meaning = (Meaning){0};
    if (is_name(call->name)) {
        meaning->callee = find_callee(compiler, &definitions->names, call);
        meaning->module = module_by_alias(compiler, &definitions->names, name);
    }
    arena_free(&compiler->scratch);
    return STATUS_OK;
}

static bool could_take_else(Statements statements) {
    const Statement *last = statements.count ? statements.items[statements.count - 1] : NULL;
    return last && last->kind == STATEMENT_IF &&
           (last->otherwise.count == 0 || could_take_else(last->otherwise));
}

Completeness session_classify(Compiler *compiler, const char *text) {
    Arena *scratch = &compiler->scratch;
    compiler->failure.wants_more_text = false;
    if (setjmp(compiler->failure.escape)) {
        arena_free(scratch);
        return compiler->failure.wants_more_text ? IS_INCOMPLETE : IS_INVALID;
    }
    Module module = {.source = {"", text}, .has_bare_expressions = true};
    parse_module(&module, scratch, scratch);
    Completeness completeness = could_take_else(module.main.body) ? MAY_GO_ON : IS_COMPLETE;
    arena_free(scratch);
    return completeness;
}
