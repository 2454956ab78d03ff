#include "count/control.h"
#include "cli/commands.h"
#include "cli/options.h"

static const char *const action_names[] = {"status", "stacks", "zero", "dump", "on", "off", NULL};

static bool take_stacks(void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    ((struct control_request *)field)->action = CONTROL_STACKS;
    return true;
}

static bool take_zero(void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    ((struct control_request *)field)->action = CONTROL_ZERO;
    return true;
}

static bool take_dump(void *field, const char *text, G_GNUC_UNUSED GError **error)
{
    struct control_request *request = field;
    request->action = CONTROL_DUMP;
    g_strlcpy(request->reason, text ? text : "", sizeof request->reason);
    return true;
}

static bool take_instrumentation(void *field, const char *text, GError **error)
{
    unsigned choice;
    if (!parse_choice(text, action_names + CONTROL_INSTRUMENT_ON, &choice, error))
        return false;
    ((struct control_request *)field)->action = CONTROL_INSTRUMENT_ON + choice;
    return true;
}

/* callgrind_control's spellings. */
static const struct option_spec control_specs[] = {
    {"stat", 's', NULL, take_nothing, 0, .help = "the same as status"},
    {"back", 'b', NULL, take_stacks, 0, .help = "the same as stacks"},
    {"zero", 'z', NULL, take_zero, 0, .help = "the same as zero"},
    {"dump", 'd', "[REASON]", take_dump, 0, .help = "the same as dump; --dump=REASON is noted in the file"},
    {"instr", 'i', "on|off", take_instrumentation, 0, .help = "the same as on or off",
     .choices = action_names + CONTROL_INSTRUMENT_ON},
    {0},
};

static bool take_operands(char **words, struct control_request *request, GError **error)
{
    for (; *words; words++) {
        guint64 pid;
        if (!request->pid && g_ascii_string_to_unsigned(*words, 10, 1, INT32_MAX, &pid, NULL))
            request->pid = (uint32_t)pid;
        else if (request->action != CONTROL_STATUS)
            return fail_as(error, ERROR_USAGE, "give one action and at most one process, not also '%s'", *words);
        else if (!parse_choice(*words, action_names, &request->action, error))
            return false;
    }
    return true;
}

int cmd_control(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens control [status|stacks|zero|dump|on|off] [PID]",
        "Steers your running hotlens count without stopping it: shows its status or the calls in progress, forgets "
        "the\n"
        "counts so far, writes them to a file and starts afresh, or switches instrumentation on or off.\n"
        "PID is that of hotlens or of one counted process; without it, all your counts are meant.",
        false};
    struct control_request request = {0};
    char **words =
        options_parse(&usage, (const struct option_group[]){{control_specs, &request}, {0}}, argc, argv, error);
    if (!words || !take_operands(words, &request, error))
        return 0;
    g_autofree char *answer = control_send(&request, error);
    if (answer)
        fputs(answer, stdout);
    return 0;
}
