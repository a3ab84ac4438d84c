#include "lib/gpu/kernel_source.h"

#include "lib/base/integers.h"

#define X(id, name)                                        \
    __asm__(".pushsection .rodata\n"                       \
            "gram_text_" #name ":\n"                       \
            ".incbin \"" KERNEL_FOLDER "/" #name ".cl\"\n" \
            ".byte 0\n"                                    \
            ".popsection");                                \
    extern __attribute__((visibility("hidden"))) const char gram_text_##name[];
KERNEL_FILES(X)
#undef X

static const char *const files[FILE_COUNT] = {
#define X(id, name) gram_text_##name,
    KERNEL_FILES(X)
#undef X
};

// Helper macros are expanded on the way, which is why this file must not see <tgmath.h>.
#define SOURCE_OF(expression) #expression
static const char *const expressions[CELL_FUNCTION_COUNT] = {
#define X(id, name, arity, result, cost, expression, ...) SOURCE_OF(expression),
    CELL_FUNCTIONS(X)
#undef X
};

static Text start_source(const Backend *backend, const DeviceInfo *info, Precision precision) {
    Text text = {0};
    text_add(&text, backend->dialect);
    text_format(&text, "\n// For %s, by %s.\n", info->target, info->compiler);
    text_format(&text, "#define real %s\n", precision == PRECISION_DOUBLE ? "double" : "float");
    text_format(&text, "enum { GROUP_SIZE = %d, GROUP_BITS = %d, DEPTH = %d };\n", GROUP_SIZE,
                GROUP_BITS, DEPTH);
    text_format(&text, "enum { DIGITS = %d };\n", 1 << DIGIT_BITS);
    // A processor gains nothing from unrolling, and its compiler takes much longer.
    text_format(&text, "#define UNROLLED _Pragma(\"unroll%s\")\n", info->is_cpu ? " 1" : "");
    text_format(&text, "enum { SUM = %d, MEAN = %d, PRODUCT = %d, MIN = %d, MAX = %d };\n",
                AGGREGATE_SUM, AGGREGATE_MEAN, AGGREGATE_PRODUCT, AGGREGATE_MIN, AGGREGATE_MAX);
    text_format(&text, "#define LESSER (%s)\n#define GREATER (%s)\n", expressions[CELL_MIN],
                expressions[CELL_MAX]);
    text_add(&text, files[FILE_COMMON]);
    return text;
}

static void add_cases(Text *text) {
    text_add(text, "#define CASES");
    for (int function = 0; function < CELL_FUNCTION_COUNT; function++) {
        text_format(text, " case %d: return %s;", function, expressions[function]);
    }
    text_add(text, "\n");
}

Text source_of_file(const Backend *backend, const DeviceInfo *info, Precision precision,
                    KernelFile file) {
    Text text = start_source(backend, info, precision);
    if (file == FILE_STEPS) {
        add_cases(&text);
    }
    text_add(&text, files[file]);
    return text;
}

static void add_functions(Text *text, const CellKey *key) {
    bool is_defined[CELL_FUNCTION_COUNT] = {false};
    for (int i = 0; i < key->step_count; i++) {
        CellFunction function = key->steps[i].function;
        if (!is_defined[function]) {
            text_format(text, "FUNCTION real function%d(real x, real y, real z) { return %s; }\n",
                        function, expressions[function]);
        }
        is_defined[function] = true;
    }
}

static void add_inputs(Text *text, const CellKey *key) {
    static const char *const readings[] = {
#define X(name) #name,
        READINGS(X)
#undef X
    };
    text_add(text, "#define INPUTS(X)");
    for (int i = 0; i < key->input_count; i++) {
        text_format(text, " X(%d, %s)", i, readings[key->readings[i]]);
    }
}

static void add_steps(Text *text, const CellKey *key) {
    text_add(text, "\n#define STEPS(X)");
    for (int i = 0; i < key->step_count; i++) {
        const CellStep *step = &key->steps[i];
        if (key->rows.aggregates[i] == AGGREGATE_NONE) {
            text_format(text, " X(%d, function%d, %d, %d, %d)", key->input_count + i,
                        step->function, step->operands[0], step->operands[1], step->operands[2]);
        }
    }
}

static void add_outputs(Text *text, const CellKey *key, bool aggregated) {
    text_format(text, "\n#define %s(X)", aggregated ? "TOTALS" : "OUTPUTS");
    for (int i = 0; i < key->output_count; i++) {
        if ((key->outputs[i].aggregate != AGGREGATE_NONE) == aggregated) {
            text_format(text, " X(%d, %d, %d)", i, key->outputs[i].value,
                        key->outputs[i].aggregate);
        }
    }
}

static void add_row_totals(Text *text, const CellKey *key) {
    text_add(text, "\n#define TOTALS(X)");
    for (int i = 0; i < key->step_count; i++) {
        if (key->rows.aggregates[i] != AGGREGATE_NONE) {
            text_format(text, " X(%d, %d, %d)", key->input_count + i, key->steps[i].operands[0],
                        key->rows.aggregates[i]);
        }
    }
}

static void add_phases(Text *text, const CellKey *key) {
    bool is_wide[MAX_CELL_VALUES] = {false};
    int phases[MAX_CELL_VALUES] = {0};
    int last = 0;
    for (int i = 0; i < key->input_count; i++) {
        is_wide[i] = reads_along_row(key->readings[i]);
    }
    for (int i = 0; i < key->step_count; i++) {
        const CellStep *step = &key->steps[i];
        int value = key->input_count + i;
        bool aggregates = key->rows.aggregates[i] != AGGREGATE_NONE;
        for (int j = 0; j < cell_functions[step->function].arity; j++) {
            is_wide[value] |= is_wide[step->operands[j]] && !aggregates;
            phases[value] = (int)max_int(phases[value], phases[step->operands[j]] + aggregates);
        }
        last = (int)max_int(last, phases[value]);
    }
    text_add(text, "\nenum {");
    for (int i = 0; i < key->input_count + key->step_count; i++) {
        text_format(text, " wide%d = %d, phase%d = %d,", i, is_wide[i], i, phases[i]);
    }
    text_format(text, " PHASES = %d, SLOTS = %d, IS_HELD = %d };", last + 1, key->rows.slots,
                key->rows.is_held);
}

Text source_of_cells(const Backend *backend, const DeviceInfo *info, const CellKey *key) {
    Text text = start_source(backend, info, key->precision);
    add_functions(&text, key);
    add_inputs(&text, key);
    add_steps(&text, key);
    add_outputs(&text, key, false);
    if (key->rows.slots) {
        add_row_totals(&text, key);
        add_phases(&text, key);
    } else {
        add_outputs(&text, key, true);
    }
    text_format(&text, "\n#define VALUE_COUNT %d\n#define BY_ROW %d\n#define BY_COLUMN %d\n",
                key->input_count + key->step_count, key->margin == MARGIN_ROWS,
                key->margin == MARGIN_COLUMNS);
    text_add(&text, files[FILE_OPERANDS]);
    text_add(&text, files[key->rows.slots ? FILE_ROWS : FILE_CELLS]);
    return text;
}
