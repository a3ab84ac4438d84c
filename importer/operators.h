// ONNX's operators. Each file of a family holds its functions, then its table of rows.
#ifndef GRAM_IMPORTER_OPERATORS_H
#define GRAM_IMPORTER_OPERATORS_H

#include "importer/steps.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 29 };

typedef struct Node {
    Script *script;
    const OnnxNode *proto;
    const struct Operator *row;
    int64_t opset;
    const char *folder; // for external data
    const Tensor *inputs;
    int input_count;
    Tensor *outputs; // an operator sets those after the first
    int output_count;
} Node;

typedef enum OperatorFlags {
    GIVES_BOOLEAN = 1 << 0,
    MAY_OVERFLOW = 1 << 1, // integer results pass through tensor_checked
} OperatorFlags;

typedef struct Operator {
    const char *name;
    Tensor (*translate)(Node *node); // gives the first output
    int required_inputs;
    // Those that are understood, such as "axis mode=edge|wrap", where a list limits the values.
    // Any other refuses the model, which also turns away old operators with another meaning.
    const char *attributes;
    unsigned flags;
    const char *pattern; // tells apart the rows that share one function
    SizeOperator *fold;  // the same as the pattern, for entries
    float defaults[2];   // of the first two attributes
} Operator;

extern const Operator cell_operators[], shape_operators[], selection_operators[],
    reduction_operators[], product_operators[], window_operators[];

int64_t model_opset(const OnnxModel *model);         // 0 if it names none
const Operator *operator_find(const OnnxNode *node); // NULL if there is none

// Adds to `refusals`, as a list, every operator, attribute and type that is not supported.
void survey_model(Script *script, const OnnxModel *model, Text *refusals);

const Tensor *node_input(const Node *node, int index); // NULL if it is left out
bool node_wants(const Node *node, int output);

// NULL if it is absent. One of another type refuses the model.
OnnxAttribute *node_attribute(const Node *node, const char *name,
                              Onnx__AttributeProto__AttributeType type);
int64_t node_int(const Node *node, const char *name, int64_t absent);
double node_float(const Node *node, const char *name, float absent);
const char *node_string(const Node *node, const char *name, const char *absent);

// A list of integers, which older opsets have in an attribute and newer ones in an input.
typedef struct Integers {
    const Size *at; // NULL if both are absent
    int count;
} Integers;

Integers node_integers(const Node *node, const char *attribute, int input); // NULL or -1 for none

// An axis from -rank to rank - 1, counted from 0.
Size axis_within(Script *script, Size axis, int rank);
int node_axis(const Node *node, int64_t absent, int rank); // from the attribute "axis"

// For each axis of a tensor, the value that is listed for it, or else `absent`. Without values
// that is 1. Without axes, the values are for the first ones.
Sizes by_axis(Script *script, int rank, Integers axes, const Size *values, Size absent);

#endif
