#include "capture/running_tasks.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/proc_text.h"
#include "capture/ptrace/task_files.h"
#include "capture/ptrace/tracee.h"
#include "symbols/kernel.h"

static bool list_numbers(const char *folder, number_list *numbers)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_ascii_isdigit(name[0]))
            vec_push(numbers, (uint32_t)g_ascii_strtoull(name, NULL, 10));
    return entries != NULL;
}

bool list_threads(pid_t pid, number_list *tids)
{
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", pid);
    return list_numbers(folder, tids);
}

static pid_t process_of(pid_t tid)
{
    g_autofree char *status = file_read_text("/proc/%d/status", tid);
    pid_t pid = (pid_t)proc_text_number(status, "\nTgid:", 10);
    return pid ? pid : tid;
}

struct mapping_target {
    struct feed *feed;
    pid_t pid;
};

static void feed_running_mapping(const struct code_mapping *mapping, void *context)
{
    const struct mapping_target *target = context;
    feed_mapping(target->feed, 0, target->pid, mapping);
}

/* These records have no time, which puts them before every sample. */
static void feed_names(struct feed *feed, pid_t pid, const number_list *tids)
{
    VEC_EACH(tid, tids) {
        g_autofree char *name = file_read_text("/proc/%d/task/%u/comm", pid, *tid);
        if (name && *name) {
            name[strlen(name) - 1] = '\0';
            feed_comm(feed, 0, (struct task_id){pid, (pid_t)*tid}, name, false);
        }
    }
}

static void feed_process(struct feed *feed, pid_t pid, bool with_mappings)
{
    number_list tids = {0};
    list_threads(pid, &tids);
    feed_names(feed, pid, &tids);
    /* A main thread that has exited shows no mappings, but the others do. */
    struct mapping_target target = {feed, pid};
    bool with_data = feed_wants_data_mappings(feed);
    if (with_mappings &&
        (!tids.count || !proc_maps_each((pid_t)tids.items[tids.count - 1], with_data, feed_running_mapping, &target)))
        proc_maps_each(pid, with_data, feed_running_mapping, &target);
    vec_clear(&tids);
}

void feed_running_process(struct feed *feed, pid_t pid_or_tid)
{
    feed_process(feed, process_of(pid_or_tid), true);
}

void feed_all_running_processes(struct feed *feed, bool with_mappings, void (*between)(void *context), void *context)
{
    number_list pids = {0};
    list_numbers("/proc", &pids);
    VEC_EACH(pid, &pids) {
        feed_process(feed, (pid_t)*pid, with_mappings);
        between(context);
    }
    vec_clear(&pids);
}

void feed_running_wait(struct feed *feed, pid_t tid, size_t stack_bytes)
{
    uint64_t time_ns = clock_now_ns();
    uint64_t sp;
    uint64_t pc;
    if (!task_read_sleep_place(tid, &sp, &pc))
        return;
    struct registers registers = tracee_registers_at(sp, pc);
    uint64_t values[PERF_REGISTER_LIMIT];
    tracee_perf_registers(&registers, values);
    g_autofree uint8_t *stack = g_malloc(stack_bytes);
    size_t size = tracee_read_memory(tid, sp, stack, stack_bytes);
    feed_wait_start(feed, &(struct user_sample){{process_of(tid), tid},
                                                time_ns,
                                                .ip = pc,
                                                .registers = values,
                                                .stack = stack,
                                                .stack_size = size,
                                                .stack_is_whole = size && size < stack_bytes});
}

static void feed_kernel_mapping(struct feed *feed, const struct file_mapping *mapping)
{
    feed_task_record(feed, &(struct task_record){.change = TASK_MAP_KERNEL, .pid = -1, .mapping = *mapping});
}

static void feed_kernel_module(const struct kernel_module *module, void *feed)
{
    g_autofree char *name = g_strdup_printf("[%s]", module->name);
    feed_kernel_mapping(feed, &(struct file_mapping){module->start, module->size, 0, {.path = name}});
}

void feed_running_kernel(struct feed *feed)
{
    struct kernel_identity kernel = kernel_running();
    g_autofree char *name =
        g_strconcat(KERNEL_MODULE_NAME, kernel.anchor_symbol ? kernel.anchor_symbol : "_text", NULL);
    /* perf needs a size only to tell the kernel from its modules, which lie further off than this. */
    uint64_t size = kernel.anchor_address ? MIN(UINT64_C(128) << 20, UINT64_MAX - kernel.anchor_address) : 0;
    feed_kernel_mapping(
        feed, &(struct file_mapping){
                  kernel.anchor_address, size, kernel.anchor_address, {.path = name, .build_id = kernel.build_id}});
    kernel_each_module(feed_kernel_module, feed);
}
