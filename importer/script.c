#include "importer/script.h"

#include "lib/base/number.h"

#include <math.h>

enum { LONGEST_NAME = 100 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_';
}

// The name itself, or the name with the first free number.
static const char *take_name(Script *script, Map *taken, const char *name) {
    int *uses = map_get(taken, name);
    const char *unique = name;
    while (map_get(taken, unique)) {
        unique = SPELL(script, "%s_%d", name, ++*uses + 1);
    }
    map_set(&script->arena, taken, unique, NEW(&script->arena, int));
    return unique;
}

void script_start(Script *script, Failure *failure) {
    static const char *const reserved[] = {
        "TRUE",    "FALSE",  "pi",    "Inf",   "NaN",   "if",       "else",
        "for",     "parfor", "while", "in",    "break", "continue", "function",
        "return",  "source", "as",    "setwd", "ifdef", "none",     "externalFunction",
        "weights", "item",   "onnx"};
    *script = (Script){.arena.failure = failure};
    for (int i = 0; i < COUNT_OF(reserved); i++) {
        take_name(script, &script->names, reserved[i]);
    }
    take_name(script, &script->keys, "__metadata__");
}

// The end of a long name says the most.
static char *tail_of(Script *script, const char *name) {
    size_t length = strlen(name);
    size_t kept = length < LONGEST_NAME ? length : LONGEST_NAME;
    return arena_copy(&script->arena, name + length - kept, kept);
}

const char *script_name(Script *script, const char *hint) {
    char *name = tail_of(script, hint);
    char *end = name;
    for (const char *c = name; *c; c++) {
        if (is_in_word(*c) && *c != '_') {
            *end++ = *c;
        } else if (end > name && end[-1] != '_') {
            *end++ = '_';
        }
    }
    *end = '\0';
    return take_name(script, &script->names,
                     end == name || is_digit(*name) ? SPELL(script, "x%s", name) : name);
}

const char *script_define(Script *script, const char *hint, const char *expression) {
    const char *variable = map_get(&script->variables, expression);
    if (!variable) {
        variable = script_name(script, hint);
        map_set(&script->arena, &script->variables, expression, (void *)variable);
        PUSH(&script->arena, script->lines,
             (ScriptLine){variable, .text = SPELL(script, "%s = %s", variable, expression)});
    }
    return variable;
}

const char *script_weight(Script *script, const char *name, const OnnxTensor *tensor, Shape shape) {
    char *plain = tail_of(script, *name ? name : "x");
    for (char *c = plain; *c; c++) {
        *c = is_in_word(*c) || strchr(".:/-", *c) ? *c : (char)'_';
    }
    const char *key = take_name(script, &script->keys, plain);
    const char *variable =
        script_define(script, key, SPELL(script, "as.matrix(weights[\"%s\"])", key));
    PUSH(&script->arena, script->weights, (Weight){key, tensor, shape, variable});
    return variable;
}

void script_do(Script *script, const char *statement) {
    if (!map_get(&script->variables, statement)) {
        map_set(&script->arena, &script->variables, statement, (void *)statement);
        PUSH(&script->arena, script->lines, (ScriptLine){.text = statement});
    }
}

const char *script_join(Script *script, const char *const *items, int count,
                        const char *separator) {
    size_t length = 1;
    for (int i = 0; i < count; i++) {
        length += strlen(separator) + strlen(items[i]);
    }
    char *text = NEW_ARRAY(&script->arena, char, length);
    char *end = text;
    for (int i = 0; i < count; i++) {
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), items[i]);
    }
    return text;
}

const char *script_number(Script *script, double number) {
    char digits[NUMBER_CHARS] = "Inf";
    int length = isinf(number) ? (int)strlen(digits) : (int)number_spell(fabs(number), digits);
    return SPELL(script, signbit(number) ? "(-%.*s)" : "%.*s", length, digits);
}

static void need_words(Script *script, const char *text) {
    while (*text) {
        size_t length = 0;
        while (is_in_word(text[length])) {
            length++;
        }
        if (length > 0 && text[length] != '=') { // otherwise it names an argument
            char *word = arena_copy(&script->arena, text, length);
            map_set(&script->arena, &script->needed, word, word);
        }
        text += length > 0 ? length : 1;
    }
}

void script_prune(Script *script) {
    for (int i = script->lines.count - 1; i >= 0; i--) {
        ScriptLine *line = &script->lines.items[i];
        line->is_needed = !line->variable || map_get(&script->needed, line->variable);
        if (line->is_needed) {
            need_words(script, line->text);
        }
    }
    int kept = 0;
    for (int i = 0; i < script->weights.count; i++) {
        if (map_get(&script->needed, script->weights.items[i].variable)) {
            script->weights.items[kept++] = script->weights.items[i];
        }
    }
    script->weights.count = kept;
}
