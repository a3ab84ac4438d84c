// Prints a reference page from the comments in stdlib/, which must be in the working folder.
// `library_page builtin` gives docs/library-reference.md, and `library_page nn`
// docs/nn-reference.md. It fails if a public function has no comment.
#include "lang/documentation.h"
#include "lang/modules.h"

#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#define LIBRARY "stdlib"

typedef struct Page {
    const char *name, *files, *introduction;
    // A file has one public function, which bears its name. Otherwise all of them are public.
    bool has_one_function_per_file;
} Page;

static const Page pages[] = {
    {"builtin", LIBRARY "/builtin/*.dml",
     "# Library functions\n\nThese are written in DML, and load on first call. `make docs` writes "
     "this page from the\ncomments in `stdlib/builtin`.\n",
     true},
    {"nn", LIBRARY "/nn/{*,*/*}.dml",
     "# The nn library\n\n`source(\"nn/layers/relu.dml\") as relu` makes a file's functions "
     "available as `relu::forward`\nand so on; see [neural networks](nn.md). `make docs` writes "
     "this page from the comments in\n`stdlib/nn`.\n",
     false},
};

// Whatever is not in backquotes is plain text, and an indented line starts or continues a list
// item.
static void print_comment(const char *comment) {
    bool is_code = false;
    size_t item_indent = 0;
    putchar('\n');
    for (const char *c = comment; *c; c++) {
        size_t indent = strspn(c, " ");
        if (indent > 0 && item_indent > 0 && indent > item_indent) {
            fputs("  ", stdout);
        } else {
            fputs(indent > 0 ? "- " : item_indent > 0 && *c != '\n' ? "\n" : "", stdout);
            item_indent = indent;
        }
        for (c += indent; *c != '\n'; c++) {
            is_code ^= *c == '`';
            printf(!is_code && strchr("\\*<#", *c) ? "\\%c" : "%c", *c);
        }
        putchar('\n');
    }
}

static void print_function(Compiler *compiler, const Function *function, Text *text) {
    text_clear(text);
    add_function_signature(text, function);
    printf("\n`%s`\n", text_string(text));
    text_clear(text);
    add_function_comment(text, function);
    if (text->length == 0) {
        FAIL_AT(&compiler->failure, module_site(function->module, function->offset),
                "%s needs a comment directly above it", function->name);
    }
    print_comment(text_string(text));
}

static const char *title_of(Arena *arena, const Page *page, const char *path) {
    if (!page->has_one_function_per_file) {
        return path + strlen(LIBRARY "/");
    }
    const char *name = strrchr(path, '/') + 1;
    return arena_copy(arena, name, strlen(name) - strlen(".dml"));
}

static void print_link(const char *title) {
    printf("[%s](#", title);
    for (const char *c = title; *c; c++) {
        if (isalnum((unsigned char)*c) || *c == '_') {
            putchar(tolower((unsigned char)*c));
        }
    }
    puts(")");
}

static void print_file(Compiler *compiler, const Page *page, const char *path, Text *text) {
    const Module *module = library_module(compiler, path + strlen(LIBRARY "/"), (Site){0});
    const char *title = title_of(&compiler->arena, page, path);
    printf("\n## %s\n", title);
    if (page->has_one_function_per_file) {
        const Function *function = map_get(&module->functions_by_name, title);
        if (!function) {
            FAIL_AT(&compiler->failure, module_site(module, 0), "there is no function %s", title);
        }
        print_function(compiler, function, text);
        return;
    }
    text_clear(text);
    add_module_comment(text, module);
    if (text->length > 0) {
        print_comment(text_string(text));
    }
    for (int i = 0; i < module->functions.count; i++) {
        print_function(compiler, module->functions.items[i], text);
    }
}

static Status print_page(Compiler *compiler, const Page *page, const glob_t *files, Text *text) {
    if (setjmp(compiler->failure.escape)) {
        text_clear(text);
        report_error(text, compiler->failure.site, compiler->failure.error.message);
        fputs(text_string(text), stderr);
        return STATUS_FAILED;
    }
    puts(page->introduction);
    for (size_t i = 0; i < files->gl_pathc; i++) {
        print_link(title_of(&compiler->arena, page, files->gl_pathv[i]));
    }
    for (size_t i = 0; i < files->gl_pathc; i++) {
        print_file(compiler, page, files->gl_pathv[i], text);
    }
    return text->failed ? STATUS_FAILED : STATUS_OK;
}

int main(int argc, char **argv) {
    const Page *page = &pages[argc == 2 && strcmp(argv[1], pages[1].name) == 0];
    glob_t files;
    if (argc != 2 || strcmp(argv[1], page->name) != 0 ||
        glob(page->files, GLOB_BRACE, NULL, &files) != 0) {
        fputs("usage, in the folder that holds " LIBRARY ": library_page builtin|nn\n", stderr);
        return 2;
    }
    static const char *const folders[] = {LIBRARY, NULL};
    Compiler compiler;
    compiler_init(&compiler, (CompilerOptions){.library_folders = folders});
    Text text = {0};
    Status status = print_page(&compiler, page, &files, &text);
    text_free(&text);
    compiler_free(&compiler);
    globfree(&files);
    return status != STATUS_OK;
}
