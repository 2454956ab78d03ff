#include "formats/perf/origin.h"

#include <sys/utsname.h>
#include <time.h>

enum {
    MISC_BUILD_ID_SIZE = 1 << 15
};

void origin_take_build_id(struct module_set *modules, uint16_t misc, struct cursor body)
{
    cursor_u32(&body); /* the machine's pid */
    const uint8_t *field = cursor_take(&body, 24);
    const char *path = cursor_string(&body);
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    static const struct build_id none;
    struct build_id id = build_id_from(field, misc & MISC_BUILD_ID_SIZE ? field[BUILD_ID_MAX] : BUILD_ID_MAX);
    if (!build_id_equal(&id, &none))
        module_set_add_build_id(modules, path, &id);
}

void origin_take_kernel_program(struct module_set *modules, struct cursor body)
{
    struct kernel_module program = {.start = cursor_u64(&body)};
    program.size = cursor_u32(&body);
    cursor_u16(&body); /* its kind */
    bool is_unloaded = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    program.name = g_string_chunk_insert_const(modules->strings, cursor_string(&body));
    if (!body.overrun && !is_unloaded)
        vec_push(&modules->kernel_programs, program);
}

static void read_build_ids(struct module_set *modules, struct cursor feature)
{
    while (feature.remaining >= RECORD_HEADER_SIZE) {
        const uint8_t *entry = feature.next;
        if (record_size(entry) < RECORD_HEADER_SIZE || !cursor_take(&feature, record_size(entry)))
            break;
        origin_take_build_id(modules, record_misc(entry), record_body(entry));
    }
}

static bool agrees(const char *recorded, const char *here)
{
    return !recorded || strcmp(recorded, here) == 0;
}

void origin_describe(struct module_set *modules, const struct perf_file *file, const struct recording_facts *facts,
                     const struct input *input)
{
    struct utsname here;
    uname(&here);
    const struct run_facts *run = &facts->run;
    modules->search.same_machine = agrees(run->host, here.nodename) && agrees(run->architecture, here.machine);
    modules->search.may_be_other_kernel = !run->host || g_strcmp0(run->kernel_release, here.release) != 0;
    /* A copied file has a later time of its own, so the clock in the recording is better. */
    modules->search.recorded_real_ns = facts->real_ns && facts->end_ns
                                           ? facts->real_ns + (facts->end_ns - facts->snapshot_ns)
                                           : input->modified_real_ns;
    if (run->kernel_release)
        modules->kernel_identity.release = g_string_chunk_insert_const(modules->strings, run->kernel_release);

    const struct perf_event_attr *attr = &file->events.list.items[0].attr;
    modules->has_monotonic_time = facts->monotonic_ns || (attr->use_clockid && attr->clockid == CLOCK_MONOTONIC);
    if (facts->monotonic_ns)
        modules->monotonic_offset_ns = (int64_t)(facts->monotonic_ns - facts->snapshot_ns);
    if (facts->real_ns)
        modules->real_offset_ns = (int64_t)(facts->real_ns - facts->snapshot_ns);
    read_build_ids(modules, file->features[FEATURE_BUILD_ID]);
}

enum unwind_arch origin_arch(const struct perf_file *file, const struct recording_facts *facts)
{
    const char *name = facts->run.architecture;
    if (name)
        return strcmp(name, "x86_64") == 0                                  ? UNWIND_X86_64
               : strcmp(name, "aarch64") == 0 || strcmp(name, "arm64") == 0 ? UNWIND_AARCH64
                                                                            : UNWIND_OTHER;
    /* A file that lost its features still has its registers: AArch64's pc is number 32, and x86 has only 24. */
    VEC_EACH(event, &file->events.list) {
        uint64_t mask = event->attr.sample_regs_user;
        if (mask)
            return mask >> 32 == 1 ? UNWIND_AARCH64 : mask >> 16 == 0xff ? UNWIND_X86_64 : UNWIND_OTHER;
    }
    return UNWIND_OTHER;
}
