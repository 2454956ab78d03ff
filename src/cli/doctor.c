#include "capture/doctor.h"
#include "cli/commands.h"
#include "cli/page_output.h"

int cmd_doctor(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens doctor [OPTION...]",
        .description =
            "Tries what this user can measure on this machine, and gives the cause and cure of each refusal.\n"
            "It changes no setting."};
    struct presentation presentation = {0};
    const struct option_group groups[] = {{format_options, &presentation.format}, {page_options, &presentation}, {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (!operands)
        return 0;
    if (*operands)
        return fail_as(error, ERROR_USAGE, "unexpected '%s'", *operands);

    g_autoptr(report_document) document = document_new();
    doctor_examine(document);
    report_deliver(document, NULL, &presentation, NULL, stdout, error);
    return 0;
}
