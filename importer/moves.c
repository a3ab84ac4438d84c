// Steps that move cells. Those of a short integer tensor move while importing, and need no code.
#include "importer/steps.h"

static Size *new_entries(Script *script, const Sizes *shape) {
    Size count = sizes_product(script, shape, 0, MAX_AXES);
    bool is_short = size_is_known(count) && count.factor >= 0 && count.factor <= MAX_ENTRIES;
    return is_short ? NEW_ARRAY(&script->arena, Size, count.factor) : NULL;
}

// Of a shape that is known.
static int64_t cells_in(Script *script, const Sizes *shape, int first, int end) {
    return sizes_product(script, shape, first, end).factor;
}

Tensor fill(Script *script, const Tensor *value, const Sizes *shape) {
    if (size_is(sizes_product(script, shape, 0, MAX_AXES), 1)) {
        return tensor_reshaped(script, value, shape);
    }
    Size *entries = value->cells->entries ? new_entries(script, shape) : NULL;
    for (int i = 0; entries && i < cells_in(script, shape, 0, MAX_AXES); i++) {
        entries[i] = tensor_entry(script, value, 0);
    }
    if (entries) {
        return tensor_of_entries(script, value->type, shape, entries);
    }
    int split = (int)max_int(shape->rank - 1, 0);
    const char *matrix =
        DEFINE(script, "matrix(%s, rows=%s, cols=%s)", tensor_number(script, value, 0),
               size_text(script, sizes_product(script, shape, 0, split)),
               size_text(script, sizes_product(script, shape, split, MAX_AXES)));
    Tensor filled = tensor_of_split(script, value->type, shape, matrix, split);
    bool is_exact = value->cells->entries && entry_fits_any_matrix(value->cells->entries[0]);
    return is_exact ? filled : tensor_checked(script, &filled);
}

static Tensor permuted_entries(Script *script, const Tensor *tensor, const int *axes,
                               const Sizes *shape) {
    Size *entries = new_entries(script, shape);
    for (int i = 0; i < tensor_length(script, tensor); i++) {
        int64_t source = 0;
        for (int axis = 0; axis < shape->rank; axis++) {
            int64_t index =
                i / cells_in(script, shape, axis + 1, MAX_AXES) % shape->at[axis].factor;
            source += index * cells_in(script, &tensor->shape, axes[axis] + 1, MAX_AXES);
        }
        entries[i] = tensor->cells->entries[source];
    }
    return tensor_of_entries(script, tensor->type, shape, entries);
}

Tensor permuted(Script *script, const Tensor *tensor, const int *axes) {
    int rank = tensor->shape.rank;
    Sizes shape = {.rank = rank};
    Sizes numbers = {.rank = rank};
    bool moves_cells = false;
    bool is_rotation = true;
    for (int i = 0, latest = -1; i < rank; i++) {
        shape.at[i] = tensor->shape.at[axes[i]];
        numbers.at[i] = known(axes[i] + 1);
        is_rotation &= axes[i] == (axes[0] + i) % rank;
        if (!size_is(shape.at[i], 1)) {
            moves_cells |= axes[i] < latest;
            latest = axes[i];
        }
    }
    if (!moves_cells) {
        return tensor_reshaped(script, tensor, &shape);
    }
    if (tensor->cells->entries) {
        return permuted_entries(script, tensor, axes, &shape);
    }
    if (is_rotation) {
        const char *matrix = DEFINE(script, "t(%s)", tensor_split(script, tensor, axes[0]));
        return tensor_of_split(script, tensor->type, &shape, matrix, rank - axes[0]);
    }
    const char *cells = tensor_as(script, tensor, tensor->type).cells->variable;
    const char *matrix = DEFINE(script, "permute(%s, list(%s), list(%s))", cells,
                                sizes_text(script, &tensor->shape), sizes_text(script, &numbers));
    return tensor_of_split(script, tensor->type, &shape, matrix, rank - 1);
}

// Where the matrix is cut so that a range of the axis is one of whole rows, or else of columns.
static int split_for_ranges(Script *script, const Sizes *shape, int axis) {
    return size_is(sizes_product(script, shape, 0, axis), 1) ? axis + 1 : axis;
}

static Tensor concatenated_entries(Script *script, const Tensor *parts, int count, int axis,
                                   const Sizes *shape, Size *entries) {
    int64_t total = cells_in(script, shape, 0, MAX_AXES);
    for (int64_t done = 0, run = 0; done < total; run++) {
        for (int i = 0; i < count; i++) {
            int64_t length = cells_in(script, &parts[i].shape, axis, MAX_AXES);
            for (int64_t cell = 0; cell < length; cell++) {
                entries[done++] = parts[i].cells->entries[run * length + cell];
            }
        }
    }
    return tensor_of_entries(script, parts->type, shape, entries);
}

Tensor concatenated(Script *script, const Tensor *parts, int count, int axis) {
    Sizes shape = parts->shape;
    Tensor *alike = NEW_ARRAY(&script->arena, Tensor, count);
    int kept = 0;
    bool have_entries = true;
    Size total = known(0);
    for (int i = 0; i < count; i++) {
        size_require_equal(script, known(parts[i].shape.rank), known(shape.rank));
        shape.at[axis] = parts[i].shape.at[axis];
        for (int other = 0; other < shape.rank; other++) {
            size_require_equal(script, parts[i].shape.at[other], shape.at[other]);
        }
        if (!size_is(shape.at[axis], 0) || (kept == 0 && i == count - 1)) {
            alike[kept] = tensor_reshaped(script, &parts[i], &shape);
            have_entries &= alike[kept++].cells->entries != NULL;
        }
        total = size_add(script, total, shape.at[axis]);
    }
    shape.at[axis] = total;
    Size *entries = have_entries ? new_entries(script, &shape) : NULL;
    if (kept == 1 || entries) {
        return kept == 1 ? *alike
                         : concatenated_entries(script, alike, kept, axis, &shape, entries);
    }
    int split = split_for_ranges(script, &shape, axis);
    const char **matrices = NEW_ARRAY(&script->arena, const char *, kept);
    for (int i = 0; i < kept; i++) {
        matrices[i] = tensor_split(script, &alike[i], split);
    }
    const char *list = script_join(script, matrices, kept, ", ");
    const char *matrix = DEFINE(script, "%s(%s)", split == axis ? "cbind" : "rbind", list);
    return tensor_of_split(script, parts->type, &shape, matrix, split);
}

Tensor take(Script *script, const Tensor *tensor, int axis, const char *positions, Size count) {
    Sizes shape = tensor->shape;
    const char *matrix = DEFINE(script, "onnx::take(%s, %s, blocks=%s, size=%s)",
                                tensor_split(script, tensor, axis + 1), positions,
                                size_text(script, sizes_product(script, &shape, 0, axis)),
                                size_text(script, shape.at[axis]));
    shape.at[axis] = count;
    return tensor_of_split(script, tensor->type, &shape, matrix, axis + 1);
}

Tensor take_entries(Script *script, const Tensor *tensor, int axis, const Size *positions,
                    int count) {
    Sizes shape = tensor->shape;
    shape.at[axis] = known(count);
    Size *entries = tensor->cells->entries ? new_entries(script, &shape) : NULL;
    for (int i = 0; i < count; i++) {
        entries = size_is_known(positions[i]) ? entries : NULL;
    }
    if (!entries) {
        return (Tensor){0};
    }
    int64_t inner = cells_in(script, &shape, axis + 1, MAX_AXES);
    for (int64_t i = 0; i < cells_in(script, &shape, 0, MAX_AXES); i++) {
        int64_t line =
            i / inner / count * tensor->shape.at[axis].factor + positions[i / inner % count].factor;
        entries[i] = tensor->cells->entries[line * inner + i % inner];
    }
    return tensor_of_entries(script, tensor->type, &shape, entries);
}

static Tensor take_run(Script *script, const Tensor *tensor, int axis, Size start, Size count) {
    Sizes shape = tensor->shape;
    int split = split_for_ranges(script, &shape, axis);
    Size unit = split == axis ? sizes_product(script, &shape, axis + 1, MAX_AXES) : known(1);
    Size skipped = size_multiply(script, start, unit);
    Size length = size_multiply(script, count, unit);
    const char *whole = tensor_split(script, tensor, split);
    const char *first = size_text(script, size_add(script, skipped, known(1)));
    const char *last = size_text(script, size_add(script, skipped, length));
    const char *form = split == axis ? "onnx::columns(%s, %s, %s)" : "onnx::rows(%s, %s, %s)";
    if (size_bounds(length).low > 0) { // a subscript cannot be empty
        form = split == axis ? "%s[, %s:%s]" : "%s[%s:%s, ]";
        whole = whole == tensor->cells->variable ? whole : DEFINE(script, "%s", whole);
    }
    shape.at[axis] = count;
    return tensor_of_split(script, tensor->type, &shape, DEFINE(script, form, whole, first, last),
                           split);
}

Tensor take_range(Script *script, const Tensor *tensor, int axis, Size start, Size count,
                  Size step) {
    if (size_is(step, 1) && size_is(start, 0) && size_equals(count, tensor->shape.at[axis])) {
        return *tensor;
    }
    if (tensor->cells->entries && size_is_known(count) && count.factor <= MAX_ENTRIES) {
        Size *positions = NEW_ARRAY(&script->arena, Size, count.factor);
        for (int i = 0; i < count.factor; i++) {
            positions[i] = size_add(script, start, size_multiply(script, known(i), step));
        }
        Tensor taken = take_entries(script, tensor, axis, positions, (int)count.factor);
        if (taken.type) {
            return taken;
        }
    }
    if (size_is(step, 1)) {
        return take_run(script, tensor, axis, start, count);
    }
    const char *positions = SPELL(script, "onnx::range(%s, %s, %s)", size_text(script, start),
                                  size_text(script, count), size_text(script, step));
    return take(script, tensor, axis, positions, count);
}

Tensor padded(Script *script, const Tensor *tensor, int axis, Size before, Size after,
              const Tensor *value, const char *mode) {
    if (size_is(before, 0) && size_is(after, 0)) {
        return *tensor;
    }
    Size size = tensor->shape.at[axis];
    Size total = size_add(script, size, size_add(script, before, after));
    size_require_at_most(script, known(0), total);
    Size start =
        size_min(script, size_max(script, size_subtract(script, known(0), before), known(0)), size);
    Size end = size_add(script, size, size_min(script, after, known(0)));
    Size kept = size_max(script, size_subtract(script, end, start), known(0));
    Size lead = size_min(script, size_max(script, before, known(0)), total);
    Tensor middle = take_range(script, tensor, axis, start, kept, known(1));
    if (!value) {
        const char *positions =
            SPELL(script, "onnx::padding(\"%s\", %s, %s, %s)", mode, size_text(script, kept),
                  size_text(script, lead), size_text(script, total));
        return take(script, &middle, axis, positions, total);
    }
    Sizes front = middle.shape;
    Sizes back = middle.shape;
    front.at[axis] = lead;
    back.at[axis] =
        size_is_known(before) && size_is_known(after) && before.factor >= 0 && after.factor >= 0
            ? after
            : size_subtract(script, total, size_add(script, lead, kept));
    Tensor parts[] = {fill(script, value, &front), middle, fill(script, value, &back)};
    return concatenated(script, parts, COUNT_OF(parts), axis);
}
