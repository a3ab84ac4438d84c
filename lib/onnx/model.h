// ONNX models, as protobuf-c's messages, and the tensors that they store.
#ifndef GRAM_ONNX_MODEL_H
#define GRAM_ONNX_MODEL_H

#include "lib/base/span.h"
#include "lib/matrix/matrix.h"

#include "onnx.pb-c.h"

typedef Onnx__ModelProto OnnxModel;
typedef Onnx__GraphProto OnnxGraph;
typedef Onnx__NodeProto OnnxNode;
typedef Onnx__AttributeProto OnnxAttribute;
typedef Onnx__TensorProto OnnxTensor;
typedef Onnx__ValueInfoProto OnnxValue;

#define ONNX_TYPE(name) ONNX__TENSOR_PROTO__DATA_TYPE__##name
#define ONNX_ATTRIBUTE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

// A model has a graph. Any other message or string in it may be NULL, unless it is in a list.
Status onnx_parse(Span bytes, OnnxModel **model, Error *error);
Status onnx_read(const char *path, OnnxModel **model, Error *error);
void onnx_free(OnnxModel *model); // accepts NULL

typedef struct OnnxType {
    const char *name;
    const char *code; // in safetensors
    int bytes;
    int digits; // in binary, without the sign; 1 for booleans
    bool is_signed;
    int max_exponent; // 0 unless it is a floating-point type
} OnnxType;

// NULL for the types that a matrix cannot hold, such as strings.
const OnnxType *onnx_type(int64_t data_type);

// Checks a parsed tensor's type and sizes, and leaves exactly its cells in `raw_data`, wherever
// they were. External data must lie under `folder`, or be linked from there into the download cache
// that holds the folder. If `folder` is NULL, it is refused.
Status onnx_tensor_load(OnnxTensor *tensor, const char *folder, Error *error);

// These need a loaded tensor.
int64_t onnx_tensor_integer(const OnnxTensor *tensor, int64_t index); // stops at INT64_MAX
double onnx_tensor_number(const OnnxTensor *tensor, int64_t index);
// In the narrower precision that holds its type. The caller releases *matrix even after a failure.
Status onnx_tensor_matrix(const OnnxTensor *tensor, Shape shape, Matrix **matrix, Error *error);

#endif
