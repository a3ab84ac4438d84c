// Instruction lists in readable form.
#include "lang/code.h"

#include <string.h>

const char *instruction_name(const Instruction *instruction) {
    static const char *const names[] = {
#define X(id, name) name,
        OPCODES(X)
#undef X
    };
    int opcode = instruction->opcode;
    if (opcode >= OP_APPLY) {
        return cell_functions[opcode - OP_APPLY].name;
    }
    bool is_builtin = opcode == OP_BUILTIN || opcode == OP_EXTENT;
    return is_builtin ? instruction->detail.builtin->names : names[opcode];
}

static void add_constant(Text *out, Scalar constant) {
    switch (constant.type) {
    case TYPE_BOOLEAN:
        text_add(out, constant.integer ? "TRUE" : "FALSE");
        break;
    case TYPE_INT:
        text_format(out, "%lld", (long long)constant.integer);
        break;
    case TYPE_DOUBLE:
        text_add_double(out, constant.real);
        break;
    case TYPE_STRING:
        text_format(out, "\"%.*s\"", (int)strcspn(constant.string, "\r\n"), constant.string);
        break;
    default:
        text_add(out, "_");
    }
}

static void add_register(Text *out, const Code *code, int index) {
    if (index < 0) {
        add_constant(out, code->constants.items[-1 - index]);
        return;
    }
    const char *name = code->register_names.items[index];
    if (name && *name) {
        text_add(out, name);
    } else {
        text_format(out, "%%%d", index);
    }
}

static void add_operand(Text *out, const Code *code, const Instruction *instruction, int index) {
    bool is_transposed =
        instruction->opcode == OP_PRODUCT && index < 2 && instruction->detail.transposed[index];
    text_add(out, is_transposed ? "t(" : "");
    add_register(out, code, instruction->operands[index].index);
    text_add(out, instruction->operands[index].is_last ? "'" : "");
    text_add(out, is_transposed ? ")" : "");
}

static void add_cell_value(Text *out, const Code *code, const Instruction *instruction, int value) {
    if (value < instruction->operand_count) {
        add_operand(out, code, instruction, value);
    } else {
        text_format(out, "$%d", value - instruction->operand_count + 1);
    }
}

static void add_cell_program(Text *out, const Code *code, const Instruction *instruction) {
    static const char *const aggregates[] = {"", "sum", "mean", "prod", "min", "max"};
    static const char *const margins[] = {"", " by row", " by column"};
    const CellProgram *program = &instruction->detail.cells->program;
    const uint8_t *by_row = instruction->detail.cells->row_aggregates;
    text_add(out, " {");
    for (int i = 0; i < program->step_count; i++) {
        const CellFunctionInfo *function = &cell_functions[program->steps[i].function];
        bool is_total = by_row && by_row[i] != AGGREGATE_NONE;
        text_format(out, " $%d = %s%s", i + 1, is_total ? aggregates[by_row[i]] : function->name,
                    is_total ? " by row of" : "");
        for (int j = 0; j < (is_total ? 1 : function->arity); j++) {
            text_add(out, j ? ", " : " ");
            add_cell_value(out, code, instruction, program->steps[i].operands[j]);
        }
        text_add(out, ";");
    }
    for (int i = 0; i < program->output_count; i++) {
        CellOutput output = program->outputs[i];
        text_add(out, i ? ", " : " ");
        if (output.aggregate != AGGREGATE_NONE) {
            text_format(out, "%s%s of ", aggregates[output.aggregate], margins[output.margin]);
        }
        add_cell_value(out, code, instruction, output.value);
    }
    text_add(out, " }");
}

static void add_instruction(Text *out, const Code *code, const Instruction *instruction) {
    int opcode = instruction->opcode;
    for (int i = 0; i < instruction->result_count; i++) {
        add_register(out, code, instruction->results[i]);
        text_add(out, i + 1 < instruction->result_count ? ", " : " = ");
    }
    const char *name = instruction_name(instruction);
    bool has_aliases = opcode == OP_BUILTIN;
    text_add_bytes(out, name, has_aliases ? strcspn(name, "/") : strlen(name));
    if (opcode == OP_CELLS || opcode == OP_ROWS) {
        add_cell_program(out, code, instruction);
        if (opcode == OP_ROWS) {
            text_format(out, " -> %d", instruction->target);
        }
        return;
    }
    if (opcode == OP_CALL) {
        text_format(out, " %s", instruction->detail.function->name);
    }
    for (int i = 0; i < instruction->operand_count; i++) {
        text_add(out, i ? ", " : " ");
        add_operand(out, code, instruction, i);
    }
    if (opcode == OP_CAST) {
        text_format(out, " to %s", type_name(instruction->detail.cast.type));
    } else if (opcode == OP_INDEX && instruction->detail.sharing) {
        text_add(out, " as a view");
    } else if (opcode == OP_JUMP || opcode == OP_BRANCH || opcode == OP_LOOP ||
               opcode == OP_OVERLAP) {
        text_format(out, " -> %d", instruction->target);
    }
}

static void add_loop(Text *out, const LoopPlan *plan) {
    text_format(out, "  loop on line %d: ", site_line(plan->site));
    if (plan->obstacle) {
        text_format(out, "in order, because %s", plan->obstacle);
    } else {
        text_add(out, "independent turns, parallel if there is enough work");
    }
    for (int i = 0; !plan->obstacle && i < plan->variables.count; i++) {
        LoopVariable variable = plan->variables.items[i];
        if (variable.role == ROLE_REDUCED) {
            text_format(out, "; reduces '%s' by %s", variable.name,
                        cell_functions[variable.reduction].name);
        } else if (variable.role == ROLE_SCATTERED) {
            text_format(out, "; replays its writes to '%s' in order", variable.name);
        }
    }
    text_add(out, plan->may_fuse ? "; fused if its cells allow\n" : "\n");
}

void code_explain(const Code *code, Text *out) {
    text_format(out, "%s in %s:\n", code->function->name, code->function->module->source.path);
    for (int i = 0; i < code->instructions.count; i++) {
        const Instruction *instruction = &code->instructions.items[i];
        text_format(out, "%5d  ", i);
        add_instruction(out, code, instruction);
        Site site = instruction->site;
        if (site.source && site.inlined) {
            text_format(out, "  # %s:%d", site.source->path, site_line(site));
        } else if (site.source) {
            text_format(out, "  # line %d", site_line(site));
        }
        text_add(out, "\n");
    }
    for (int i = 0; i < code->loops.count; i++) {
        add_loop(out, code->loops.items[i]);
    }
}
