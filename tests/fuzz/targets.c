// libFuzzer targets for the compiler and for each reader. GRAM_FUZZ_TARGET picks one; fuzz.py
// seeds it, and gives it a working folder of its own.
#include "importer/importer.h"
#include "include/gram.h"
#include "lib/base/integers.h"
#include "lib/base/memory.h"
#include "lib/frame/map.h"
#include "lib/frame/tokenize.h"
#include "lib/frame/transform.h"
#include "lib/io/file.h"

#include <stdlib.h>

// Low, so that an input that is merely large is refused instead of being slow.
enum { MAX_MEMORY_BYTES = 8 << 20 };

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static void put_file(const char *path, Span bytes) {
    (void)remove(path);
    if (bytes.begin) {
        FILE *file = fopen(path, "wb");
        size_t size = span_length(bytes);
        REQUIRE(file && fwrite(bytes.begin, 1, size, file) == size && fclose(file) == 0);
    }
}

static void check_pattern(const Matrix *sparse) {
    const int64_t *starts = matrix_row_starts(sparse);
    const int32_t *columns = matrix_columns(sparse);
    REQUIRE(starts[0] == 0 && starts[sparse->shape.rows] == sparse->entries);
    for (int64_t row = 0; row < sparse->shape.rows; row++) {
        REQUIRE(starts[row] <= starts[row + 1]);
        for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
            REQUIRE(columns[at] > (at > starts[row] ? columns[at - 1] : -1));
            REQUIRE(columns[at] < sparse->shape.cols);
        }
    }
}

static void check_frame(const Frame *frame) {
    Text cells = {0};
    for (int64_t col = 0; frame && col < frame->shape.cols; col++) {
        REQUIRE(frame->fields[col].column->rows >= frame->shape.rows);
        for (int64_t row = 0; row < min_int(frame->shape.rows, 100); row++) {
            text_add_span(&cells, datum_spell(frame_get(frame, row, col), &(Spelling){0}));
        }
    }
    text_free(&cells);
}

static void check_data(const FileData *data) {
    if (data->matrix) {
        REQUIRE(data->matrix->shape.rows >= 0 && data->matrix->shape.rows <= MAX_DIMENSION);
        REQUIRE(data->matrix->shape.cols >= 0 && data->matrix->shape.cols <= MAX_DIMENSION);
    }
    if (data->matrix && matrix_is_sparse(data->matrix)) {
        check_pattern(data->matrix);
    }
    check_frame(data->frame);
    for (int64_t i = 0; i < data->count; i++) {
        check_data(&data->entries[i]);
    }
}

static void read_and_check(const char *path, Span data, Span mtd) {
    char mtd_path[64];
    snprintf(mtd_path, sizeof mtd_path, "%s.mtd", path);
    put_file(path, data);
    put_file(mtd_path, mtd);
    const char *const frame = "frame";
    FileOption as_frame = {"data_type", OPTION_STRING, .strings = &frame, .string_count = 1};
    for (int option_count = 0; option_count <= 1; option_count++) {
        FileData result;
        Error error;
        Precision precision = span_length(data) % 2 ? PRECISION_SINGLE : PRECISION_DOUBLE;
        if (file_read(path, &as_frame, option_count, precision, &result, &error) == STATUS_OK) {
            check_data(&result);
            file_data_free(&result);
        }
    }
}

// The first line is the file's .mtd, or is empty.
static void read_file(const char *path, Span input) {
    const char *end = input.begin + strcspn(input.begin, "\n");
    read_and_check(path, (Span){end + (end < input.end), input.end},
                   end > input.begin ? (Span){input.begin, end} : (Span){0});
}

static void read_mtd(const char *path, Span input) {
    read_and_check(path, span_of("1 1 4\n2 2 5\n"), input);
    read_and_check(path, span_of("a,b\n1,2\n3,NA\n"), input);
}

static void compile(const char *path, Span input) {
    GramOptions options = {.check_only = true, .no_optimizer = span_length(input) % 4 == 0};
    Gram *gram = gram_new(&options);
    REQUIRE(gram_run_text(gram, path, input.begin) || *gram_error(gram));
    gram_free(gram);
}

// The first columns are named as in the seeds' specifications.
static Frame *sample_frame(const char *path) {
    put_file(path, span_of("name,age,rate,active,city\nora,31,1.5,true,Old Porto\n"
                           "ben,,1.75,false,Leeds\n,45,-1e300,true,Leeds\n"));
    const char *const frame = "frame";
    FileOption options[] = {{"data_type", OPTION_STRING, .strings = &frame, .string_count = 1},
                            {"header", OPTION_BOOLEAN, .number = 1}};
    FileData data;
    REQUIRE(file_read(path, options, COUNT_OF(options), PRECISION_DOUBLE, &data, &(Error){0}) ==
            STATUS_OK);
    Frame *result = frame_retain(data.frame);
    file_data_free(&data);
    return result;
}

static void check_and_release(Frame *frame) {
    check_frame(frame);
    frame_release(frame);
}

static void transform(const char *path, Span input) {
    const char *spec = input.begin;
    Frame *data = sample_frame(path);
    Frame *meta = NULL;
    Frame *decoded = NULL;
    Matrix *results[3] = {0};
    Error error;
    if (transform_encode(data, spec, PRECISION_DOUBLE, &results[0], &meta, &error) == STATUS_OK) {
        (void)transform_decode(results[0], spec, meta, &decoded, &error);
    }
    // Metadata comes from a file, and may be any frame at all.
    (void)transform_apply(data, spec, meta ? meta : data, PRECISION_SINGLE, &results[1], &error);
    (void)transform_column_map(spec, meta ? meta : data, PRECISION_DOUBLE, &results[2], &error);
    check_and_release(frame_tokenize(data, spec, 10, &error));
    for (int i = 0; i < COUNT_OF(results); i++) {
        check_data(&(FileData){.matrix = results[i]});
        matrix_release(results[i]);
    }
    check_and_release(decoded);
    check_and_release(meta);
    frame_release(data);
}

static void map_lambda(const char *path, Span input) {
    Frame *data = sample_frame(path);
    for (MapMargin margin = MAP_CELLS; margin <= MAP_COLUMNS; margin++) {
        check_and_release(frame_map(data, input.begin, margin, &(Error){0}));
    }
    frame_release(data);
}

// Whatever the importer writes must compile.
static void import_onnx(const char *path, Span input) {
    Text reason = {0};
    if (import_onnx_bytes(input, ".", &reason) == STATUS_OK) {
        Gram *gram = gram_new(&(GramOptions){.check_only = true});
        if (!gram_run_file(gram, path) && !strstr(gram_error(gram), "out of memory")) {
            fputs(gram_error(gram), stderr);
            abort();
        }
        gram_free(gram);
    }
    text_free(&reason);
}

typedef struct Target {
    const char *name;
    void (*run)(const char *path, Span input); // the input is terminated
    const char *path;                          // its ending implies the format
} Target;

static const Target targets[] = {
    {"compiler", compile, "input.dml"},
    {"csv", read_file, "input.csv"},
    {"text", read_file, "input.txt"},
    {"mm", read_file, "input.mtx"},
    {"libsvm", read_file, "input.svm"},
    {"binary", read_file, "input.bin"},
    {"idx", read_file, "input.idx"},
    {"npy", read_file, "input.npy"},
    {"safetensors", read_file, "input.safetensors"},
    {"mtd", read_mtd, "input"},
    {"spec", transform, "sample.csv"},
    {"lambda", map_lambda, "sample.csv"},
    {"onnx", import_onnx, "model.dml"},
};

static const Target *chosen_target(void) {
    const char *name = getenv("GRAM_FUZZ_TARGET");
    for (int i = 0; name && i < COUNT_OF(targets); i++) {
        if (strcmp(targets[i].name, name) == 0) {
            return &targets[i];
        }
    }
    abort();
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    gram_set_threads(1);
    gram_set_max_memory(MAX_MEMORY_BYTES);
    char *input = memory_allocate_zeroed(size + 1, 1);
    REQUIRE(input);
    memcpy(input, bytes, size);
    const Target *target = chosen_target();
    target->run(target->path, (Span){input, input + size});
    memory_free(input);
    return 0;
}
