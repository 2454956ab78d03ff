/* Interrupt handlers, on a stack for each CPU. One whose entry or exit is missing has no length, and is left out. */
#include "model/schedule/replay.h"

const char *const irq_kind_names[IRQ_KIND_COUNT] = {"irq", "softirq", "ipi"};

static const char *const softirq_names[] = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                            "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};

static uint32_t source_named(struct schedule *schedule, enum irq_kind kind, struct text_span name)
{
    uint32_t name_id = replay_name_id(schedule, name);
    uint32_t source = id_map_intern(&schedule->replay->source_ids, name_id, kind, schedule->irq_sources.count);
    if (source == schedule->irq_sources.count)
        vec_push(&schedule->irq_sources, (struct irq_source){kind, string_pool_text(&schedule->names, name_id)});
    return source;
}

static uint32_t vector_source(struct schedule *schedule, const char *type)
{
    const char *colon = strrchr(type, ':');
    const char *name = colon ? colon + 1 : type;
    bool is_ipi = g_str_has_prefix(name, "call_function") || g_str_has_prefix(name, "reschedule") ||
                  g_str_has_prefix(name, "irq_work") || strstr(name, "_ipi");
    return source_named(schedule, is_ipi ? IRQ_IPI : IRQ_HARD,
                        (struct text_span){name, strlen(name) - strlen("_entry")});
}

static uint32_t look_up_source(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    if (kind == SCHED_EVENT_VECTOR_ENTRY)
        return vector_source(schedule, schedule->types.items[event->type].name);
    enum irq_kind irq_kind = kind == SCHED_EVENT_SOFTIRQ_ENTRY ? IRQ_SOFT
                             : kind == SCHED_EVENT_IPI_ENTRY   ? IRQ_IPI
                                                               : IRQ_HARD;
    if (irq_kind != IRQ_SOFT && event->name.length)
        return source_named(schedule, irq_kind, event->name);
    char number[24];
    g_snprintf(number, sizeof number, "%" G_GUINT64_FORMAT, event->value);
    const char *name = irq_kind == IRQ_IPI ? "IPI"
                       : irq_kind == IRQ_SOFT && event->value < G_N_ELEMENTS(softirq_names)
                           ? softirq_names[event->value]
                           : number;
    return source_named(schedule, irq_kind, (struct text_span){name, strlen(name)});
}

/* A number nearly always has the name that it had last time. Shared lines and IPIs are the exceptions. */
static uint32_t source_of(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    struct id_map *known = &schedule->replay->numbered_sources;
    bool has_name = kind == SCHED_EVENT_IRQ_ENTRY || kind == SCHED_EVENT_IPI_ENTRY;
    uint64_t key = kind == SCHED_EVENT_IPI_ENTRY      ? event->name.length
                   : kind == SCHED_EVENT_VECTOR_ENTRY ? 0
                                                      : event->value;
    uint32_t source = id_map_get(known, key, event->type);
    if (source != NO_ID) {
        const char *name = schedule->irq_sources.items[source].name;
        if (!has_name || !event->name.length ||
            (strlen(name) == event->name.length && memcmp(name, event->name.text, event->name.length) == 0))
            return source;
    }
    source = look_up_source(schedule, event, kind);
    id_map_set(known, key, event->type, source);
    return source;
}

static uint32_t number_of(const struct sched_event *event, enum sched_kind entry)
{
    return entry == SCHED_EVENT_IRQ_ENTRY || entry == SCHED_EVENT_SOFTIRQ_ENTRY ? (uint32_t)event->value : 0;
}

void interrupts_enter(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    struct open_cpu *cpu = &schedule->replay->cpus.items[event->cpu];
    struct open_handler handler = {kind, number_of(event, kind), source_of(schedule, event, kind),
                                   .since_ns = schedule->replay->now_ns};
    /* No softirq interrupts another, and no handler itself, so such an open one lost its exit. */
    for (uint32_t i = 0; i < cpu->depth; i++)
        if (cpu->handlers[i].entry == kind &&
            (kind == SCHED_EVENT_SOFTIRQ_ENTRY ||
             (cpu->handlers[i].source == handler.source && cpu->handlers[i].number == handler.number)))
            cpu->depth = i;
    if (cpu->depth == DEEPEST_INTERRUPTS)
        cpu->depth = 0;
    cpu->handlers[cpu->depth++] = handler;
}

static void add_handler(struct schedule *schedule, uint32_t number, uint32_t source, uint64_t own_ns)
{
    uint32_t irq = id_map_intern(&schedule->replay->irq_ids, source, number, schedule->irqs.count);
    if (irq == schedule->irqs.count)
        vec_push(&schedule->irqs, (struct sched_irq){.cpu = number, .source = source});
    lengths_add(&schedule->irqs.items[irq].handlers, own_ns);
    schedule->cpus.items[number].irq_ns += own_ns;
    uint32_t thread = schedule->replay->cpus.items[number].thread;
    if (thread < IDLE_THREAD)
        schedule->threads.items[thread].irq_ns += own_ns;
}

void interrupts_exit(struct schedule *schedule, const struct sched_event *event, enum sched_kind entry)
{
    struct replay *replay = schedule->replay;
    struct open_cpu *cpu = &replay->cpus.items[event->cpu];
    uint64_t nested_ns = 0;
    for (uint32_t i = cpu->depth; i-- > 0;) {
        const struct open_handler *handler = &cpu->handlers[i];
        nested_ns += handler->nested_ns;
        if (handler->entry != entry || handler->number != number_of(event, entry))
            continue;
        cpu->depth = i;
        uint64_t length_ns = replay_length(replay, handler->since_ns, replay->now_ns);
        if (i)
            cpu->handlers[i - 1].nested_ns += length_ns;
        if (!cpu->is_taken || (!length_ns && !replay_is_in_window(replay)))
            return;
        add_handler(schedule, event->cpu, handler->source, length_ns - nested_ns);
        if (replay_keeps_slices(replay))
            replay_add_cpu_slice(replay, event->cpu, TRACK_CPU_IRQ,
                                 (struct slice){handler->since_ns, replay->now_ns, handler->source, i});
        return;
    }
}
