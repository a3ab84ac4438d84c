// The text of model.dml.
#ifndef GRAM_IMPORTER_MODULE_H
#define GRAM_IMPORTER_MODULE_H

#include "importer/graph.h"

#define MODULE_BANNER "# Written by `gram onnx import`."

void module_write(Translation *translation, const char *weights_path, Text *text);

#endif
