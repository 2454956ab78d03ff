#include "count/session.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "count/channel.h"
#include "count/control_server.h"
#include "count/launch.h"
#include "count/process.h"
#include "symbols/store.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

/* NULL if it cannot be heard, and then it runs on as if hotlens had gone. */
static struct counted_process *add_process(struct count_session *session, int socket_fd, pid_t pid)
{
    struct counted_process *process = g_new(struct counted_process, 1);
    *process = (struct counted_process){pid, socket_fd, .started_real_ns = clock_read_ns(CLOCK_REALTIME)};
    if (epoll_ctl(session->sockets_fd, EPOLL_CTL_ADD, socket_fd, &(struct epoll_event){EPOLLIN, {process}}) == 0) {
        vec_push(&session->processes, process);
        return process;
    }
    GError *error = NULL;
    fail_errno(&error, "cannot wait for process %d", pid);
    session_fail(session, error);
    process_free(process);
    return NULL;
}

static void welcome(struct count_session *session, int socket_fd)
{
    struct counted_process *process = add_process(session, socket_fd, socket_peer(socket_fd).pid);
    if (!process)
        return;
    GError *error = NULL;
    bool has_memory = shared_memory_open(&process->memory, &session->plan->settings, &error);
    session_fail(session, error);
    channel_answer(socket_fd, 0, has_memory ? process->memory.fd : -1);
}

/* Returns the answer. */
static uint64_t serve_request(struct count_session *session, struct counted_process *process,
                              const struct message *message, int fd)
{
    switch (message->kind) {
    case MESSAGE_MAP: {
        uint32_t index = binaries_add(&session->binaries, fd);
        return index == NO_ID ? 0
                              : shared_memory_add_object(&process->memory, message->value, index,
                                                         session->binaries.all.items[index]);
    }
    case MESSAGE_DUMP:
        session->interim.is_only_a_mark = true;
        process_dump(session, process, message->text);
        break;
    case MESSAGE_ZERO:
        ledger_zero(&process->ledger, &process->memory);
        break;
    case MESSAGE_INSTRUMENT:
        ledger_set_instrumenting(&process->ledger, &process->memory, message->value);
        break;
    case MESSAGE_THREAD_END:
        process_dump_thread(session, process, message->value);
        break;
    default:
        break;
    }
    return 0;
}

static char *uncounted_note(const struct counted_process *process, const struct message *message)
{
    return g_strdup_printf("%s, so it ran without being counted (process %d)", message->text, process->pid);
}

static void take_news(struct count_session *session, const struct counted_process *process,
                      const struct message *message)
{
    g_autofree char *command = process_command(process);
    command[strcspn(command, " ")] = 0;
    GError *error = NULL;
    if (message->kind == MESSAGE_WARNING) {
        session_note(session, g_strdup_printf("%s %s", *command ? command : "hotlens", message->text));
    } else if (message->kind == MESSAGE_REFUSAL && *command) {
        fail(&error, "stopped %s (process %d): %s", command, process->pid, message->text);
    } else if (message->kind == MESSAGE_REFUSAL) {
        fail(&error, "%s", message->text);
    } else if (message->kind == MESSAGE_CANNOT_START) {
        fail_as(&error, message->value == ENOENT ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE, "cannot run %s: %s",
                session->plan->command[0], g_strerror((int)message->value));
    } else if (message->kind == MESSAGE_UNCOUNTED) {
        session_note(session, uncounted_note(process, message));
    } else if (message->kind == MESSAGE_EXEC_FAILED) {
        g_autofree char *note = uncounted_note(process, message);
        guint index;
        if (g_ptr_array_find_with_equal_func(session->notes, note, g_str_equal, &index))
            g_free(g_ptr_array_steal_index(session->notes, index));
    }
    session_fail(session, error);
}

/* False once the process has gone. */
static bool serve(struct count_session *session, struct counted_process *process)
{
    struct message message;
    AUTO_FD int fd = -1;
    if (!channel_receive(process->socket_fd, &message, &fd))
        return false;
    if (message.kind == MESSAGE_HELLO && fd >= 0) {
        welcome(session, fd);
        fd = -1;
    } else if (message.kind == MESSAGE_HELLO) {
        session_fail(session, g_error_new(HOTLENS_ERROR, ERROR_FAILED, "too many processes at once for `ulimit -n`"));
    } else if (message.kind == MESSAGE_EXEC) {
        AUTO_FD int decoder_fd = file_open_regular(session->binaries.engine->decoder_path, NULL);
        channel_answer(process->socket_fd, 0, decoder_fd);
    } else if (message.kind <= MESSAGE_LAST_ANSWERED) {
        channel_answer(process->socket_fd, process->memory.journal ? serve_request(session, process, &message, fd) : 0,
                       -1);
    } else {
        take_news(session, process, &message);
    }
    return true;
}

static void end_process(struct count_session *session, struct counted_process *process)
{
    process_dump(session, process, "Program termination");
    size_t kept = 0;
    VEC_EACH(other, &session->processes)
        if (*other != process)
            session->processes.items[kept++] = *other;
    session->processes.count = kept;
    epoll_ctl(session->sockets_fd, EPOLL_CTL_DEL, process->socket_fd, NULL);
    process_free(process);
}

/* Returns whether any process had something to say. */
static bool serve_all(struct count_session *session, const struct run_watch *watch, int control_fd, int timeout_ms)
{
    struct pollfd waits[] = {
        {control_fd, POLLIN, 0}, {run_watch_fd(watch), POLLIN, 0}, {session->sockets_fd, POLLIN, 0}};
    poll(waits, G_N_ELEMENTS(waits), timeout_ms);
    if (waits[0].revents)
        control_serve(session, control_fd);

    struct epoll_event events[256];
    int ready = epoll_wait(session->sockets_fd, events, G_N_ELEMENTS(events), 0);
    for (int i = 0; i < ready; i++)
        if (!serve(session, events[i].data.ptr))
            end_process(session, events[i].data.ptr);
    return ready > 0;
}

static void finish_survivors(struct count_session *session)
{
    VEC_EACH(process, &session->processes) {
        g_autofree char *command = process_command(*process);
        if (*command)
            session_note(session,
                         g_strdup_printf("process %d outlived the command, and is counted only that far: %.80s",
                                         (*process)->pid, command));
        process_dump(session, *process, "End of the command");
        process_free(*process);
    }
    vec_clear(&session->processes);
}

static void explain_gaps(struct count_session *session)
{
    char **toggles = session->plan->toggles;
    for (size_t i = 0; toggles && toggles[i]; i++)
        if (i >= session->binaries.toggle_has_matched.count || !session->binaries.toggle_has_matched.items[i])
            session_note(session, g_strdup_printf("--toggle-collect: no function is called '%s'; one that is always "
                                                  "inlined or was stripped has no symbol",
                                                  toggles[i]));
    if (!session->output.files->len)
        session_note(session, g_strdup("nothing was collected, so no file was written"));
}

static void raise_own_limits(void)
{
    static const int kinds[] = {RLIMIT_NOFILE, RLIMIT_FSIZE};
    struct rlimit limit;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (getrlimit(kinds[i], &limit) == 0)
            setrlimit(kinds[i], &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static void watch_command(struct count_session *session, struct child *child)
{
    enum {
        MAX_LAST_ROUNDS = 1000 /* a process that outlives the command may never fall silent */
    };
    raise_own_limits();
    AUTO_FD int control_fd = control_listen();
    struct run_watch *watch = run_watch_new(child, 0);
    interim_start(session);
    if (child_start(child, &session->error)) {
        while (!run_watch_is_over(watch))
            serve_all(session, watch, control_fd, interim_refresh(session));
        for (unsigned round = 0; round < MAX_LAST_ROUNDS && serve_all(session, watch, -1, 0); round++)
            continue;
    }
    finish_survivors(session);
    interim_end(session);
    run_watch_free(watch);
}

bool session_run(const struct engine *engine, const struct count_plan *plan, struct count_outcome *outcome,
                 GError **error)
{
    struct count_session session = {.plan = plan, .binaries = {.engine = engine, .toggles = plan->toggles}};
    int socket_fd;
    struct child *child = count_output_start(&session.output, plan->output, error)
                              ? launch_prepare(engine, plan, &socket_fd, error)
                              : NULL;
    if (!child) {
        outcome->files = count_output_finish(&session.output);
        return false;
    }
    session.notes = g_ptr_array_new();
    AUTO_FD int sockets_fd = epoll_create1(EPOLL_CLOEXEC);
    session.sockets_fd = sockets_fd;
    if (add_process(&session, socket_fd, child->pid))
        watch_command(&session, child);
    if (!session.error)
        explain_gaps(&session);
    store_trim();

    g_ptr_array_add(session.notes, NULL);
    *outcome =
        (struct count_outcome){count_output_finish(&session.output), (char **)g_ptr_array_free(session.notes, FALSE),
                               child_exit_status(child), child_was_interrupted(child)};
    child_free(child);
    binaries_clear(&session.binaries);
    if (session.error)
        g_propagate_error(error, session.error);
    return !session.error;
}
