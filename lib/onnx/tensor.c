// A tensor's cells lie in raw bytes, in a list of their own type, or in another file.
#include "lib/base/memory.h"
#include "lib/io/array.h"
#include "lib/onnx/model.h"

#include <errno.h>
#include <float.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *name_of(const OnnxTensor *tensor) {
    return tensor->name ? tensor->name : "";
}

static Status wrong_length(const OnnxTensor *tensor, Error *error) {
    return FAIL(error, "the data of the tensor '%s' does not fit its shape", name_of(tensor));
}

// Takes over `bytes`.
static void set_raw_data(OnnxTensor *tensor, void *bytes, int64_t length) {
    memory_free(tensor->raw_data.data);
    tensor->raw_data = (ProtobufCBinaryData){length, bytes};
    tensor->has_raw_data = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
}

typedef struct Items {
    const void *first;
    size_t count, size;
} Items;

#define ITEMS(tensor, field) \
    ((Items){(tensor)->field, (tensor)->n_##field, sizeof *(tensor)->field})

static Items typed_items(const OnnxTensor *tensor) {
    switch (tensor->data_type) {
    case ONNX_TYPE(FLOAT):
        return ITEMS(tensor, float_data);
    case ONNX_TYPE(DOUBLE):
        return ITEMS(tensor, double_data);
    case ONNX_TYPE(INT64):
        return ITEMS(tensor, int64_data);
    case ONNX_TYPE(UINT32):
    case ONNX_TYPE(UINT64):
        return ITEMS(tensor, uint64_data);
    default:
        return ITEMS(tensor, int32_data);
    }
}

// A narrow type's bits are the low ones of each item.
static Status load_typed(OnnxTensor *tensor, int64_t length, Error *error) {
    Items items = typed_items(tensor);
    size_t size = onnx_type(tensor->data_type)->bytes;
    if (items.count * size != (size_t)length) {
        return wrong_length(tensor, error);
    }
    char *bytes = memory_allocate(length, 1);
    if (!bytes) {
        return FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < items.count; i++) {
        memcpy(bytes + i * size, (const char *)items.first + i * items.size, size);
    }
    set_raw_data(tensor, bytes, length);
    return STATUS_OK;
}

static const char *external_entry(const OnnxTensor *tensor, const char *key, const char *absent) {
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = tensor->external_data[i];
        if (entry->key && entry->value && strcmp(entry->key, key) == 0) {
            return entry->value;
        }
    }
    return absent;
}

// Negative unless the entry is a count.
static int64_t external_count(const OnnxTensor *tensor, const char *key, int64_t absent) {
    const char *text = external_entry(tensor, key, NULL);
    char *end = NULL;
    int64_t count = text ? strtoll(text, &end, 10) : absent;
    return text && (end == text || *end) ? -1 : count;
}

static Status find_external(const OnnxTensor *tensor, const char *folder, char path[PATH_MAX],
                            Error *error) {
    const char *location = external_entry(tensor, "location", "");
    if (!folder || !resolve_within(folder, location, path)) {
        return FAIL(error,
                    "the tensor '%s' lies in '%s', which is not a file in the model's folder",
                    name_of(tensor), location);
    }
    return STATUS_OK;
}

static Status load_external(OnnxTensor *tensor, const char *folder, int64_t length, Error *error) {
    char path[PATH_MAX];
    TRY(find_external(tensor, folder, path, error));
    int64_t offset = external_count(tensor, "offset", 0);
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || offset < 0 ||
        external_count(tensor, "length", length) != length || length > facts.st_size - offset) {
        return wrong_length(tensor, error);
    }
    char *bytes = memory_allocate(length, 1);
    if (!bytes) {
        return FAIL_MEMORY(error);
    }
    set_raw_data(tensor, bytes, length);
    FILE *file = fopen(path, "rbe");
    bool is_read = file && fseeko(file, offset, SEEK_SET) == 0 &&
                   fread(bytes, 1, length, file) == (size_t)length;
    Status status = is_read ? STATUS_OK : FAIL(error, "cannot read %s: %s", path, strerror(errno));
    if (file) {
        fclose(file);
    }
    return status;
}

Status onnx_tensor_load(OnnxTensor *tensor, const char *folder, Error *error) {
    const OnnxType *type = onnx_type(tensor->data_type);
    if (!type) {
        return FAIL(error, "the type of the tensor '%s' is not supported", name_of(tensor));
    }
    int64_t length = type->bytes;
    for (size_t axis = 0; axis < tensor->n_dims; axis++) {
        if (tensor->dims[axis] < 0 || __builtin_mul_overflow(length, tensor->dims[axis], &length)) {
            return wrong_length(tensor, error);
        }
    }
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        return load_external(tensor, folder, length, error);
    }
    if (tensor->raw_data.len == 0) {
        return load_typed(tensor, length, error);
    }
    return tensor->raw_data.len == (size_t)length ? STATUS_OK : wrong_length(tensor, error);
}

int64_t onnx_tensor_integer(const OnnxTensor *tensor, int64_t index) {
    const OnnxType *type = onnx_type(tensor->data_type);
    uint64_t bits = 0;
    memcpy(&bits, tensor->raw_data.data + index * type->bytes, type->bytes);
    int spare = 64 - 8 * type->bytes;
    if (type->is_signed) {
        return (int64_t)(bits << spare) >> spare;
    }
    return type->digits == 1 ? bits != 0 : bits > INT64_MAX ? INT64_MAX : (int64_t)bits;
}

static Array array_of(const OnnxTensor *tensor, Shape shape, const Part *part) {
    const char *bytes = (const char *)tensor->raw_data.data;
    return (Array){part,
                   {bytes, bytes + tensor->raw_data.len},
                   element_type_of(onnx_type(tensor->data_type)->code, NOTATION_SAFETENSORS),
                   .rank = 2,
                   .sizes = {shape.rows, shape.cols}};
}

double onnx_tensor_number(const OnnxTensor *tensor, int64_t index) {
    Array array = array_of(tensor, (Shape){0}, NULL);
    return array_cell(&array, index);
}

Status onnx_tensor_matrix(const OnnxTensor *tensor, Shape shape, Matrix **matrix, Error *error) {
    Part part = {.path = "a tensor"};
    Array array = array_of(tensor, shape, &part);
    bool is_narrow = onnx_type(tensor->data_type)->digits <= FLT_MANT_DIG;
    return array_read(&array, is_narrow ? PRECISION_SINGLE : PRECISION_DOUBLE, matrix, error);
}
