// What a prompt asks about names, text and values.
#include "interp/api/interpreter.h"
#include "interp/show.h"
#include "lang/documentation.h"
#include "lang/lexer.h"
#include "lang/names.h"

static void describe_native(Text *text, const char *name, const Builtin *builtin) {
    text_format(text, "%s(", name);
    builtin_add_parameters(text, builtin);
    text_format(text, ")\n\n%s\n",
                builtin->help ? builtin->help
                              : "Applies to numbers, or to every cell of a matrix.");
}

static void describe_function(Text *text, const Function *function) {
    add_function_signature(text, function);
    text_add(text, "\n\n");
    size_t uncommented = text->length;
    add_function_comment(text, function);
    Site site = module_site(function->module, function->offset);
    text_format(text, "%sDefined at %s:%d\n", text->length > uncommented ? "\n" : "",
                site.source->path, site_line(site));
}

static void describe_module(Text *text, const char *alias, const Module *module) {
    text_format(text, "%s is %s\n\n", alias, module->source.path);
    size_t uncommented = text->length;
    add_module_comment(text, module);
    text_add(text, text->length > uncommented ? "\n" : "");
    for (int i = 0; i < module->functions.count; i++) {
        text_format(text, "%s::", alias);
        add_function_signature(text, module->functions.items[i]);
        text_add(text, "\n");
    }
}

static const char *describe_syntax(const char *name) {
    static const char *const forms[][2] = {
        {"source",
         "source(\"file.dml\") as alias\n\nMakes a file's functions callable as alias::f."},
        {"exists", "exists(variable)\n\nWhether the variable is set."},
        {"ifdef", "ifdef($name, default)\n\nA command-line argument, or the default without one."},
        {"if", "if (condition) { ... } else { ... }"},
        {"while", "while (condition) { ... }"},
        {"for", "for (i in from:to) { ... }\nfor (i in seq(from, to, step)) { ... }"},
        {"parfor", "parfor (i in from:to) { ... }\n\nA for loop whose iterations are independent."},
        {"function", "f = function(matrix[double] X, double a = 1) return (double y) { ... }"},
    };
    for (int i = 0; i < COUNT_OF(forms); i++) {
        if (strcmp(forms[i][0], name) == 0) {
            return forms[i][1];
        }
    }
    return NULL;
}

static Status fail_unknown(Gram *gram, const char *name) {
    const Module *names = &gram->session.definitions->names;
    Guess guess = {.unknown = name};
    visit_parameters(guessing(&guess), session_variables(&gram->session));
    visit_aliases(guessing(&guess), names);
    visit_functions(guessing(&guess), names);
    visit_builtins(guessing(&guess), &gram->compiler);
    return FAIL(&gram->vm.error, "nothing is named '%s'%s", name, guess.advice);
}

static Status look_up(Gram *gram, const char *name, Meaning *meaning) {
    TRY(session_open(gram));
    return compiled(gram,
                    session_look_up(&gram->compiler, gram->session.definitions, name, meaning));
}

// A name may be a variable, an alias and a function all at once.
static Status help(Gram *gram, const char *name, Text *text) {
    Meaning meaning;
    TRY(look_up(gram, name, &meaning));
    const Value *variable = session_find(&gram->session, name);
    const char *syntax = describe_syntax(name);
    if (variable) {
        text_format(text, "%s is a variable: ", name);
        show_summary(text, *variable);
        text_add(text, "\n");
    }
    if (meaning.module) {
        describe_module(text, name, meaning.module);
    }
    text_add(text, text->length && (meaning.callee.function || meaning.callee.native) ? "\n" : "");
    if (meaning.callee.function) {
        describe_function(text, meaning.callee.function);
    } else if (meaning.callee.native) {
        describe_native(text, name, meaning.callee.native->builtin);
    } else if (syntax) {
        text_format(text, "%s\n", syntax);
    }
    return text->length > 0 ? STATUS_OK : fail_unknown(gram, name);
}

static Status explain(Gram *gram, const char *input, Text *text) {
    Compiler *compiler = &gram->compiler;
    Meaning meaning = {0};
    TRY(is_name(input) || strstr(input, "::") ? look_up(gram, input, &meaning)
                                              : session_open(gram));
    Function *function = meaning.callee.function;
    if (function && !session_find(&gram->session, input)) {
        TRY(compiled(gram, compile_alone(compiler, function)));
        code_explain(function->code, text);
        return STATUS_OK;
    }
    const Module *module = NULL;
    Unit unit;
    TRY(compiled(gram,
                 session_parse(compiler, gram->session.definitions, "<explain>", input, &module)));
    TRY(compiled(gram, session_compile(compiler, module, module->main.body,
                                       session_variables(&gram->session), &unit)));
    code_explain(unit.function->code, text);
    return STATUS_OK;
}

static const char *answer(Gram *gram, Status (*ask)(Gram *, const char *, Text *),
                          const char *question) {
    Run run = run_begin(gram);
    text_clear(&gram->answer);
    Status status = ask(gram, question, &gram->answer);
    status = gram->answer.failed ? FAIL_MEMORY(&gram->vm.error) : status;
    return run_end(run, status) ? text_string(&gram->answer) : NULL;
}

const char *gram_help(Gram *gram, const char *name) {
    return answer(gram, help, name);
}

const char *gram_explain(Gram *gram, const char *text) {
    return answer(gram, explain, text);
}

GramInput gram_classify(Gram *gram, const char *text) {
    static const GramInput inputs[] = {[IS_COMPLETE] = GRAM_INPUT_COMPLETE,
                                       [MAY_GO_ON] = GRAM_INPUT_MAY_GO_ON,
                                       [IS_INCOMPLETE] = GRAM_INPUT_INCOMPLETE,
                                       [IS_INVALID] = GRAM_INPUT_INVALID};
    return inputs[session_classify(&gram->compiler, text)];
}

const char *gram_format(Gram *gram, const GramValue *value, int width) {
    text_clear(&gram->answer);
    locale_t locale = c_locale_enter();
    show_value(&gram->answer, value->value, width);
    uselocale(locale);
    return text_string(&gram->answer);
}

const char *gram_summarize(Gram *gram, const GramValue *value) {
    text_clear(&gram->answer);
    locale_t locale = c_locale_enter();
    show_summary(&gram->answer, value->value);
    uselocale(locale);
    return text_string(&gram->answer);
}
