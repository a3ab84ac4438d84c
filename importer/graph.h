// Translates a model's graph, node by node, into the body of a function.
#ifndef GRAM_IMPORTER_GRAPH_H
#define GRAM_IMPORTER_GRAPH_H

#include "importer/tensor.h"

// An input or output: a matrix with a row for each index of the tensor's first axis.
typedef struct Port {
    const char *variable;
    const OnnxType *type;
    Sizes shape;
} Port;

typedef struct Translation {
    Script script;
    const OnnxNode *node; // the one at work, for messages
    ARRAY(Port) inputs, outputs;
    ARRAY(const char *) size_parameters;   // free sizes that the inputs' matrices do not tell
    Map tensors, initializers, free_sizes; // by the model's names
    const char *folder;                    // for external data
} Translation;

// The model must have passed the survey. Failures escape through the script.
void translate_graph(Translation *translation, const OnnxModel *model);

#endif
