#include "trace/calls/calls.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/calls/stacks.h"
#include "trace/ticks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    HIGH_FD = 241 /* as that of the zones: the command inherits it */
};

struct call_tracer {
    int fd;
    struct probed_binaries binaries;
    bool wants_detours, uses_counter;
    struct clock_reading start;
    GThread *thread;
    _Atomic bool is_over;
};

static void answer(struct probed_binaries *binaries, struct question *question)
{
    uint32_t binary = question->binary;
    g_autofree char *path = binary ? NULL : g_strndup(question->path, sizeof question->path);
    question->answer = binary ? probed_binaries_site(binaries, binary, question->address)
                              : probed_binaries_plan(binaries, path, question->inode, question->address);
    question->state = QUESTION_ANSWERED;
    futex_wake(&question->state);
}

static void *serve(void *context)
{
    struct call_tracer *tracer = context;
    struct calls_memory *memory = tracer->binaries.memory;
    for (uint32_t bell = memory->bell; !tracer->is_over; bell = memory->bell) {
        for (size_t i = 0; i < MAX_QUESTIONS; i++)
            if (memory->questions[i].state == QUESTION_ASKED)
                answer(&tracer->binaries, &memory->questions[i]);
        futex_wait(&memory->bell, bell, 0);
    }
    return NULL;
}

static bool start(void *context, G_GNUC_UNUSED struct zone_writer *writer, G_GNUC_UNUSED pid_t pid, GError **error)
{
    struct call_tracer *tracer = context;
    struct calls_memory *memory = MAP_FAILED;
    if (ftruncate(tracer->fd, sizeof *memory) == 0 && fcntl(tracer->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
        memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, tracer->fd, 0);
    if (memory == MAP_FAILED)
        return fail_errno(error, "cannot make the memory that calls are recorded in");
    tracer->binaries.memory = memory;
    memory->wants_detours = tracer->wants_detours;
    init_robust_mutex(&memory->life);
    pthread_mutex_lock(&memory->life);
    tracer->uses_counter = counter_is_reliable();
    tracer->start = clock_reading_now(tracer->uses_counter);

    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    tracer->thread = g_thread_try_new("hotlens-probes", serve, tracer, error);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return tracer->thread != NULL;
}

static void stop_serving(struct call_tracer *tracer)
{
    if (!tracer->thread)
        return;
    struct calls_memory *memory = tracer->binaries.memory;
    tracer->is_over = memory->is_over = true;
    memory->bell++;
    futex_wake(&memory->bell);
    g_thread_join(g_steal_pointer(&tracer->thread));
}

static void note_functions(const struct probed_binaries *binaries, struct zone_writer *writer)
{
    bool has_matched = false;
    VEC_EACH(wanted, &binaries->wanted) {
        has_matched |= wanted->has_matched;
        g_autofree char *message = g_strdup_printf("No function is called '%.200s'", wanted->text);
        if (!wanted->has_matched)
            zone_write_note(writer, "no_such_function", message,
                            binaries->all.count ? "one that is always inlined or was stripped has no symbol"
                                                : "no program loaded the probes: a static or set-user-ID one cannot",
                            "give a C++ function with its scopes, or put * for what you do not know");
    }
    if (has_matched && !binaries->refusals.count && !binaries->memory->node_count)
        zone_write_note(writer, "never_called", "The traced functions were found, and never called",
                        "their callers did not run, have them inlined, or call other versions",
                        "see what runs with hotlens -- CMD");
    VEC_EACH(refusal, &binaries->refusals) {
        g_autofree char *more =
            refusal->count > 1 ? g_strdup_printf(" and %s more", text_with_commas(refusal->count - 1).text) : NULL;
        g_autofree char *message = g_strdup_printf("Could not trace %.200s%s", refusal->first_name, more ? more : "");
        zone_write_note(writer, "function_not_traced", message, refusal->reason, "trace a caller, or use --sample");
    }
}

static void note_mishaps(const struct calls_memory *memory, struct zone_writer *writer)
{
    static const struct caveat notes[MISHAP_COUNT] = {
        [MISHAP_LEFT] = {"calls_left", "Calls that were not seen to end",
                         "the thread switched stacks, so each is timed until the thread's next traced call or return",
                         "trace functions that do not yield"},
        [MISHAP_GENERATED] = {"calls_from_generated_code", "Calls from generated code that were left out",
                              "a virtual machine may need their return addresses as they are",
                              "trace a function that they call"},
        [MISHAP_FULL] = {"too_many_stacks", "Calls whose stacks are cut", "there was no room for more stacks",
                         "trace fewer functions, or for a shorter time"},
        [MISHAP_UNPATCHED] = {"function_not_patched", "Functions that could not be patched, and lack calls",
                              "the system forbids changing code, something else has changed it, or no memory near it "
                              "was free",
                              "run it without a debugger or sandbox"},
    };
    for (size_t i = 0; i < MISHAP_COUNT; i++) {
        g_autofree char *message = g_strconcat(notes[i].message, ": ", text_with_commas(memory->mishaps[i]).text, NULL);
        if (memory->mishaps[i])
            zone_write_note(writer, notes[i].id, message, notes[i].cause, notes[i].cure);
    }
}

static void finish(void *context, struct zone_writer *writer)
{
    struct call_tracer *tracer = context;
    stop_serving(tracer);
    struct clock_reading end = clock_reading_now(tracer->uses_counter);
    call_stacks_write(&tracer->binaries,
                      (double)(end.ns - tracer->start.ns) / (double)(end.ticks - tracer->start.ticks), writer);
    note_functions(&tracer->binaries, writer);
    note_mishaps(tracer->binaries.memory, writer);
}

static void free_tracer(void *context)
{
    struct call_tracer *tracer = context;
    stop_serving(tracer);
    if (tracer->binaries.memory) {
        pthread_mutex_unlock(&tracer->binaries.memory->life);
        munmap(tracer->binaries.memory, sizeof *tracer->binaries.memory);
    }
    probed_binaries_clear(&tracer->binaries);
    close(tracer->fd);
    g_free(tracer);
}

static uint64_t follow_detour(void *context, uint64_t address)
{
    struct calls_memory *memory = ((const struct call_tracer *)context)->binaries.memory;
    uint64_t stub = 1;
    for (unsigned probe = 0; stub && probe < DETOUR_PROBES; probe++)
        if ((stub = detour_at(memory, address, probe)->stub) == address)
            return detour_at(memory, address, probe)->destination;
    return 0;
}

static bool check_program(const char *command, GError **error)
{
    g_autofree char *path = g_find_program_in_path(command);
    g_autoptr(elf_image) image = path ? elf_image_open(path, NULL) : NULL;
    GElf_Phdr segment;
    for (int i = 0; image && gelf_getphdr(elf_image_elf(image), i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return true;
    return !image || fail(error,
                          "--function preloads a library, and %s is static; use --sample or hotlens count, "
                          "or for its children put env before it",
                          command);
}

bool calls_add_to_plan(struct trace_plan *plan, char *const *patterns, GError **error)
{
    if (!check_program(plan->record.command[0], error))
        return false;
    AUTO_FD int low_fd = memfd_create("hotlens-calls", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int fd = fcntl(low_fd, F_DUPFD, HIGH_FD);
    struct stat status;
    if ((fd < 0 && (fd = dup(low_fd)) < 0) || fchmod(fd, 0600) != 0 || fstat(fd, &status) != 0)
        return fail_errno(error, "cannot make the memory that calls are recorded in");

    struct call_tracer *tracer = g_new(struct call_tracer, 1);
    *tracer = (struct call_tracer){.fd = fd, .wants_detours = plan->samples};
    for (; *patterns; patterns++)
        probed_binaries_want(&tracer->binaries, *patterns);
    vec_push(&plan->sources,
             (struct trace_source){.start = start, .finish = finish, .free = free_tracer, .context = tracer});
    plan->record.detours = (struct detours){follow_detour, tracer};
    g_autofree char *address = g_strdup_printf(TRACE_ADDRESS_FORMAT, getpid(), fd, (unsigned long long)status.st_ino);
    plan->environment = g_environ_setenv(plan->environment, CALLS_VARIABLE, address, true);
    return true;
}
