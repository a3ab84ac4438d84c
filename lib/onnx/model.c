#include "lib/onnx/model.h"

#include "lib/base/memory.h"
#include "lib/io/source.h"

// protobuf-c recurses into nested messages without a limit, but allocates for each one. So the
// allocator refuses once the stack has grown this much, which is hundreds of levels.
enum { PARSER_STACK_BYTES = 256 << 10 };

typedef struct Parse {
    uintptr_t stack_start;
    bool lacks_memory;
} Parse;

static void *allocate(void *context, size_t bytes) {
    Parse *parse = context;
    if (parse->stack_start - (uintptr_t)__builtin_frame_address(0) > PARSER_STACK_BYTES) {
        return NULL;
    }
    void *block = memory_allocate(bytes, 1);
    parse->lacks_memory |= !block;
    return block;
}

static void release(void *context, void *block) {
    (void)context;
    memory_free(block);
}

Status onnx_parse(Span bytes, OnnxModel **model, Error *error) {
    *model = NULL;
    if (span_length(bytes) > INT32_MAX) {
        return FAIL(error, "an ONNX file is limited to 2 GB; larger weights are external data");
    }
    Parse parse = {(uintptr_t)__builtin_frame_address(0), false};
    ProtobufCAllocator allocator = {allocate, release, &parse};
    OnnxModel *parsed =
        onnx__model_proto__unpack(&allocator, span_length(bytes), (const uint8_t *)bytes.begin);
    if (!parsed || !parsed->graph) {
        onnx_free(parsed);
        return parse.lacks_memory ? FAIL_MEMORY(error)
                                  : FAIL(error, "the file is damaged, or is not an ONNX model");
    }
    *model = parsed;
    return STATUS_OK;
}

Status onnx_read(const char *path, OnnxModel **model, Error *error) {
    *model = NULL;
    if (is_folder(path)) {
        return FAIL(error, "%s is a folder", path);
    }
    Source source;
    Status status = source_open(&source, path, error);
    if (status == STATUS_OK) {
        status = onnx_parse(source.parts->bytes, model, error);
    }
    source_close(&source);
    return status;
}

void onnx_free(OnnxModel *model) {
    onnx__model_proto__free_unpacked(model, &(ProtobufCAllocator){.free = release});
}

const OnnxType *onnx_type(int64_t data_type) {
    static const OnnxType types[] = {
        [ONNX_TYPE(BOOL)] = {"bool", "BOOL", 1, 1},
        [ONNX_TYPE(UINT8)] = {"uint8", "U8", 1, 8},
        [ONNX_TYPE(UINT16)] = {"uint16", "U16", 2, 16},
        [ONNX_TYPE(UINT32)] = {"uint32", "U32", 4, 32},
        [ONNX_TYPE(UINT64)] = {"uint64", "U64", 8, 64},
        [ONNX_TYPE(INT8)] = {"int8", "I8", 1, 7, true},
        [ONNX_TYPE(INT16)] = {"int16", "I16", 2, 15, true},
        [ONNX_TYPE(INT32)] = {"int32", "I32", 4, 31, true},
        [ONNX_TYPE(INT64)] = {"int64", "I64", 8, 63, true},
        [ONNX_TYPE(FLOAT16)] = {"float16", "F16", 2, 11, true, 15},
        [ONNX_TYPE(BFLOAT16)] = {"bfloat16", "BF16", 2, 8, true, 127},
        [ONNX_TYPE(FLOAT)] = {"float32", "F32", 4, 24, true, 127},
        [ONNX_TYPE(DOUBLE)] = {"float64", "F64", 8, 53, true, 1023},
    };
    bool is_known = data_type >= 0 && data_type < COUNT_OF(types) && types[data_type].name;
    return is_known ? &types[data_type] : NULL;
}
