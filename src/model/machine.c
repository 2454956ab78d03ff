#include "model/machine.h"

/* The kernel goes on sampling a task for a moment after its exit record, so the latest few are kept. */
enum {
    EXITED_TASKS_KEPT = 512
};

static void release_process(struct machine *machine, struct machine_process *process)
{
    if (--process->references)
        return;
    if (g_hash_table_lookup(machine->processes, GINT_TO_POINTER(process->pid)) == process)
        g_hash_table_remove(machine->processes, GINT_TO_POINTER(process->pid));
    if (machine->process_ended)
        machine->process_ended(process, machine->context);
    address_space_clear(&process->space);
    address_space_clear(&process->data_space);
    g_free(process);
}

static void free_task(struct machine *machine, struct task *task)
{
    if (machine->recent_tasks[(uint8_t)task->tid] == task)
        machine->recent_tasks[(uint8_t)task->tid] = NULL;
    task->process->live_tasks -= !task->has_exited;
    release_process(machine, task->process);
    vec_clear(&task->recent_stack);
    g_free(task);
}

struct machine *machine_new(struct module_set *modules)
{
    struct machine *machine = g_new0(struct machine, 1);
    machine->modules = modules;
    machine->tasks = g_hash_table_new(NULL, NULL);
    machine->processes = g_hash_table_new(NULL, NULL);
    return machine;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    GHashTableIter tasks;
    void *task;
    for (g_hash_table_iter_init(&tasks, machine->tasks); g_hash_table_iter_next(&tasks, NULL, &task);)
        free_task(machine, task);
    g_hash_table_unref(machine->tasks);
    g_hash_table_unref(machine->processes);
    g_queue_clear(&machine->exited);
    address_space_clear(&machine->kernel_space);
    g_free(machine);
}

static void set_default_name(char *name, pid_t id)
{
    if (id == 0)
        g_strlcpy(name, "swapper", TASK_NAME_SIZE);
    else
        g_snprintf(name, TASK_NAME_SIZE, ":%d", id);
}

static struct machine_process *start_process(struct machine *machine, pid_t pid, uint64_t time_ns)
{
    struct machine_process *process = g_new(struct machine_process, 1);
    *process = (struct machine_process){.pid = pid, .started_ns = time_ns, .profile_id = NO_ID};
    set_default_name(process->name, pid);
    g_hash_table_insert(machine->processes, GINT_TO_POINTER(pid), process);
    return process;
}

static struct machine_process *process_for(struct machine *machine, pid_t pid)
{
    struct machine_process *process = g_hash_table_lookup(machine->processes, GINT_TO_POINTER(pid));
    return process ? process : start_process(machine, pid, 0);
}

/* Takes the place of any earlier task with that tid. */
static struct task *start_task(struct machine *machine, struct machine_process *process, pid_t tid)
{
    struct task *task = g_new(struct task, 1);
    *task = (struct task){.tid = tid, .process = process, .profile_id = NO_ID};
    set_default_name(task->name, tid);
    process->references++;
    process->live_tasks++;
    process->ended_ns = 0;

    struct task *earlier = g_hash_table_lookup(machine->tasks, GINT_TO_POINTER(tid));
    if (earlier)
        free_task(machine, earlier);
    g_hash_table_insert(machine->tasks, GINT_TO_POINTER(tid), task);
    return task;
}

struct task *machine_find_task(struct machine *machine, pid_t pid, pid_t tid)
{
    struct task *task = g_hash_table_lookup(machine->tasks, GINT_TO_POINTER(tid));
    /* A task that is almost gone has a pid of -1 in samples. */
    if (!task || (task->process->pid != pid && pid != -1))
        task = start_task(machine, process_for(machine, pid), tid);
    machine->recent_tasks[(uint8_t)tid] = task;
    return task;
}

void machine_fork(struct machine *machine, uint64_t time_ns, pid_t parent_pid, pid_t parent_tid, pid_t pid, pid_t tid,
                  bool copies_mappings)
{
    /* Records made up for tasks that were already running name a parent that may never be seen. */
    const struct task *parent = g_hash_table_lookup(machine->tasks, GINT_TO_POINTER(parent_tid));
    if (parent && parent->process->pid != parent_pid)
        parent = NULL;
    char name[TASK_NAME_SIZE];
    g_strlcpy(name, parent ? parent->name : "", sizeof name);

    struct machine_process *process = pid == tid ? start_process(machine, pid, time_ns) : process_for(machine, pid);
    if (pid == tid && parent && copies_mappings) {
        address_space_copy(&process->space, &parent->process->space);
        address_space_copy(&process->data_space, &parent->process->data_space);
    }
    start_task(machine, process, tid);
    if (*name)
        machine_rename(machine, pid, tid, name);
}

void machine_rename(struct machine *machine, pid_t pid, pid_t tid, const char *name)
{
    struct task *task = machine_task(machine, pid, tid);
    g_strlcpy(task->name, name, sizeof task->name);
    task->profile_id = NO_ID;
    if (pid == tid)
        g_strlcpy(task->process->name, name, sizeof task->process->name);
}

void machine_exec(struct machine *machine, uint64_t time_ns, pid_t pid, const char *name)
{
    struct machine_process *before = g_hash_table_lookup(machine->processes, GINT_TO_POINTER(pid));
    if (before)
        before->ended_ns = time_ns;
    start_task(machine, start_process(machine, pid, time_ns), pid);
    machine_rename(machine, pid, pid, name);
}

void machine_exit(struct machine *machine, uint64_t time_ns, pid_t pid, pid_t tid)
{
    struct task *task = machine_task(machine, pid, tid);
    if (task->has_exited)
        return;
    task->has_exited = true;
    if (--task->process->live_tasks == 0)
        task->process->ended_ns = time_ns;

    g_queue_push_tail(&machine->exited, GINT_TO_POINTER(tid));
    if (machine->exited.length <= EXITED_TASKS_KEPT)
        return;
    void *oldest_tid = g_queue_pop_head(&machine->exited);
    struct task *oldest = g_hash_table_lookup(machine->tasks, oldest_tid);
    if (oldest && oldest->has_exited) {
        g_hash_table_remove(machine->tasks, oldest_tid);
        free_task(machine, oldest);
    }
}

static uint64_t mapping_end(const struct file_mapping *mapping)
{
    return mapping->start + MIN(mapping->size, UINT64_MAX - mapping->start);
}

static bool is_jitdump(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && g_str_has_prefix(name, "/jit-") && g_str_has_suffix(name, ".dump");
}

static struct machine_process *mapping_process(struct machine *machine, pid_t pid)
{
    struct machine_process *process = g_hash_table_lookup(machine->processes, GINT_TO_POINTER(pid));
    return process ? process : machine_task(machine, pid, pid)->process;
}

/* A runtime maps or protects its code a page at a time, and each piece that stays apart slows every later change. */
static struct mapping join_neighbours(struct address_space *space, struct mapping code)
{
    const struct mapping *before = address_space_find(space, code.start - 1);
    const struct mapping *after = address_space_find(space, code.end);
    if (before && before->module == code.module)
        code.module_address = code.start = MIN(code.start, before->start);
    if (after && after->module == code.module)
        code.end = after->end;
    return code;
}

struct module *machine_map(struct machine *machine, uint64_t time_ns, pid_t pid, const struct file_mapping *mapping)
{
    /* A runtime announces its jitdump file by mapping it. */
    bool is_dump = is_jitdump(mapping->identity.path);
    struct module *module = is_dump ? module_for_generated_code(machine->modules, pid)
                                    : module_for_mapping(machine->modules, &mapping->identity, pid);
    struct machine_process *process = mapping_process(machine, pid);
    if (module->kind == MODULE_GENERATED) {
        if (module->has_process && !process->has_generated_code && process->started_ns)
            module = module_supersede_generated(module, process->started_ns);
        module->has_process = process->has_generated_code = true;
    }
    if (is_dump)
        module->jit_source.jitdump_path =
            g_string_chunk_insert_const(machine->modules->strings, mapping->identity.path);
    if (!module->mapped_real_ns) {
        module->mapped_real_ns = module_set_real_ns(machine->modules, time_ns);
        module->jit_source.started_real_ns = module_set_real_ns(machine->modules, process->started_ns);
    }
    uint64_t module_address = module_is_file(module) ? mapping->file_offset : mapping->start;
    /* Old kernels give the vDSO's address as its offset. */
    if (strcmp(module->name, "[vdso]") == 0)
        module_address = 0;
    struct mapping code = {mapping->start, mapping_end(mapping), module_address, module};
    struct mapping joined = module->kind == MODULE_GENERATED ? join_neighbours(&process->space, code) : code;
    address_space_map(&process->space, &joined);
    if (process->data_space.blocks.count)
        address_space_map(&process->data_space, &code);
    machine->map_version++;
    return module;
}

void machine_map_data(struct machine *machine, pid_t pid, const struct file_mapping *mapping)
{
    struct module *module = module_for_data(machine->modules, mapping->identity.path);
    address_space_map(&mapping_process(machine, pid)->data_space,
                      &(struct mapping){mapping->start, mapping_end(mapping), mapping->file_offset, module});
    machine->map_version++;
}

void machine_map_kernel(struct machine *machine, const struct file_mapping *mapping)
{
    struct module_set *modules = machine->modules;
    const char *path = mapping->identity.path;
    machine->map_version++;
    if (!g_str_has_prefix(path, KERNEL_MODULE_NAME)) {
        /* Whatever is in no part counts as the kernel proper, so that needs no mapping of its own. */
        if (is_kernel_image_path(path) || g_str_has_prefix(path, "__entry_"))
            return;
        struct module *part = module_for_kernel_part(modules, path);
        address_space_map(&machine->kernel_space,
                          &(struct mapping){mapping->start, mapping_end(mapping), mapping->start, part});
        g_autofree char *name = g_strndup(part->name + 1, strcspn(part->name + 1, "]"));
        vec_push(&modules->kernel_parts, (struct kernel_module){g_string_chunk_insert_const(modules->strings, name),
                                                                mapping->start, mapping->size});
        return;
    }
    /* The name ends in a symbol, and the offset is that symbol's address. */
    const char *anchor = path + strlen(KERNEL_MODULE_NAME);
    if (*anchor) {
        modules->kernel_identity.anchor_symbol = g_string_chunk_insert_const(modules->strings, anchor);
        modules->kernel_identity.anchor_address = mapping->file_offset;
    }
    if (mapping->identity.build_id.size)
        modules->kernel_identity.build_id = mapping->identity.build_id;
}
