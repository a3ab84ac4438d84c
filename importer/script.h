// The body of the function that is being written. Each variable is set once, so an expression that
// comes again is not computed again, and statements that nothing needs are left out at the end.
#ifndef GRAM_IMPORTER_SCRIPT_H
#define GRAM_IMPORTER_SCRIPT_H

#include "lang/arena.h"
#include "lib/onnx/model.h"

typedef struct ScriptLine {
    const char *variable; // NULL if the line is there for its effect
    const char *text;
    bool is_needed;
} ScriptLine;

typedef struct Weight {
    const char *key;
    const OnnxTensor *tensor;
    Shape shape;
    const char *variable;
} Weight;

typedef struct Script {
    Arena arena;
    const char *label; // what new variables are named after
    ARRAY(ScriptLine) lines;
    ARRAY(Weight) weights;
    Map names, keys; // those that are taken
    Map variables;   // by expression
    Map needed;      // the words in the lines that are kept
} Script;

#define SPELL(script, ...) arena_format(&(script)->arena, __VA_ARGS__)
// Ends the import with a message.
#define REFUSE(script, ...) FAIL_AT((script)->arena.failure, (Site){0}, __VA_ARGS__)

void script_start(Script *script, Failure *failure);

// A new identifier that resembles any text. The model's names enter the script only through this
// and script_weight.
const char *script_name(Script *script, const char *hint);

// Each gives the variable that holds the value.
const char *script_define(Script *script, const char *hint, const char *expression);
const char *script_weight(Script *script, const char *name, const OnnxTensor *tensor, Shape shape);
#define DEFINE(script, ...) script_define(script, (script)->label, SPELL(script, __VA_ARGS__))

void script_do(Script *script, const char *statement);

const char *script_join(Script *script, const char *const *items, int count, const char *separator);
const char *script_number(Script *script, double number); // an operand of any operator

// Leaves only the lines and weights that the effects need.
void script_prune(Script *script);

#endif
