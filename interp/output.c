// What a script prints, and what -explain reports as it runs. A worker's goes by way of its parent.
#include "interp/parallel/crew.h"
#include "lib/base/clock.h"
#include "lib/base/integers.h"

#include <errno.h>
#include <string.h>

enum {
    // Progress shows through a pipe as it is made, yet a burst of lines is written together.
    FLUSH_NANOSECONDS = 1000000,
};

Status vm_print(Vm *vm, const Text *lines, Error *error) {
    if (vm->worker && vm->worker->crew) {
        return crew_print(vm->worker, lines, error);
    }
    progress_clear(&vm->progress);
    fwrite(lines->chars, 1, lines->length, vm->output);
    int64_t now = clock_nanoseconds();
    if (now - vm->last_flush > FLUSH_NANOSECONDS) {
        fflush(vm->output);
        vm->last_flush = now;
    }
    return ferror(vm->output) ? FAIL(error, "cannot print: %s", strerror(errno)) : STATUS_OK;
}

void vm_explain(Vm *vm, Text *line) {
    text_add(line, "\n");
    if (!strstr(text_string(&vm->explained), text_string(line))) {
        text_add(&vm->explained, text_string(line));
        if (!vm->worker) {
            fputs(text_string(line), vm->explain);
        }
    }
    text_free(line);
}

void vm_explain_at(Vm *vm, const char *what, Site site) {
    if (!vm->explain) {
        return;
    }
    const char *where = site.source->text + site.offset;
    struct Remark *remark = &vm->remarks[((uintptr_t)what + site.offset) % COUNT_OF(vm->remarks)];
    if (remark->what != what || remark->where != where) {
        *remark = (struct Remark){what, where};
        Text line = {0};
        text_format(&line, "%s: %s:%d", what, site.source->path, site_line(site));
        vm_explain(vm, &line);
    }
}
