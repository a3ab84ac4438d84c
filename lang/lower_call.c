// Calls: finding the callee, matching arguments to parameters, and inlining.
#include "lang/arguments.h"
#include "lang/lexer.h"
#include "lang/lower.h"
#include "lang/modules.h"
#include "lang/names.h"
#include "lang/unsupported.h"

#include <math.h>
#include <string.h>

enum {
    // Room for any layer or optimizer step, which only fuse with their neighbours when inlined.
    MAX_INLINED_TOKENS = 500,
    // These two stop functions that each call the next twice from growing without bound.
    MAX_INLINED_DEPTH = 6,
    INLINING_BUDGET = 100000,
    // Defaults may call their own function, and would then expand for ever.
    MAX_DEFAULT_DEPTH = 8,
};

typedef struct Argument {
    Node *value;
    const char *label;
    uint32_t offset, label_offset;
} Argument;

typedef ARRAY(Argument) Arguments;

static Arguments lower_arguments(Lowering *lowering, const Expression *call) {
    Arguments arguments = {0};
    for (int i = 0; i < call->operands.count; i++) {
        const Expression *argument = call->operands.items[i];
        PUSH(lowering->arena, arguments,
             (Argument){lower_expression(lowering, argument), argument->label, argument->offset,
                        argument->label_offset});
    }
    return arguments;
}

static Arguments scope_arguments(Lowering *lowering, const Expression *call) {
    if (call->operands.count > 0) {
        LOWERING_FAIL(lowering, call->offset, "%s takes no arguments", call->name);
    }
    Arguments arguments = {0};
    for (int i = 0; i < lowering->scope->variables.count; i++) {
        Variable *variable = lowering->scope->variables.items[i];
        if (is_name(variable->name) && !variable->lost_at.source) {
            PUSH(lowering->arena, arguments,
                 (Argument){variable_value(lowering, variable), variable->name, call->offset,
                            call->offset});
        }
    }
    return arguments;
}

// Gives an entry for each parameter, empty if it got no argument, and then any further arguments.
static Arguments match_arguments(Lowering *lowering, const Expression *call, Arguments given,
                                 Parameters parameters, bool is_variadic) {
    Arguments matched = {NEW_ARRAY(lowering->arena, Argument, parameters.count), parameters.count,
                         parameters.count};
    for (int i = 0; i < parameters.count; i++) {
        matched.items[i].offset = call->offset;
    }
    Placement *placements = NEW_ARRAY(lowering->arena, Placement, given.count);
    for (int i = 0; i < given.count; i++) {
        placements[i].label = given.items[i].label;
    }
    place_arguments(parameters, placements, given.count);
    for (int i = 0; i < given.count; i++) {
        Argument argument = given.items[i];
        int slot = placements[i].parameter;
        if (slot >= 0 && matched.items[slot].value) {
            LOWERING_FAIL(lowering, argument.label_offset, "'%s' is given twice", argument.label);
        }
        if (slot >= 0) {
            matched.items[slot] = argument;
        } else if (is_variadic) {
            PUSH(lowering->arena, matched, argument);
        } else {
            Failure *failure = &lowering->compiler->failure;
            refuse_argument(call->name, parameters, argument.label, given.count, &failure->error);
            failure_escape(failure, lowering_site(lowering, argument.label ? argument.label_offset
                                                                           : argument.offset));
        }
    }
    return matched;
}

// As in SystemDS, a default sees the caller's variables. It names functions as its own file does.
static Node *lower_default(Lowering *lowering, const Expression *call, const Expression *fallback,
                           const Module *module) {
    if (!module) { // a builtin's is a literal or `none`
        Scalar constant = fallback->constant;
        if (fallback->kind == EXPRESSION_APPLY) {
            constant =
                (Scalar){TYPE_INT, .integer = -fallback->operands.items[0]->constant.integer};
        }
        return add_constant(lowering, constant);
    }
    if (++lowering->default_depth > MAX_DEFAULT_DEPTH) {
        LOWERING_FAIL(lowering, call->offset, "the defaults of %s call it without end", call->name);
    }
    const Module *caller = lowering->module;
    lowering->module = module;
    Node *value = lower_expression(lowering, fallback);
    lowering->module = caller;
    lowering->default_depth--;
    return value;
}

// Fills in defaults and converts to the declared types. `module` is NULL for a builtin.
static Node **complete_arguments(Lowering *lowering, const Expression *call, Arguments matched,
                                 Parameters parameters, const Module *module) {
    Node **values = NEW_ARRAY(lowering->arena, Node *, matched.count);
    for (int i = 0; i < matched.count; i++) {
        values[i] = matched.items[i].value;
        if (i >= parameters.count) {
            continue;
        }
        const Parameter *parameter = &parameters.items[i];
        if (!values[i] && !parameter->fallback) {
            LOWERING_FAIL(lowering, call->offset, "%s needs the argument '%s'", call->name,
                          parameter->name);
        }
        if (!values[i]) {
            values[i] = lower_default(lowering, call, parameter->fallback, module);
        }
        values[i] = add_cast(lowering, values[i], parameter->type, matched.items[i].offset,
                             "argument", parameter->name, call->name);
    }
    return values;
}

static void check_result_count(Lowering *lowering, const Expression *call, int wanted,
                               int offered) {
    if (wanted > offered && offered == 0) {
        LOWERING_FAIL(lowering, call->offset, "%s returns nothing", call->name);
    }
    if (wanted > offered) {
        LOWERING_FAIL(lowering, call->offset, "%s returns %d result%s, not %d", call->name, offered,
                      offered == 1 ? "" : "s", wanted);
    }
}

static bool should_inline(const Lowering *lowering, const Function *function) {
    if (lowering->by_cell) {
        return true;
    }
    int depth = 0;
    for (const Scope *scope = lowering->scope; scope; scope = scope->caller, depth++) {
        if (scope->function == function) {
            return false;
        }
    }
    return lowering->compiler->options.optimizes && !function->has_loop &&
           function->token_count <= MAX_INLINED_TOKENS && depth <= MAX_INLINED_DEPTH &&
           lowering->inlined_tokens <= INLINING_BUDGET;
}

static void inline_call(Lowering *lowering, const Expression *call, const Function *function,
                        Node **arguments, int count, Node **results) {
    InlinedCall *inlined = NEW(&lowering->compiler->arena, InlinedCall);
    *inlined = (InlinedCall){function->name, lowering_site(lowering, call->offset)};
    Scope *caller = lowering->scope;
    const Module *module = lowering->module;
    Scope scope = {.function = function, .inlined = inlined};
    scope.may_drop_results =
        caller->may_drop_results || lowering->by_cell || (count > 0 && function->results.count > 1);
    lowering->inlined_tokens += function->token_count;
    enter_scope(lowering, &scope);
    for (int i = 0; i < function->parameters.count; i++) {
        const char *name = function->parameters.items[i].name;
        assign_variable(lowering, named_variable(lowering, name), arguments[i]);
        arguments[i]->is_required |= !caller->may_drop_results;
    }
    lower_statements(lowering, function->body);
    for (int i = 0; i < count; i++) {
        results[i] = scope_result(lowering, &function->results.items[i]);
        if (node_is_omitted(results[i])) { // never assigned: as a variable, it fails when used
            const char *name = arena_format(&lowering->compiler->arena, UNSET_RESULT_FORMAT,
                                            function->name, function->results.items[i].name);
            results[i] = variable_value(lowering, new_variable(lowering, name));
        }
    }
    leave_scope(lowering);
    lowering->scope = caller;
    lowering->module = module;
}

void add_call(Lowering *lowering, const Expression *call, Function *function, Node **arguments,
              int count, Node **results) {
    if (should_inline(lowering, function)) {
        inline_call(lowering, call, function, arguments, count, results);
        return;
    }
    compiler_enqueue(lowering->compiler, function);
    Node *node = add_node(lowering, OP_CALL, call->offset, function->parameters.count, arguments);
    node->detail.function = function;
    for (int i = 0; i < count; i++) {
        results[i] = add_result(lowering, node, result_types(function->results.items[i].type));
    }
}

static void call_function(Lowering *lowering, const Expression *call, Function *function,
                          Arguments given, int count, Node **results) {
    check_result_count(lowering, call, count, function->results.count);
    Parameters parameters = function->parameters;
    Arguments matched = match_arguments(lowering, call, given, parameters, false);
    Node **arguments = complete_arguments(lowering, call, matched, parameters, function->module);
    if (!lower_cell_call(lowering, &(CellCall){call, function, arguments, count}, results)) {
        add_call(lowering, call, function, arguments, count, results);
    }
}

// A library function with a version for matrices and one for scalars: its first argument decides.
static void call_either(Lowering *lowering, const Expression *call, LibraryFunction function,
                        Arguments given, int count, Node **results) {
    Node *test = add_internal_call(lowering, "is scalar", call->offset, 1, &given.items[0].value);
    Choice choice = begin_choice(lowering, test, call->offset, count);
    call_function(lowering, call, function.for_scalars, given, count, results);
    end_alternative(lowering, &choice, results);
    call_function(lowering, call, function.general, given, count, results);
    end_alternative(lowering, &choice, results);
}

static bool takes_first(const Function *function, Arguments given) {
    const char *label = given.items[0].label;
    return !label || find_parameter(function->parameters, label) >= 0;
}

// Drops the version that the first argument's name rules out, or that the other makes needless.
static LibraryFunction versions_for(LibraryFunction function, Arguments given) {
    if (!function.for_scalars || given.count == 0 || !takes_first(function.for_scalars, given)) {
        return (LibraryFunction){function.general, NULL};
    }
    if (!takes_first(function.general, given)) {
        return (LibraryFunction){function.for_scalars, NULL};
    }
    Parameters parameters = function.general->parameters;
    if (parameters.count > 0 && parameters.items[0].type == TYPE_NONE) {
        function.for_scalars = NULL;
    }
    return function;
}

static Node *lower_extreme(Lowering *lowering, const Expression *call, CellFunction function,
                           int count, Node **arguments) {
    bool is_min = function == CELL_MIN;
    if (count == 1) {
        Node *matrix = add_cast(lowering, arguments[0], TYPE_MATRIX, call->offset, "argument", "x",
                                call->name);
        return add_internal_call(lowering, is_min ? "min of cells" : "max of cells", call->offset,
                                 1, &matrix);
    }
    // Of three or more scalars the result is a double, even if all are ints.
    Scalar neutral = {TYPE_DOUBLE, .real = is_min ? INFINITY : -INFINITY};
    Node *pair[2] = {count > 2 ? add_constant(lowering, neutral) : arguments[0]};
    for (int i = count > 2 ? 0 : 1; i < count; i++) {
        pair[1] = arguments[i];
        pair[0] = add_node(lowering, OP_APPLY + (int)function, call->offset, 2, pair);
    }
    return pair[0];
}

static bool is_labelled(Arguments given, const char *name) {
    for (int i = 0; i < given.count; i++) {
        if (given.items[i].label && strcmp(given.items[i].label, name) == 0) {
            return true;
        }
    }
    return false;
}

// Most of SystemDS's builtins ignore labels, so a strange one counts for nothing where it stands in
// the place of a required argument. Elsewhere it is more likely a misspelt option.
static void drop_idle_labels(Arguments given, Parameters parameters) {
    for (int i = 0; i < given.count && i < parameters.count; i++) {
        if (!parameters.items[i].fallback && find_parameter(parameters, given.items[i].label) < 0 &&
            !is_labelled(given, parameters.items[i].name)) {
            given.items[i].label = NULL;
        }
    }
}

static Node *lower_builtin(Lowering *lowering, const Expression *call, const Native *native,
                           Arguments given) {
    const Builtin *builtin = native->builtin;
    bool is_variadic = builtin->flags & IS_VARIADIC;
    drop_idle_labels(given, native->parameters);
    Arguments matched = match_arguments(lowering, call, given, native->parameters, is_variadic);
    Node **arguments = complete_arguments(lowering, call, matched, native->parameters, NULL);
    if (builtin->form == FORM_CAST || (lowering->by_cell && builtin->form == FORM_AS_SCALAR)) {
        return arguments[0];
    }
    if (builtin->form == FORM_EXTREME) {
        return lower_extreme(lowering, call, (CellFunction)builtin->variant, matched.count,
                             arguments);
    }
    if (builtin->form == FORM_AGGREGATE && matched.count == 2) { // mean, which may have weights
        if (!node_is_omitted(arguments[1])) {
            return add_internal_call(lowering, "weighted mean", call->offset, 2, arguments);
        }
        matched.count = 1;
    }
    if (builtin->form == FORM_APPLY) {
        bool is_natural_log = builtin->variant == CELL_LOG_BASE && node_is_omitted(arguments[1]);
        return add_node(lowering, OP_APPLY + (is_natural_log ? CELL_LOG : builtin->variant),
                        call->offset, matched.count - is_natural_log, arguments);
    }
    Node *node = add_node(lowering, OP_BUILTIN, call->offset, matched.count, arguments);
    node->detail.builtin = builtin;
    if (is_variadic) {
        const char **labels = NEW_ARRAY(&lowering->compiler->arena, const char *, matched.count);
        for (int i = 0; i < matched.count; i++) {
            labels[i] = matched.items[i].label;
        }
        node->detail.labels = labels;
    }
    return node;
}

static void call_builtin(Lowering *lowering, const Expression *call, const Native *native,
                         int count, Node **results) {
    const Builtin *builtin = native->builtin;
    check_result_count(lowering, call, count, builtin->result_count);
    Arguments given =
        (builtin->flags & TAKES_SCOPE ? scope_arguments : lower_arguments)(lowering, call);
    Node *node = lower_builtin(lowering, call, native, given);
    node->is_required |= count != 1 && !lowering->scope->may_drop_results;
    for (int i = 0; i < count; i++) {
        results[i] =
            builtin->result_count > 1 ? add_result(lowering, node, builtin->results) : node;
    }
}

// ifdef and exists look at their first argument instead of evaluating it. NULL for other calls.
static Node *lower_special_form(Lowering *lowering, const Expression *call) {
    Expression *const *operands = call->operands.items;
    if (strcmp(call->name, "ifdef") == 0) {
        if (call->operands.count != 2 || operands[0]->kind != EXPRESSION_ARGUMENT) {
            LOWERING_FAIL(lowering, call->offset, "ifdef takes a $name and a default");
        }
        return lower_expression(lowering,
                                operands[!command_line_value(lowering, operands[0]->name)]);
    }
    if (strcmp(call->name, "exists") != 0) {
        return NULL;
    }
    const Expression *subject = call->operands.count == 1 ? operands[0] : NULL;
    bool is_quoted = subject && subject->constant.type == TYPE_STRING;
    if (!is_quoted && (!subject || subject->kind != EXPRESSION_VARIABLE)) {
        LOWERING_FAIL(lowering, call->offset, "exists takes a variable, or its name in quotes");
    }
    const char *name = is_quoted ? subject->constant.string : subject->name;
    Node *value = variable_value(lowering, named_variable(lowering, name));
    return add_internal_call(lowering, "is set", call->offset, 1, &value);
}

static Function *find_in_alias(Lowering *lowering, const Expression *call) {
    const Module *module = module_by_alias(lowering->compiler, lowering->module, call->alias);
    Guess guess = {.unknown = module ? call->name : call->alias};
    if (!module) {
        visit_aliases(guessing(&guess), lowering->module);
        LOWERING_FAIL(lowering, call->offset, "no file is sourced as '%s'%s", call->alias,
                      guess.advice);
    }
    Function *function = map_get(&module->functions_by_name, call->name);
    if (!function) {
        visit_functions(guessing(&guess), module);
        LOWERING_FAIL(lowering, call->offset, "'%s' has no function '%s'%s", module->source.path,
                      call->name, guess.advice);
    }
    return function;
}

void lower_call(Lowering *lowering, const Expression *call, int count, Node **results) {
    LibraryFunction callee = {call->alias
                                  ? find_in_alias(lowering, call)
                                  : map_get(&lowering->module->functions_by_name, call->name),
                              NULL};
    if (!callee.general) {
        Node *special = lower_special_form(lowering, call);
        const Native *native = special ? NULL : native_builtin(lowering->compiler, call->name);
        if (special) {
            check_result_count(lowering, call, count, 1);
            for (int i = 0; i < count; i++) {
                results[i] = special;
            }
            return;
        }
        if (native) {
            call_builtin(lowering, call, native, count, results);
            return;
        }
        callee =
            library_function(lowering->compiler, call->name, lowering_site(lowering, call->offset));
    }
    if (!callee.general) {
        refuse_if_unsupported(&lowering->compiler->failure, lowering_site(lowering, call->offset),
                              call->name);
        Guess guess = {.unknown = call->name};
        visit_functions(guessing(&guess), lowering->module);
        visit_builtins(guessing(&guess), lowering->compiler);
        LOWERING_FAIL(lowering, call->offset, "unknown function '%s'%s", call->name, guess.advice);
    }
    Arguments given = lower_arguments(lowering, call);
    callee = versions_for(callee, given);
    if (callee.for_scalars) {
        call_either(lowering, call, callee, given, count, results);
    } else {
        call_function(lowering, call, callee.general, given, count, results);
    }
}
