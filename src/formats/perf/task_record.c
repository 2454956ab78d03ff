#include "formats/perf/task_record.h"

#include "formats/perf/encode.h"

#include <sys/mman.h>

static bool decode_file_identity(struct cursor *body, uint16_t misc, struct task_record *task)
{
    struct binary_identity *identity = &task->mapping.identity;
    struct cursor field = cursor_split(body, 24);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&field);
        const uint8_t *bytes = cursor_take(&field, BUILD_ID_MAX);
        if (bytes)
            identity->build_id = build_id_from(bytes, size);
    } else {
        task->device_major = cursor_u32(&field);
        task->device_minor = cursor_u32(&field);
        identity->inode = cursor_u64(&field);
        identity->inode_generation = cursor_u64(&field);
    }
    uint32_t protection = cursor_u32(body);
    cursor_u32(body);
    return !protection || (protection & PROT_EXEC); /* some tools leave it unset */
}

static bool decode_mapping(const uint8_t *record, struct cursor *body, struct task_record *task)
{
    uint16_t misc = record_misc(record);
    uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    task->change = mode == PERF_RECORD_MISC_KERNEL ? TASK_MAP_KERNEL : TASK_MAP;
    task->pid = (pid_t)cursor_u32(body);
    task->tid = (pid_t)cursor_u32(body);
    task->mapping.start = cursor_u64(body);
    task->mapping.size = cursor_u64(body);
    task->mapping.file_offset = cursor_u64(body);
    bool is_code = !(misc & PERF_RECORD_MISC_MMAP_DATA);
    if (record_type(record) == PERF_RECORD_MMAP2)
        is_code &= decode_file_identity(body, misc, task);
    task->mapping.identity.path = cursor_string(body);
    task->is_data = !is_code;
    return (is_code || task->change == TASK_MAP) && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
           mode != PERF_RECORD_MISC_GUEST_USER;
}

enum task_record_status task_record_decode(const struct perf_event *event, const uint8_t *record,
                                           struct task_record *task)
{
    struct cursor body = record_body(record);
    *task = (struct task_record){.time_ns = record_time(event, record), .cpu = record_sender(event, record).cpu};
    bool is_relevant = true;
    switch (record_type(record)) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        is_relevant = decode_mapping(record, &body, task);
        break;
    case PERF_RECORD_COMM:
        task->change = record_misc(record) & PERF_RECORD_MISC_COMM_EXEC ? TASK_EXEC : TASK_RENAME;
        task->pid = (pid_t)cursor_u32(&body);
        task->tid = (pid_t)cursor_u32(&body);
        task->name = cursor_string(&body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        task->change = record_type(record) == PERF_RECORD_FORK ? TASK_FORK : TASK_EXIT;
        task->was_running = record_misc(record) & PERF_RECORD_MISC_FORK_EXEC;
        task->pid = (pid_t)cursor_u32(&body);
        task->parent_pid = (pid_t)cursor_u32(&body);
        task->tid = (pid_t)cursor_u32(&body);
        task->parent_tid = (pid_t)cursor_u32(&body);
        break;
    default:
        is_relevant = false;
    }
    if (body.overrun)
        return TASK_RECORD_DAMAGED;
    return !is_relevant ? TASK_RECORD_IRRELEVANT : task->is_data ? TASK_RECORD_MAPS_DATA : TASK_RECORD_READ;
}

static void put_padded_string(byte_buffer *out, const char *text)
{
    size_t size = strlen(text) + 1;
    buffer_put(out, text, size);
    buffer_put_zeros(out, -size % 8);
}

static size_t encode_mapping(const struct task_record *task, byte_buffer *out)
{
    const struct binary_identity *identity = &task->mapping.identity;
    size_t start = record_begin(out, PERF_RECORD_MMAP2,
                                (task->change == TASK_MAP_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER) |
                                    (identity->build_id.size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0) |
                                    (task->is_data ? PERF_RECORD_MISC_MMAP_DATA : 0));
    buffer_put_u32(out, (uint32_t)task->pid);
    buffer_put_u32(out, (uint32_t)task->tid);
    buffer_put_u64(out, task->mapping.start);
    buffer_put_u64(out, task->mapping.size);
    buffer_put_u64(out, task->mapping.file_offset);
    if (identity->build_id.size) {
        buffer_put_u32(out, identity->build_id.size);
        buffer_put(out, identity->build_id.bytes, BUILD_ID_MAX);
    } else {
        buffer_put_u32(out, task->device_major);
        buffer_put_u32(out, task->device_minor);
        buffer_put_u64(out, identity->inode);
        buffer_put_u64(out, identity->inode_generation);
    }
    buffer_put_u32(out, PROT_READ | (task->is_data ? PROT_WRITE : PROT_EXEC));
    buffer_put_u32(out, MAP_PRIVATE);
    put_padded_string(out, identity->path);
    return start;
}

void task_record_encode(const struct task_record *task, uint64_t sample_type, byte_buffer *out)
{
    size_t start;
    if (task->change == TASK_MAP || task->change == TASK_MAP_KERNEL) {
        start = encode_mapping(task, out);
    } else if (task->change == TASK_RENAME || task->change == TASK_EXEC) {
        start = record_begin(out, PERF_RECORD_COMM, task->change == TASK_EXEC ? PERF_RECORD_MISC_COMM_EXEC : 0);
        buffer_put_u32(out, (uint32_t)task->pid);
        buffer_put_u32(out, (uint32_t)task->tid);
        put_padded_string(out, task->name);
    } else {
        start = record_begin(out, task->change == TASK_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT,
                             task->was_running ? PERF_RECORD_MISC_FORK_EXEC : 0);
        buffer_put_u32(out, (uint32_t)task->pid);
        buffer_put_u32(out, (uint32_t)task->parent_pid);
        buffer_put_u32(out, (uint32_t)task->tid);
        buffer_put_u32(out, (uint32_t)task->parent_tid);
        buffer_put_u64(out, task->time_ns);
    }
    record_put_trailer(out, sample_type, task->pid, task->tid, task->time_ns, task->cpu);
    record_end(out, start);
}

struct module *task_record_apply(const struct task_record *task, struct machine *machine)
{
    switch (task->change) {
    case TASK_RENAME:
        machine_rename(machine, task->pid, task->tid, task->name);
        break;
    case TASK_EXEC:
        machine_exec(machine, task->time_ns, task->pid, task->name);
        break;
    case TASK_FORK:
        machine_fork(machine, task->time_ns, task->parent_pid, task->parent_tid, task->pid, task->tid,
                     !task->was_running);
        break;
    case TASK_EXIT:
        machine_exit(machine, task->time_ns, task->pid, task->tid);
        break;
    case TASK_MAP:
        return machine_map(machine, task->time_ns, task->pid, &task->mapping);
    case TASK_MAP_KERNEL:
        machine_map_kernel(machine, &task->mapping);
        break;
    }
    return NULL;
}
