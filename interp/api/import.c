#include "importer/importer.h"
#include "interp/api/interpreter.h"

bool gram_import_onnx(Gram *gram, const char *path, const char *folder) {
    Text *report = &gram->vm.report;
    text_clear(report);
    text_format(report, "gram: error: cannot import %s: ", path);
    locale_t locale = c_locale_enter();
    Status status = import_onnx_file(path, folder, report);
    uselocale(locale);
    if (status != STATUS_OK) {
        text_add(report, "\n");
        return false;
    }
    text_clear(report);
    return true;
}
