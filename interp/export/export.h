// Writes what a DML function computes as an ONNX model, by tracing it on example arguments.
#ifndef GRAM_INTERP_EXPORT_EXPORT_H
#define GRAM_INTERP_EXPORT_EXPORT_H

#include "interp/vm.h"

// The builtin exportONNX(function, arguments, file, inputs).
Status run_export(Call *call);

#endif
