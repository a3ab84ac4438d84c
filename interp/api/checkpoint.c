#include "interp/api/checkpoint.h"

#include "lib/base/integers.h"

#include <string.h>

// Follows all that the compiler keeps for later inputs, apart from code. Files are forgotten only
// to be read again, so a reload outweighs them.
static int64_t count_additions(const Gram *gram) {
    const Compiler *compiler = &gram->compiler;
    const Definitions *definitions = gram->session.definitions;
    return ((int64_t)compiler->reload_count << 32) + compiler->files.count +
           (int64_t)(compiler->modules_by_path.count + compiler->builtins_by_name.count) +
           (definitions ? 1 + definitions->change_count : 0);
}

Checkpoint checkpoint_take(const Gram *gram) {
    const Compiler *compiler = &gram->compiler;
    return (Checkpoint){compiler->arena, compiler->queue.items, compiler->compiled_count,
                        count_additions(gram)};
}

static bool left_nothing(const Gram *gram, const Checkpoint *checkpoint, const Module *input) {
    const Compiler *compiler = &gram->compiler;
    for (int id = checkpoint->compiled_count; id < compiler->compiled_count; id++) {
        if (compiler->queue.items[id]->module != input) {
            return false;
        }
    }
    return compiler->queue.items == checkpoint->queue &&
           count_additions(gram) == checkpoint->additions;
}

void checkpoint_restore(Gram *gram, const Checkpoint *checkpoint, const Module *input) {
    bool is_reported_later = gram->watch.profile || gram->vm.stats; // by line and by name
    if (is_reported_later || !left_nothing(gram, checkpoint, input)) {
        return;
    }
    Compiler *compiler = &gram->compiler;
    int count = checkpoint->compiled_count;
    vm_drop_constants(&gram->vm, count);
    memset(gram->vm.futile, 0, sizeof gram->vm.futile);
    gram->explained_count = (int)min_int(gram->explained_count, count);
    compiler->queue.count = compiler->compiled_count = compiler->settled_count = count;
    arena_rewind(&compiler->arena, &checkpoint->arena);
}
