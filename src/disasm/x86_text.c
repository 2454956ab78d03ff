/* x86 text. Zydis prints the operands, but its mnemonics are not those that compilers and objdump show, and its AT&T
 * size suffixes make some that do not exist, such as "vmovdqa64z". */
#include "disasm/x86.h"

static const char *const conditions[][2] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                            {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}};
static const char *const att_names[][2] = {{"cbw", "cbtw"},    {"cwde", "cwtl"},  {"cdqe", "cltq"},  {"cwd", "cwtd"},
                                           {"cdq", "cltd"},    {"cqo", "cqto"},   {"movzx", "movz"}, {"movsx", "movs"},
                                           {"movsxd", "movs"}, {"stosd", "stosl"}};

static const char *renamed(const char *const (*names)[2], size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i][0], name) == 0)
            return names[i][1];
    return name;
}

static const char *integer_suffix(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static const char *x87_suffix(const ZydisDecodedOperand *memory)
{
    if (memory->element_type == ZYDIS_ELEMENT_TYPE_INT)
        return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
    return memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32   ? "s"
           : memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64 ? "l"
           : memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT80 ? "t"
                                                                : "";
}

/* Needed where no register tells the size of a memory operand. */
static const char *size_suffix(const struct x86_parts *parts)
{
    const ZydisDecodedOperand *memory = NULL;
    bool has_register = false;
    for (size_t i = 0; i < parts->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &parts->operands[i];
        memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? operand : memory;
        has_register |= operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    }
    switch (memory ? parts->instruction.meta.category : ZYDIS_CATEGORY_INVALID) {
    case ZYDIS_CATEGORY_X87_ALU:
        return x87_suffix(memory);
    case ZYDIS_CATEGORY_CONVERT:
        return memory->element_type == ZYDIS_ELEMENT_TYPE_INT && memory->element_count == 1
                   ? integer_suffix(memory->size)
                   : "";
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return parts->instruction.operand_count_visible == 2 ? integer_suffix(memory->size) : "";
    case ZYDIS_CATEGORY_BINARY:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_BITBYTE:
    case ZYDIS_CATEGORY_WIDENOP:
        return has_register ? "" : integer_suffix(memory->size);
    default:
        return "";
    }
}

static void append_mnemonic(GString *out, const struct x86_parts *parts, enum assembly_syntax syntax)
{
    ZydisMnemonic mnemonic = parts->instruction.mnemonic;
    ZydisInstructionCategory category = parts->instruction.meta.category;
    const char *name = ZydisMnemonicGetString(mnemonic);
    const char *stem = category == ZYDIS_CATEGORY_COND_BR ? "j"
                       : category == ZYDIS_CATEGORY_SETCC ? "set"
                       : category == ZYDIS_CATEGORY_CMOV  ? "cmov"
                                                          : NULL;
    if (stem && g_str_has_prefix(name, stem)) {
        g_string_append(g_string_append(out, stem), renamed(conditions, G_N_ELEMENTS(conditions), name + strlen(stem)));
        return;
    }
    g_string_append(out, syntax == SYNTAX_ATT ? renamed(att_names, G_N_ELEMENTS(att_names), name) : name);
    bool widens =
        mnemonic == ZYDIS_MNEMONIC_MOVZX || mnemonic == ZYDIS_MNEMONIC_MOVSX || mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    if (syntax == SYNTAX_ATT && widens)
        g_string_append(g_string_append(out, integer_suffix(parts->operands[1].size)),
                        integer_suffix(parts->operands[0].size));
    else if (syntax == SYNTAX_ATT)
        g_string_append(out, size_suffix(parts));
}

bool x86_append_text(GString *out, enum instruction_set isa, enum assembly_syntax syntax, const uint8_t *bytes,
                     const struct machine_instruction *instruction)
{
    struct x86_parts parts;
    if (!x86_take_apart(isa, bytes, instruction->size, &parts))
        return false;
    if (parts.instruction.meta.category == ZYDIS_CATEGORY_WIDENOP) /* its register is a filler */
        parts.instruction.operand_count_visible = MIN(parts.instruction.operand_count_visible, 1);

    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, syntax == SYNTAX_INTEL ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT);
    formatter.hex_uppercase = false;
    formatter.force_relative_riprel = true;
    formatter.addr_padding_absolute = formatter.addr_padding_relative = ZYDIS_PADDING_DISABLED;
    formatter.disp_padding = formatter.imm_padding = ZYDIS_PADDING_DISABLED;
    formatter.imm_signedness = ZYDIS_SIGNEDNESS_AUTO;
    char text[256];
    if (!ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &parts.instruction, parts.operands,
                                                      parts.instruction.operand_count_visible, text, sizeof text,
                                                      instruction->address, NULL)))
        return false;

    /* Prefixes such as "lock" come first. */
    const char *name = ZydisMnemonicGetString(parts.instruction.mnemonic);
    const char *word = text;
    while (!g_str_has_prefix(word, name) && strchr(word, ' '))
        word = strchr(word, ' ') + 1;
    if (!g_str_has_prefix(word, name)) { /* a far jump */
        g_string_append(out, text);
        return true;
    }
    const char *operands = word + strcspn(word, " ");
    append_mnemonic(g_string_append_len(out, text, word - text), &parts, syntax);
    bool is_indirect =
        (instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP) && !(instruction->traits & HAS_TARGET);
    if (*operands)
        g_string_append(g_string_append(out, is_indirect && syntax == SYNTAX_ATT ? " *" : " "), operands + 1);
    return true;
}
