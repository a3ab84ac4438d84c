#include "interp/api/installation.h"

#include "lib/base/memory.h"
#include "lib/base/span.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

// The program or shared library that this code is part of.
static bool find_own_file(char path[PATH_MAX]) {
    static const char landmark = 0;
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(&landmark, &info, (void **)&object, RTLD_DL_LINKMAP) &&
           realpath(*object->l_name ? object->l_name : "/proc/self/exe", path);
}

// An installed libgram has gram/stdlib beside it; the program and Python's module have stdlib.
static void add_standard_library(Text *names) {
    char path[PATH_MAX];
    if (!find_own_file(path)) {
        return;
    }
    const char *folder = dirname(path);
    Text nested = {0};
    text_format(&nested, "%s/gram/stdlib", folder);
    bool is_nested = access(text_string(&nested), F_OK) == 0;
    names->failed |= nested.failed;
    text_free(&nested);
    text_format(names, "%s%s/stdlib%c", folder, is_nested ? "/gram" : "", '\0');
}

const char **library_folders_new(const char *const *given) {
    Text names = {0}; // each with its terminator
    for (; given && *given; given++) {
        text_add_bytes(&names, *given, strlen(*given) + 1);
    }
    const char *path = getenv("GRAM_PATH");
    for (Span rest = {path, path ? path + strlen(path) : NULL}; rest.begin != rest.end;) {
        Span folder = span_take_until(&rest, ':');
        if (span_length(folder) > 0) {
            text_format(&names, "%.*s%c", (int)span_length(folder), folder.begin, '\0');
        }
    }
    add_standard_library(&names);
    size_t count = 0;
    for (size_t i = 0; i < names.length; i++) {
        count += names.chars[i] == '\0';
    }
    const char **folders =
        names.failed ? NULL
                     : memory_allocate_zeroed(1, (count + 1) * sizeof *folders + names.length);
    if (folders) {
        const char *name = memcpy(folders + count + 1, text_string(&names), names.length);
        for (size_t i = 0; i < count; i++, name += strlen(name) + 1) {
            folders[i] = name;
        }
    }
    text_free(&names);
    return folders;
}
