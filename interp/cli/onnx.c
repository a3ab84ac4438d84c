#include "interp/cli/onnx.h"

#include "interp/cli/options.h"

#include <stdlib.h>
#include <string.h>

int run_onnx_command(char **words) {
    const char *path = NULL;
    const char *folder = NULL;
    bool is_valid = *words && strcmp(*words++, "import") == 0;
    for (; is_valid && *words; words++) {
        if (strcmp(*words, "-o") == 0 && words[1]) {
            folder = *++words;
        } else {
            is_valid = !path && **words != '-';
            path = *words;
        }
    }
    if (!is_valid || !path || !folder) {
        fputs("Usage: " ONNX_USAGE "\n", stderr);
        return EXIT_USAGE;
    }
    Gram *gram = gram_new(&(GramOptions){.device = GRAM_DEVICE_CPU});
    bool succeeds = gram && gram_import_onnx(gram, path, folder);
    fputs(gram ? gram_error(gram) : "gram: error: out of memory\n", stderr);
    gram_free(gram);
    return succeeds ? EXIT_SUCCESS : EXIT_FAILURE;
}
