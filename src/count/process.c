#include "count/process.h"

#include "base/error.h"
#include "base/file.h"
#include "count/part.h"

#include <unistd.h>

void session_note(struct count_session *session, char *text)
{
    if (g_ptr_array_find_with_equal_func(session->notes, text, g_str_equal, NULL))
        g_free(text);
    else
        g_ptr_array_add(session->notes, text);
}

void session_fail(struct count_session *session, GError *error)
{
    if (session->error)
        g_clear_error(&error);
    else
        session->error = error;
}

char *process_command(const struct counted_process *process)
{
    const struct journal_header *journal = process->memory.journal;
    return journal ? g_strndup(journal->command, sizeof journal->command) : g_strdup("");
}

static bool write_file(struct count_session *session, const struct part *part, GError **error)
{
    interim_drop_counts(session);
    const char *path = count_output_add(&session->output, part->pid, part->number, part->thread, error);
    if (!path)
        return false;
    FILE *out = file_create_private(path, error);
    if (!out)
        return false;
    part_write(part, &session->binaries, out);
    interim_mark_file(session, out);
    bool has_failed = ferror(out);
    return (fclose(out) == 0 && !has_failed) || fail_errno(error, "cannot write %s", path);
}

static struct part part_of(const struct count_session *session, const struct counted_process *process, unsigned account)
{
    struct thread_snapshot thread = shared_memory_thread(&process->memory, account);
    g_free(thread.frames);
    return (struct part){.settings = &session->plan->settings,
                         .pid = process->pid,
                         .started_real_ns = process->started_real_ns,
                         .number = MAX(process->part, 1),
                         .thread = session->plan->settings.separates_threads ? thread.totals.number : 0};
}

bool process_write_so_far(struct count_session *session, const struct counted_process *process, FILE *out)
{
    bool has_written = false;
    g_autofree char *command = process_command(process);
    for (unsigned account = 0; process->memory.journal && account < ledger_account_count(&process->memory); account++) {
        counter_list counts = ledger_peek(&process->ledger, &process->memory, account);
        struct costs costs = costs_gather(&process->memory, &session->binaries, &counts);
        struct part part = part_of(session, process, account);
        part.costs = &costs;
        part.command = command;
        part.trigger = "So far";
        if (!costs.is_damaged && costs.self.count) {
            part_write(&part, &session->binaries, out);
            has_written = true;
        }
        costs_clear(&costs);
        vec_clear(&counts);
    }
    return has_written;
}

static void dump_account(struct count_session *session, struct counted_process *process, unsigned account,
                         const char *trigger)
{
    counter_list counts = ledger_take(&process->ledger, &process->memory, account);
    struct costs costs = costs_gather(&process->memory, &session->binaries, &counts);
    GError *error = NULL;
    if (costs.is_damaged) {
        fail(&error, "process %d has overwritten the memory that holds its counts", process->pid);
    } else if (costs.self.count) {
        if (!process->part)
            process->part = count_output_next_part(&session->output, process->pid);
        g_autofree char *command = process_command(process);
        struct part part = part_of(session, process, account);
        part.costs = &costs;
        part.command = command;
        part.trigger = trigger;
        write_file(session, &part, &error);
    }
    session_fail(session, error);
    costs_clear(&costs);
    vec_clear(&counts);
}

void process_dump(struct count_session *session, struct counted_process *process, const char *trigger)
{
    for (unsigned account = 0; process->memory.journal && account < ledger_account_count(&process->memory); account++)
        dump_account(session, process, account, trigger);
    process->part = 0;
}

void process_dump_thread(struct count_session *session, struct counted_process *process, unsigned slot)
{
    if (slot < ledger_account_count(&process->memory))
        dump_account(session, process, slot, "Thread termination");
}

void process_free(struct counted_process *process)
{
    close(process->socket_fd);
    shared_memory_close(&process->memory);
    ledger_clear(&process->ledger);
    g_free(process);
}
