#include "count/control_server.h"

#include "base/file.h"
#include "base/text.h"
#include "count/channel.h"
#include "count/control.h"
#include "count/namer.h"

#include <unistd.h>

enum {
    MAX_FRAMES_SHOWN = 200
};

int control_listen(void)
{
    struct sockaddr_un address;
    unsigned address_size = control_address(getpid(), &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&address, address_size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    close(fd);
    return -1;
}

static void show_status(const struct count_session *session, struct counted_process *process, GString *out)
{
    uint64_t instructions = 0;
    for (unsigned account = 0; account < ledger_account_count(&process->memory); account++) {
        struct costs costs = costs_gather(&process->memory, &session->binaries,
                                          ledger_update(&process->ledger, &process->memory, account));
        instructions += costs.totals[EVENT_IR];
        costs_clear(&costs);
    }
    unsigned threads = 0;
    unsigned collecting = 0;
    for (unsigned slot = 0; slot < shared_memory_slot_count(&process->memory); slot++) {
        struct thread_snapshot thread = shared_memory_thread(&process->memory, slot);
        threads += thread.totals.tid != 0;
        collecting += thread.totals.tid && thread.totals.is_collecting;
        g_free(thread.frames);
    }
    g_string_append_printf(out, "  instrumentation: %s\n  threads: %u, of which %u collecting\n  instructions: %s\n",
                           is_instrumenting(&process->memory) ? "on" : "off", threads, collecting,
                           text_with_commas(instructions).text);
}

static void show_function(struct namer *namer, uint64_t spot, const char *cost, GString *out)
{
    const char *name = namer_position(namer, spot).function;
    g_string_append_printf(out, "  %18s  ", cost);
    text_append_printable(out, name ? name : "???");
    g_string_append_c(out, '\n');
}

/* From the innermost call outwards, each with the instructions run since it was made. */
static void show_stack(const struct shared_memory *memory, const struct thread_snapshot *thread, GHashTable *arcs,
                       struct namer *namer, GString *out)
{
    g_string_append_printf(out, "  thread %u (tid %u)\n", thread->totals.number, thread->totals.tid);
    for (size_t index = thread->frame_count, shown = 0; index-- > 1; shown++) {
        if (shown == MAX_FRAMES_SHOWN) {
            g_string_append_printf(out, "  %18s  and %zu more\n", "", index);
            return;
        }
        const struct call_frame *frame = snapshot_frame(thread, memory->settings, index);
        const struct arc_record *arc = g_hash_table_lookup(arcs, GUINT_TO_POINTER(frame->arc));
        if (!arc) {
            g_string_append_printf(out, "  %18s  <signal>\n", "");
            continue;
        }
        uint64_t cost = MAX(0, (int64_t)(snapshot_total(thread, EVENT_IR) - frame->entry_totals[EVENT_IR]));
        show_function(namer, spot_at(memory, namer->binaries, arc->target_object, arc->target),
                      text_with_commas(cost).text, out);
        if (!snapshot_frame(thread, memory->settings, index - 1)->arc)
            show_function(namer, spot_at(memory, namer->binaries, arc->head.object, arc->site), "", out);
    }
}

static void show_stacks(struct count_session *session, const struct counted_process *process, GString *out)
{
    const struct shared_memory *memory = &process->memory;
    VEC(struct thread_snapshot) threads = {0};
    for (unsigned slot = 0; slot < shared_memory_slot_count(memory); slot++)
        vec_push(&threads, shared_memory_thread(memory, slot));

    struct costs costs = costs_gather(memory, &session->binaries, &(counter_list){0});
    g_autoptr(GHashTable) arcs = g_hash_table_new(NULL, NULL);
    for (const struct record_head *head = NULL; (head = shared_memory_next_record(memory, head, &costs.is_damaged));)
        if (head->kind == RECORD_ARC)
            g_hash_table_insert(arcs, GUINT_TO_POINTER(((const struct arc_record *)head)->counter), (void *)head);
    struct namer namer = {&session->binaries, &costs,
                          .process = {.pid = process->pid, .started_real_ns = process->started_real_ns}};
    VEC_EACH(thread, &threads) {
        if (thread->totals.tid)
            show_stack(memory, thread, arcs, &namer, out);
        g_free(thread->frames);
    }
    vec_clear(&threads);
    namer_clear(&namer);
    costs_clear(&costs);
}

static void dump(struct count_session *session, struct counted_process *process, const char *reason, GString *out)
{
    const GPtrArray *files = session->output.files;
    guint before = files->len;
    g_autofree char *trigger = g_strconcat("Dump", *reason ? ": " : "", reason, NULL);
    session->interim.is_only_a_mark = true;
    process_dump(session, process, trigger);
    for (guint i = before; i < files->len; i++) {
        g_string_append(out, "  wrote ");
        text_append_printable(out, files->pdata[i]);
        g_string_append_c(out, '\n');
    }
    if (session->error)
        g_string_append(out, "  the count has failed, and will say why when it ends\n");
    else if (files->len == before)
        g_string_append(out, "  nothing was collected since the last dump\n");
}

static void act(struct count_session *session, struct counted_process *process, const struct control_request *request,
                GString *out)
{
    g_autofree char *command = process_command(process);
    g_string_append_printf(out, "process %d: ", process->pid);
    text_append_printable(out, command);
    g_string_append_c(out, '\n');
    switch (request->action) {
    case CONTROL_STATUS:
        show_status(session, process, out);
        break;
    case CONTROL_STACKS:
        show_stacks(session, process, out);
        break;
    case CONTROL_ZERO:
        ledger_zero(&process->ledger, &process->memory);
        g_string_append(out, "  zeroed\n");
        break;
    case CONTROL_DUMP:
        dump(session, process, request->reason, out);
        break;
    case CONTROL_INSTRUMENT_ON:
    case CONTROL_INSTRUMENT_OFF:
        ledger_set_instrumenting(&process->ledger, &process->memory, request->action == CONTROL_INSTRUMENT_ON);
        g_string_append_printf(out, "  instrumentation: %s\n", is_instrumenting(&process->memory) ? "on" : "off");
        break;
    }
}

void control_serve(struct count_session *session, int listener_fd)
{
    AUTO_FD int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || socket_peer(fd).uid != geteuid())
        return;
    /* The processes may be waiting for hotlens meanwhile. */
    const struct timeval patience = {.tv_sec = 2};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct control_request request;
    if (recv(fd, &request, sizeof request, MSG_WAITALL) != sizeof request)
        return;
    request.reason[sizeof request.reason - 1] = 0;
    g_autoptr(GString) out = g_string_new(NULL);
    VEC_EACH(process, &session->processes)
        if ((*process)->memory.journal && (*process)->memory.journal->size &&
            (!request.pid || (pid_t)request.pid == getpid() || (pid_t)request.pid == (*process)->pid))
            act(session, *process, &request, out);
    send(fd, out->str, out->len, MSG_NOSIGNAL);
}
