// Says in ONNX what an instruction has just done. Every value is a float32 tensor of two axes.
#ifndef GRAM_INTERP_EXPORT_TRANSLATE_H
#define GRAM_INTERP_EXPORT_TRANSLATE_H

#include "interp/export/draft.h"
#include "interp/gradient/trace.h"

typedef struct Translation {
    Draft *draft;
    const Call *call;     // it has run, but its arguments are as they were, and on the host
    void *const *sources; // the Item of each traced argument
    bool *is_used;        // a traced argument that stays unused could not be expressed
    void **results;       // an Item for each, or NULL for a constant
} Translation;

// Escapes, with a message, if ONNX cannot express it.
void translate(Translation *translation);

// For the translators.
_Noreturn void refuse_instruction(const Translation *translation, const char *circumstance);
Item *operand(Translation *translation, int index);
Item *operand_as(Translation *translation, int index, Integers shape);
Item *reshaped(Draft *draft, Item *item, Integers shape);
Item *as_result(Translation *translation, Item *item); // in the shape of the first result
Item *cast_to_float(Draft *draft, Item *item);
Shape shape_of_value(Value value);

// A check that the instruction itself has already passed.
#define AGAIN(translation, status) \
    ((status) == STATUS_OK ? (void)0 : refuse_instruction(translation, ""))

// translate_cells.c
Item *translate_cell_function(Translation *translation, CellFunction function,
                              Item *const *operands);
Item *translate_aggregate(Draft *draft, Aggregate aggregate, Margin margin, Item *cells);
void translate_program(Translation *translation, const CellProgram *program);

// translate_builtins.c
Item *translate_builtin(Translation *translation);

#endif
