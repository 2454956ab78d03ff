#include "model/sched_event.h"

#include <glib.h>

static const struct {
    const char *name;
    enum sched_kind kind;
} kinds[] = {
    {"sched_switch", SCHED_EVENT_SWITCH},
    {"sched_waking", SCHED_EVENT_WAKING},
    {"sched_wakeup", SCHED_EVENT_WAKEUP},
    {"sched_wakeup_new", SCHED_EVENT_WAKEUP},
    {"task_newtask", SCHED_EVENT_NEW_TASK},
    {"sched_process_fork", SCHED_EVENT_FORK},
    {"task_rename", SCHED_EVENT_RENAME},
    {"sched_process_exit", SCHED_EVENT_EXIT},
    {"cpu_frequency", SCHED_EVENT_FREQUENCY},
    {"cpu_frequency_limits", SCHED_EVENT_FREQUENCY_CAP},
    {"cpu_idle", SCHED_EVENT_IDLE},
    {"irq_handler_entry", SCHED_EVENT_IRQ_ENTRY},
    {"irq_handler_exit", SCHED_EVENT_IRQ_EXIT},
    {"softirq_entry", SCHED_EVENT_SOFTIRQ_ENTRY},
    {"softirq_exit", SCHED_EVENT_SOFTIRQ_EXIT},
    {"ipi_entry", SCHED_EVENT_IPI_ENTRY},
    {"ipi_exit", SCHED_EVENT_IPI_EXIT},
    {"print", SCHED_EVENT_MARKER},
    {"tracing_mark_write", SCHED_EVENT_MARKER},
    {"0", SCHED_EVENT_MARKER},
};

/* From the kernel's arch/x86/include/asm/trace/irq_vectors.h. */
static const char *const vectors[] = {
    "local_timer",   "spurious_apic", "error_apic",     "x86_platform_ipi",     "irq_work",           "reschedule",
    "call_function", "thermal_apic",  "threshold_apic", "call_function_single", "deferred_error_apic"};

static bool is_joined(struct text_span text, const char *start, const char *end)
{
    size_t length = strlen(start);
    return text.length == length + strlen(end) && memcmp(text.text, start, length) == 0 &&
           memcmp(text.text + length, end, text.length - length) == 0;
}

enum sched_kind sched_kind_named(struct text_span name)
{
    const char *colon = name.length ? memrchr(name.text, ':', name.length) : NULL;
    if (colon)
        name = (struct text_span){colon + 1, name.length - (size_t)(colon + 1 - name.text)};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (is_joined(name, kinds[i].name, ""))
            return kinds[i].kind;
    for (size_t i = 0; i < G_N_ELEMENTS(vectors); i++) {
        if (is_joined(name, vectors[i], "_entry"))
            return SCHED_EVENT_VECTOR_ENTRY;
        if (is_joined(name, vectors[i], "_exit"))
            return SCHED_EVENT_VECTOR_EXIT;
    }
    return SCHED_EVENT_OTHER;
}

enum {
    BIT_UNINTERRUPTIBLE = 0x2,
    BITS_EXITED = 0x70, /* or parked, which shows when the thread comes back */
    BITS_WAITING = 0xff,
    BIT_PARKED_OR_PREEMPTED = 0x200, /* the first from Linux 3.9, the second before */
    BIT_NO_LOAD = 0x400,
};

enum thread_state thread_state_of_bits(uint64_t bits)
{
    if (bits & BITS_EXITED)
        return THREAD_DEAD;
    if (bits & BIT_UNINTERRUPTIBLE)
        return bits & BIT_NO_LOAD ? THREAD_SLEEPING : THREAD_BLOCKED;
    if (bits & BITS_WAITING)
        return THREAD_SLEEPING;
    return bits == BIT_PARKED_OR_PREEMPTED ? THREAD_UNKNOWN : THREAD_RUNNABLE;
}

enum thread_state thread_state_of_letters(struct text_span letters)
{
    switch (letters.length ? letters.text[0] : 0) {
    case 'R':
        return THREAD_RUNNABLE;
    case 'D':
        return memchr(letters.text, 'N', letters.length) ? THREAD_SLEEPING : THREAD_BLOCKED;
    case 'X':
    case 'Z':
    case 'x':
        return THREAD_DEAD;
    case 'S':
    case 'I':
    case 'P':
    case 'T':
    case 't':
    case 'K':
    case 'W':
        return THREAD_SLEEPING;
    default:
        return THREAD_UNKNOWN;
    }
}
