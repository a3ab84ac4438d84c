#include "lang/modules.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

// Far above any script written by hand or by a generator, and offsets stay within 32 bits.
enum { MAX_SCRIPT_BYTES = 64 << 20 };

static const char *read_script(Compiler *compiler, const char *path, Site site) {
    FILE *file = fopen(path, "rb");
    if (!file) {
        FAIL_AT(&compiler->failure, site, "cannot read '%s': %s", path, strerror(errno));
    }
    Text text = {0};
    char block[BUFSIZ];
    while (text.length <= MAX_SCRIPT_BYTES && !text.failed && !feof(file) && !ferror(file)) {
        text_add_bytes(&text, block, fread(block, 1, sizeof block, file));
    }
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    if (text.failed) {
        problem = "out of memory";
    } else if (text.length > MAX_SCRIPT_BYTES) {
        problem = "a script is limited to 64 MB";
    } else if (strlen(text_string(&text)) != text.length) {
        problem = "it is not UTF-8 text";
    }
    char *copy = problem ? NULL : arena_try_allocate(&compiler->arena, text.length + 1);
    if (copy) {
        memcpy(copy, text_string(&text), text.length);
    }
    text_free(&text);
    if (!copy) {
        FAIL_AT(&compiler->failure, site, "cannot read '%s': %s", path,
                problem ? problem : "out of memory");
    }
    return strncmp(copy, "\xef\xbb\xbf", 3) == 0 ? copy + 3 : copy;
}

static Module *parse_file(Compiler *compiler, const char *path, const char *text, Site site,
                          bool has_bare_expressions) {
    Arena *arena = &compiler->arena;
    Module *module = NEW(arena, Module);
    module->source.path = arena_copy(arena, path, strlen(path));
    module->source.text =
        text ? arena_copy(arena, text, strlen(text)) : read_script(compiler, path, site);
    module->has_bare_expressions = has_bare_expressions;
    parse_module(module, arena, &compiler->scratch);
    return module;
}

static Module *find_import(Compiler *compiler, const Module *importer, const char *path, Site site);

// A sourced file may name a missing one: that stops only the functions that need it.
static void load_imports(Compiler *compiler, Module *module, bool may_be_missing) {
    for (int i = 0; i < module->imports.count; i++) {
        Import import = module->imports.items[i];
        Site site = module_site(module, import.offset);
        Module *imported = may_be_missing ? find_import(compiler, module, import.path, site)
                                          : module_import(compiler, module, import.path, site);
        const Module *earlier = map_get(&module->modules_by_alias, import.alias);
        if (earlier && earlier != imported) {
            FAIL_AT(&compiler->failure, site, "the name '%s' already stands for '%s'", import.alias,
                    earlier->source.path);
        }
        map_set(&compiler->arena, &module->modules_by_alias, import.alias, imported);
    }
}

Module *module_load_script(Compiler *compiler, const char *path, const char *text,
                           bool has_bare_expressions) {
    Module *module = parse_file(compiler, path, text, (Site){0}, has_bare_expressions);
    load_imports(compiler, module, false);
    return module;
}

static int64_t modification_time(const struct stat *status) {
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}

void modules_forget_if_changed(Compiler *compiler) {
    for (int i = 0; i < compiler->files.count; i++) {
        LoadedFile file = compiler->files.items[i];
        struct stat status;
        if (stat(file.identity, &status) != 0 || modification_time(&status) != file.modified ||
            status.st_size != file.bytes) {
            compiler->files.count = 0;
            compiler->modules_by_path = (Map){0};
            compiler->reload_count++;
        }
    }
}

const char *module_identity(const Compiler *compiler, const Module *module) {
    for (int i = 0; i < compiler->files.count; i++) {
        if (compiler->files.items[i].module == module) {
            return compiler->files.items[i].identity;
        }
    }
    return module->source.path;
}

// NULL if there is no such file. `folder` is empty or ends with a slash.
static Module *load_file(Compiler *compiler, const char *folder, const char *name, Site site) {
    const char *path = arena_format(&compiler->scratch, "%s%s", folder, name);
    char identity[PATH_MAX];
    struct stat status;
    if (!realpath(path, identity) || stat(identity, &status) != 0 || S_ISDIR(status.st_mode)) {
        return NULL;
    }
    Module *module = map_get(&compiler->modules_by_path, identity);
    if (!module) {
        module = parse_file(compiler, path, NULL, site, false);
        const char *key = arena_copy(&compiler->arena, identity, strlen(identity));
        PUSH(&compiler->arena, compiler->files,
             (LoadedFile){key, module, modification_time(&status), status.st_size});
        // Known before its imports are, so that files may source each other.
        map_set(&compiler->arena, &compiler->modules_by_path, key, module);
        load_imports(compiler, module, true);
    }
    return module;
}

// SystemDS's scripts spell one file both nn/util.dml and scripts/nn/util.dml.
static Module *load_from(Compiler *compiler, const char *folder, const char *path, Site site) {
    Module *module = load_file(compiler, folder, path, site);
    const char *rest = path + (strncmp(path, "./", 2) == 0 ? 2 : 0);
    if (!module && strncmp(rest, "scripts/", strlen("scripts/")) == 0) {
        module = load_file(compiler, folder, rest + strlen("scripts/"), site);
    }
    return module;
}

static Module *load_from_library(Compiler *compiler, const char *path, Site site) {
    Module *module = NULL;
    for (const char *const *folder = compiler->options.library_folders; *folder && !module;
         folder++) {
        module = load_from(compiler, arena_format(&compiler->scratch, "%s/", *folder), path, site);
    }
    return module;
}

const Module *library_module(Compiler *compiler, const char *path, Site site) {
    Module *module = map_get(&compiler->modules_by_path, path); // the other keys are absolute
    if (!module) {
        module = load_from_library(compiler, path, site);
        if (!module) {
            FAIL_AT(&compiler->failure, site, "cannot find '%s' in the library", path);
        }
        map_set(&compiler->arena, &compiler->modules_by_path, path, module);
    }
    return module;
}

static Module *find_import(Compiler *compiler, const Module *importer, const char *path,
                           Site site) {
    Module *module = load_from(compiler, "", path, site);
    const char *own = importer->source.path;
    const char *slash = strrchr(own, '/');
    if (!module && slash && *path != '/') {
        const char *beside = arena_copy(&compiler->scratch, own, (size_t)(slash + 1 - own));
        module = load_file(compiler, beside, path, site);
    }
    if (!module && *path != '/') {
        module = load_from_library(compiler, path, site);
    }
    return module;
}

Module *module_import(Compiler *compiler, const Module *importer, const char *path, Site site) {
    Module *module = find_import(compiler, importer, path, site);
    if (!module) {
        FAIL_AT(&compiler->failure, site,
                "cannot find '%s' in the working folder, beside this file or in the library", path);
    }
    return module;
}

const Module *module_by_alias(Compiler *compiler, const Module *importer, const char *alias) {
    const Module *module = map_get(&importer->modules_by_alias, alias);
    for (int i = 0; !module && i < importer->imports.count; i++) {
        Import import = importer->imports.items[i];
        if (strcmp(import.alias, alias) == 0) {
            module = module_import(compiler, importer, import.path,
                                   module_site(importer, import.offset));
        }
    }
    return module;
}

LibraryFunction library_function(Compiler *compiler, const char *name, Site site) {
    Arena *scratch = &compiler->scratch;
    const Module *module =
        load_from_library(compiler, arena_format(scratch, "builtin/%s.dml", name), site);
    if (!module) {
        return (LibraryFunction){0};
    }
    const Map *functions = &module->functions_by_name;
    Function *for_scalars = map_get(functions, arena_format(scratch, "s_%s", name));
    static const char *const prefixes[] = {"m_", "f_", ""};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        Function *found = map_get(functions, arena_format(scratch, "%s%s", prefixes[i], name));
        if (found) {
            return (LibraryFunction){found, for_scalars};
        }
    }
    return (LibraryFunction){for_scalars, NULL};
}

static bool lists_name(const char *names, const char *name) {
    size_t length = strlen(name);
    for (const char *found = names; (found = strstr(found, name)); found++) {
        if ((found == names || found[-1] == '/') && (!found[length] || found[length] == '/')) {
            return true;
        }
    }
    return false;
}

// Every cell function with a name is a builtin, without a row of its own.
static const Builtin *cell_function_builtin(Arena *arena, const char *name) {
    static const char *const signatures[] = {"unknown x", "unknown x, unknown y",
                                             "unknown x, unknown y, unknown z"};
    for (int function = 0; function < CELL_FUNCTION_COUNT; function++) {
        const CellFunctionInfo *info = &cell_functions[function];
        if (strcmp(info->name, name) == 0) {
            Builtin *builtin = NEW(arena, Builtin);
            *builtin = (Builtin){info->name, signatures[info->arity - 1], .result_count = 1,
                                 .variant = function, .form = FORM_APPLY};
            return builtin;
        }
    }
    return NULL;
}

const Builtin *builtin_find(const Builtin *const *tables, const char *name) {
    for (; *tables; tables++) {
        for (const Builtin *builtin = *tables; builtin->names; builtin++) {
            if (lists_name(builtin->names, name)) {
                return builtin;
            }
        }
    }
    return NULL;
}

void builtin_add_parameters(Text *text, const Builtin *builtin) {
    const char *signature = builtin->signature;
    for (const char *untyped; (untyped = strstr(signature, "unknown "));) {
        text_add_bytes(text, signature, (size_t)(untyped - signature));
        signature = untyped + strlen("unknown ");
    }
    text_add(text, signature);
    if ((builtin->flags & (IS_VARIADIC | TAKES_SCOPE)) == IS_VARIADIC) {
        text_add(text, *builtin->signature ? ", ..." : "...");
    }
}

static const Builtin *find_builtin(Compiler *compiler, const char *name) {
    const Builtin *builtin = builtin_find(compiler->options.builtin_tables, name);
    return builtin ? builtin : cell_function_builtin(&compiler->arena, name);
}

const Native *native_builtin(Compiler *compiler, const char *name) {
    Native *native = map_get(&compiler->builtins_by_name, name);
    const Builtin *builtin = native ? NULL : find_builtin(compiler, name);
    if (builtin) {
        native = NEW(&compiler->arena, Native);
        native->builtin = builtin;
        native->parameters =
            parse_signature(builtin->signature, &compiler->arena, &compiler->scratch);
        map_set(&compiler->arena, &compiler->builtins_by_name,
                arena_copy(&compiler->arena, name, strlen(name)), native);
    }
    return native;
}

Callee find_callee(Compiler *compiler, const Module *module, const Expression *call) {
    const Module *owner = call->alias ? module_by_alias(compiler, module, call->alias) : module;
    Callee callee = {.function = owner ? map_get(&owner->functions_by_name, call->name) : NULL};
    if (callee.function || call->alias) {
        return callee;
    }
    callee.native = native_builtin(compiler, call->name);
    if (!callee.native) {
        LibraryFunction found =
            library_function(compiler, call->name, module_site(module, call->offset));
        callee.function = found.general;
        callee.for_scalars = found.for_scalars;
    }
    return callee;
}
