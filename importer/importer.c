#include "importer/importer.h"

#include "importer/module.h"
#include "importer/operators.h"
#include "lib/io/file.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

typedef struct Import {
    Failure failure;
    Translation translation;
    OnnxModel *model;
    const char *path; // NULL if the model is not in a file
    const char *folder;
    Text refusals, module;
} Import;

// An empty module is what a killed import leaves.
static Status check_imported(const char *module_path, const char *weights_path, Error *error) {
    char start[sizeof MODULE_BANNER] = "";
    FILE *module = fopen(module_path, "re");
    bool is_ours = module && (!fgets(start, sizeof start, module) || !strcmp(start, MODULE_BANNER));
    if (module) {
        fclose(module);
    }
    const char *path = access(module_path, F_OK) == 0 ? module_path : weights_path;
    return is_ours || access(path, F_OK) != 0
               ? STATUS_OK
               : FAIL(error, "%s is not from an earlier import; choose another folder", path);
}

// The two change together, so that a module never meets the weights of another model.
static Status write_files(const Import *import, const char *module_path, const char *weights_path,
                          Error *error) {
    TRY(check_imported(module_path, weights_path, error));
    const Script *script = &import->translation.script;
    FileData list = {0};
    Status status = file_data_start_list(&list, script->weights.count, error);
    for (int i = 0; status == STATUS_OK && i < script->weights.count; i++) {
        const Weight *weight = &script->weights.items[i];
        text_add(&list.entries[i].name, weight->key);
        status = list.entries[i].name.failed ? FAIL_MEMORY(error)
                                             : onnx_tensor_matrix(weight->tensor, weight->shape,
                                                                  &list.entries[i].matrix, error);
    }
    if (status == STATUS_OK) {
        status = file_write_tensors(weights_path, &list, module_path, &import->module, error);
    }
    file_data_free(&list);
    return status;
}

static const char *absolute(Script *script, const char *path) {
    char here[PATH_MAX];
    return *path == '/' || !getcwd(here, sizeof here) ? path : SPELL(script, "%s/%s", here, path);
}

static Status translate_and_write(Import *import) {
    Script *script = &import->translation.script;
    Error *error = &import->failure.error;
    if (setjmp(import->failure.escape)) {
        return STATUS_FAILED;
    }
    script_start(script, &import->failure);
    survey_model(script, import->model, &import->refusals);
    if (import->refusals.length > 0 || import->refusals.failed) {
        return FAIL(error, "the model uses what Gram does not support: ");
    }
    import->translation.folder = import->path ? dirname(SPELL(script, "%s", import->path)) : NULL;
    translate_graph(&import->translation, import->model);
    const char *weights_path = SPELL(script, "%s/weights.safetensors", import->folder);
    module_write(&import->translation, absolute(script, weights_path), &import->module);
    return import->module.failed
               ? FAIL_MEMORY(error)
               : write_files(import, SPELL(script, "%s/model.dml", import->folder), weights_path,
                             error);
}

// The model's names could hold a terminal's control codes.
static void explain(const Import *import, Text *reason) {
    size_t start = reason->length;
    const OnnxNode *node = import->translation.node;
    if (node) {
        text_format(reason, "in the %s that gives '%s': ", node->op_type,
                    node->n_output ? node->output[0] : "");
    }
    text_format(reason, "%s%s", import->failure.error.message, text_string(&import->refusals));
    for (size_t i = start; i < reason->length; i++) {
        if ((unsigned char)reason->chars[i] < ' ') {
            reason->chars[i] = '?';
        }
    }
}

// `status` is that of reading the model.
static Status finish(Import *import, Status status, Text *reason) {
    if (status == STATUS_OK) {
        status = *import->folder ? translate_and_write(import)
                                 : FAIL(&import->failure.error, "the folder needs a name");
    }
    if (status != STATUS_OK) {
        explain(import, reason);
    }
    text_free(&import->refusals);
    text_free(&import->module);
    arena_free(&import->translation.script.arena);
    onnx_free(import->model);
    return status;
}

Status import_onnx_file(const char *path, const char *folder, Text *reason) {
    Import import = {.path = path, .folder = folder};
    return finish(&import, onnx_read(path, &import.model, &import.failure.error), reason);
}

Status import_onnx_bytes(Span bytes, const char *folder, Text *reason) {
    Import import = {.folder = folder};
    return finish(&import, onnx_parse(bytes, &import.model, &import.failure.error), reason);
}
