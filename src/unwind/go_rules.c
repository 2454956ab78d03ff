#include "unwind/go_rules.h"

#include <string.h>

enum role {
    ROLE_ORDINARY,
    ROLE_ROOT,
    ROLE_INJECTED,       /* a signal handler makes it look as if the interrupted instruction had called it */
    ROLE_SWITCHES_STACK, /* named here too, as Go 1.16 has no flag for it */
    ROLE_LEAVES_STACK,   /* not even its frame pointer leads back */
};

static enum role role_of(const struct go_function *function)
{
    static const struct {
        const char *name;
        enum role role;
    } roles[] = {
        {"goexit", ROLE_ROOT},
        {"mstart", ROLE_ROOT},
        {"rt0_go", ROLE_ROOT},
        {"mcall", ROLE_ROOT}, /* it parks the goroutine, and starts the scheduler on an empty stack */
        {"asyncPreempt", ROLE_INJECTED},
        {"sigpanic", ROLE_INJECTED},
        {"sigpanic0", ROLE_INJECTED},
        {"systemstack", ROLE_SWITCHES_STACK},
        {"asmcgocall", ROLE_SWITCHES_STACK},
        {"cgocallback", ROLE_SWITCHES_STACK},
        {"nanotime1", ROLE_SWITCHES_STACK},
        {"walltime1", ROLE_SWITCHES_STACK},
        {"morestack", ROLE_LEAVES_STACK},
        {"gogo", ROLE_LEAVES_STACK},
    };
    if (g_str_has_prefix(function->name, "runtime."))
        for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
            if (strcmp(function->name + strlen("runtime."), roles[i].name) == 0)
                return roles[i].role;
    if (g_str_has_prefix(function->name, "_rt0_") && !strstr(function->name, "_lib"))
        return ROLE_ROOT;
    if (strcmp(function->name, "gogo") == 0)
        return ROLE_LEAVES_STACK;
    return function->switches_stack ? ROLE_SWITCHES_STACK : ROLE_ORDINARY;
}

/* The frame pointer is saved at the top of the frame, a little after the frame is made. */
static void locate_x86_64(const struct architecture *architecture, int32_t size, bool is_exact, struct frame_rule *rule)
{
    rule->cfa = location_value(architecture->sp, size + 8);
    rule->return_address = location_memory(REGISTER_CFA, -8);
    struct location fp = location_memory(REGISTER_CFA, -16);
    if (is_exact)
        fp.kind = LOCATION_MEMORY_IF_POINTED;
    if (size)
        rule_save(rule, architecture->fp, fp);
}

/* The return address is at the bottom of the frame, and the frame pointer points one word below that. */
static void locate_aarch64(const struct architecture *architecture, int32_t size, struct frame_rule *rule)
{
    /* An injected call first pushes the interrupted function's link register. */
    int32_t injected_size = rule->caller_is_interrupted ? 16 : 0;
    rule->cfa = location_value(architecture->sp, size + injected_size);
    rule->return_address = size ? location_memory(architecture->sp, 0) : location_value(architecture->link, 0);
    if (size)
        rule_save(rule, architecture->fp, location_value(REGISTER_CFA, -8));
    if (injected_size)
        rule_save(rule, architecture->link, location_memory(REGISTER_CFA, -injected_size));
}

bool go_rule(const struct go_table *table, const struct architecture *architecture, uint64_t elf_vaddr, bool is_exact,
             struct frame_rule *rule)
{
    struct go_function function;
    int32_t size;
    uint64_t instruction = elf_vaddr - !is_exact;
    if (!go_table_function_at(table, instruction, &function))
        return false;
    enum role role = role_of(&function);
    if (role == ROLE_ROOT) {
        rule->kind = RULE_ROOT;
        rule->is_plausible = true; /* a goroutine's first return address is planted inside goexit */
        return true;
    }
    if (!go_table_frame_size_at(table, &function, instruction, &size) || size > INT32_MAX - 16)
        return false;
    rule->clobbers_all = true;
    rule->caller_is_interrupted = role == ROLE_INJECTED;
    /* On AArch64, older runtimes leave the saved frame pointers behind when they move a stack. */
    bool records_go_stale = architecture->link != NO_REGISTER && go_table_predates_1_20(table);
    rule->keeps_frame_pointer =
        size && !is_exact && role != ROLE_LEAVES_STACK && role != ROLE_INJECTED && !records_go_stale;
    if (role == ROLE_SWITCHES_STACK || role == ROLE_LEAVES_STACK) {
        rule->kind = rule->keeps_frame_pointer ? RULE_FRAME_RECORD : RULE_OTHER_STACK;
        return true;
    }
    rule->kind = RULE_LOCATIONS;
    if (architecture->link == NO_REGISTER)
        locate_x86_64(architecture, size, is_exact, rule);
    else
        locate_aarch64(architecture, size, rule);
    return true;
}
