// Finds calls in one block of which none needs another's results, and puts an OP_OVERLAP before
// them. Each later call comes with the instructions that lead up to it.
#include "lang/graph.h"

#include <string.h>

// Keeps the search linear in the length of a block.
enum { MAX_SECTION_LENGTH = 32 };

static bool has_register(Registers set, int index) {
    for (int i = 0; i < set.count; i++) {
        if (set.items[i] == index) {
            return true;
        }
    }
    return false;
}

static void add_register(Arena *arena, Registers *set, int index) {
    if (!has_register(*set, index)) {
        PUSH(arena, *set, index);
    }
}

static Section survey_section(Arena *arena, const Code *code, int start, int end) {
    Section section = {start, end, .inputs = {0}};
    for (int at = start; at <= end; at++) {
        const Instruction *instruction = &code->instructions.items[at];
        for (int i = 0; i < instruction->operand_count; i++) {
            Operand operand = instruction->operands[i];
            // What is released may be an unused result of the call before.
            if (operand.index >= 0 && instruction->opcode != OP_RELEASE &&
                !has_register(section.changed, operand.index)) {
                add_register(arena, &section.inputs, operand.index);
            }
        }
        for (int i = 0; i < instruction->operand_count; i++) {
            if (instruction->operands[i].is_last) {
                add_register(arena, &section.changed, instruction->operands[i].index);
            }
        }
        for (int i = 0; i < instruction->result_count; i++) {
            add_register(arena, &section.changed, instruction->results[i]);
        }
    }
    return section;
}

static bool can_join(const CallGroup *group, const Section *section) {
    bool can = true;
    for (int s = 0; s < group->sections.count; s++) {
        for (int i = 0; i < section->inputs.count; i++) {
            can &= !has_register(group->sections.items[s].changed, section->inputs.items[i]);
        }
    }
    return can;
}

static CallGroup find_group(Arena *arena, const Code *code, int first_call) {
    CallGroup group = {0};
    for (int start = first_call, at = start;
         at < code->instructions.count && at - start < MAX_SECTION_LENGTH &&
         group.sections.count < MAX_SECTIONS;
         at++) {
        if (code->instructions.items[at].opcode != OP_CALL) {
            continue;
        }
        Section section = survey_section(arena, code, start, at);
        if (!can_join(&group, &section)) {
            break;
        }
        PUSH(arena, group.sections, section);
        group.end = at;
        start = at + 1;
    }
    return group;
}

void code_insert(Code *code, int at, Instruction instruction, Arena *lasting) {
    PUSH(lasting, code->instructions, instruction);
    Instruction *place = &code->instructions.items[at];
    int moved = code->instructions.count - 1 - at;
    memmove(place + 1, place, (size_t)moved * sizeof(Instruction));
    *place = instruction;
    for (int i = 1; i <= moved; i++) {
        place[i].target += place[i].opcode == OP_ROWS;
    }
}

void code_overlap_calls(Code *code, int from, Arena *scratch, Arena *lasting) {
    for (int at = from; at < code->instructions.count; at++) {
        if (code->instructions.items[at].opcode != OP_CALL ||
            find_group(scratch, code, at).sections.count < 2) {
            continue;
        }
        CallGroup *group = NEW(lasting, CallGroup);
        code_insert(code, at,
                    (Instruction){OP_OVERLAP, .detail.calls = group,
                                  .site = code->instructions.items[at].site},
                    lasting);
        *group = find_group(lasting, code, at + 1);
        PUSH(lasting, code->call_groups, group);
        code->instructions.items[at].target = group->end + 1;
        at = group->end;
    }
}
