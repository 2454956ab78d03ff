#include "formats/folded/marks.h"

#include "model/call_tree.h"

enum {
    JUDGED_BYTES = 1 << 20
};

static const char *find_last(struct scan scan, const char *text)
{
    return g_strrstr_len(scan.next, (gssize)scan_length(scan), text);
}

/* py-spy's "name (file:12)", with or without the line, and rbspy's "name - file:12". */
static void take_source(struct scan *frame, struct scan *file, uint64_t *line)
{
    struct scan rest = *frame;
    const char *separator = scan_suffix(&rest, ")") ? " (" : " - ";
    struct scan without_line = rest;
    bool has_line = scan_last_number(&without_line, line) && scan_suffix(&without_line, ":") && *line <= INT32_MAX;
    rest = has_line ? without_line : rest;
    const char *start = find_last(rest, separator);
    if (start && start > rest.next && (has_line || scan_suffix(&(struct scan){start, rest.end}, ".py"))) {
        *file = (struct scan){start + strlen(separator), rest.end};
        frame->end = start;
    }
    *line = has_line && file->next ? *line : 0;
}

/* DTrace's and bcc's "module`name+0x12", and "[module]" for code without a name. */
static struct scan take_module(struct scan *frame)
{
    const char *mark = memchr(frame->next, '`', scan_length(*frame));
    struct scan module = {frame->next, mark};
    if (mark && !memchr(module.next, ' ', scan_length(module))) {
        frame->next = mark + 1;
        scan_last_offset(frame);
        return module;
    }
    module = *frame;
    if (!scan_char(&module, '[') || !scan_suffix(&module, "]") || memchr(module.next, ' ', scan_length(module)))
        return (struct scan){0};
    bool is_bracketed_itself = scan_text(&(struct scan){module.next, module.end}, "kernel.") ||
                               scan_text(&(struct scan){module.next, module.end}, "vdso") ||
                               scan_text(&(struct scan){module.next, module.end}, "unknown");
    module = is_bracketed_itself ? *frame : module;
    frame->next = frame->end;
    return module;
}

uint32_t folded_location(struct given_stacks *given, struct scan frame)
{
    struct profile *profile = given->profile;
    char mark = 0;
    if (scan_length(frame) > 4 && memcmp(frame.end - 4, "_[", 2) == 0 && frame.end[-1] == ']' &&
        strchr("kji01", frame.end[-2])) {
        mark = frame.end[-2];
        frame.end -= 4;
    }
    if (mark == 'i' && profile->hides_inlined)
        return NO_ID;
    struct scan file = {0};
    uint64_t line = 0;
    take_source(&frame, &file, &line);
    struct scan module_name = take_module(&frame);

    g_autoptr(GString) scratch = g_string_new(NULL);
    const char *path = mark == 'k' ? KERNEL_MODULE_NAME : module_name.next ? scan_copy(module_name, scratch) : NULL;
    uint32_t module = given_module_id(given, path, (struct build_id){0});
    uint32_t file_id = file.next ? string_pool_id(&profile->strings, scan_copy(file, scratch)) : NO_ID;
    uint32_t function = given_function_id(profile, module, scan_copy(frame, scratch),
                                          string_pool_text(&profile->strings, file_id), mark == 'i');
    return given_location_id(profile, (struct location){.module = module},
                             &(struct frame){function, (uint32_t)line, file_id}, 1);
}

bool folded_take_task(struct scan frame, struct folded_task *task)
{
    uint64_t number;
    struct scan rest = frame;
    if (scan_char(&rest, '[') && scan_suffix(&rest, "]") && scan_last_number(&rest, &number) &&
        scan_suffix(&rest, "tid=")) { /* async-profiler's "[name tid=12]" */
        scan_last_blanks(&rest);
        task->thread = rest;
        task->tid = (pid_t)MIN(number, INT32_MAX);
        return true;
    }
    rest = frame;
    if (scan_text(&rest, "process ") && scan_tid(&rest, &task->pid) && scan_text(&rest, ":\"")) {
        scan_suffix(&rest, "\""); /* py-spy's */
        task->process = rest;
        return true;
    }
    rest = frame;
    if (!scan_text(&rest, "thread (") || rest.next == rest.end || !is_digit(*rest.next))
        return false;
    struct scan id = rest;
    if (!scan_tid(&id, &task->tid) || !scan_char(&id, ')'))
        task->tid = 0;
    task->thread = scan_past(&rest, "): ") ? rest : frame;
    return true;
}

void folded_take_thread_name(struct scan frame, struct folded_task *task)
{
    uint64_t pid = 0;
    uint64_t tid = 0;
    struct scan rest = frame;
    bool has_ids = scan_last_number(&rest, &tid) && scan_suffix(&rest, "/") &&
                   (scan_suffix(&rest, "?") || scan_last_number(&rest, &pid)) && scan_suffix(&rest, "-") &&
                   MAX(pid, tid) <= INT32_MAX;
    *task = has_ids ? (struct folded_task){.thread = rest, .pid = (pid_t)pid, .tid = (pid_t)tid}
                    : (struct folded_task){.thread = frame};
}

static bool is_outermost_native_frame(const char *name)
{
    return function_is_startup(&(struct function){.linkage_name = name}) || g_str_has_prefix(name, "[cut: ") ||
           strcmp(name, UNKNOWN_FUNCTION_NAME) == 0 || g_str_has_prefix(name, "secondary_startup") ||
           g_str_has_prefix(name, "entry_SYSCALL");
}

/* Nothing marks them, but they come before what a native stack starts with. In doubt they are functions. */
bool folded_starts_with_threads(GBytes *bytes)
{
    g_auto(line_walk) walk;
    line_walk_peek(&walk, bytes, JUDGED_BYTES);
    g_autoptr(GString) scratch = g_string_new(NULL);
    bool has_sign = false;
    for (struct scan line, first, second; line_walk_next(&walk, &line);) {
        while (line.end > line.next && !is_blank(line.end[-1])) /* the weight */
            line.end--;
        scan_last_blanks(&line);
        scan_blanks(&line);
        if (!scan_line(&line, ';', &first) || !scan_line(&line, ';', &second))
            continue;
        struct folded_task task = {0};
        if (is_outermost_native_frame(scan_copy(first, scratch)) || strstr(scratch->str, "::") ||
            folded_take_task(first, &task))
            return false;
        folded_take_thread_name(first, &task);
        scan_suffix(&second, "_[k]");
        has_sign |= task.tid || is_outermost_native_frame(scan_copy(second, scratch));
    }
    return has_sign;
}
