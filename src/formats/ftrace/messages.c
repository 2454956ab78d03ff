#include "formats/ftrace/messages.h"

#include "formats/ftrace/reading.h"
#include "formats/ftrace/records.h"

enum {
    EVENT_TIME = 1,
    PERFETTO_TID = 2,
    PERFETTO_FLAGS = 5,
    PERFETTO_GENERIC = 327, /* an event that the schema lacks, with its name */
    GENERIC_NAME = 1,
    HTRACE_PID = 2,
    HTRACE_NAME = 3,
    HTRACE_COMMON = 50,
    COMMON_FLAGS = 2,
    COMMON_TID = 4,
    STATISTICS_CPU = 2,
    CPU_OVERRUN = 3,
    CPU_DROPPED = 8,
};

/* The numbers of a payload in each dialect, and of its fields; 0 for none. */
static const struct payload {
    const char *name;
    uint16_t numbers[2];
    uint8_t tid, text, target_cpu, value, prev_tid, prev_name, prev_state;
} payloads[] = {
    {"sched_switch", {PAYLOAD_SWITCH, 2417}, .tid = 6, .text = 5, .prev_tid = 2, .prev_name = 1, .prev_state = 4},
    {"sched_wakeup", {17, 2420}, .tid = 2, .text = 1, .target_cpu = 5},
    {"sched_wakeup_new", {114, 2421}, .tid = 2, .text = 1, .target_cpu = 5},
    {"sched_waking", {PAYLOAD_WAKING, 2422}, .tid = 2, .text = 1, .target_cpu = 5},
    {"sched_blocked_reason", .numbers = {18, 4002}},
    {"sched_process_exit", {238, 2406}, .tid = 2, .text = 1},
    {"sched_process_fork", {239, 2407}, .tid = 4, .text = 3, .prev_tid = 2, .prev_name = 1},
    {"sched_process_free", .numbers = {240, 2408}},
    {"task_newtask", {235, 2700}, .tid = 1, .text = 2, .value = 3},
    {"task_rename", {236, 2701}, .tid = 1, .text = 3},
    {"cpu_frequency", {11, 2003}, .target_cpu = 2, .value = 1},
    {"cpu_frequency_limits", {12, 2004}, .target_cpu = 3, .value = 2},
    {"cpu_idle", {13, 2005}, .target_cpu = 2, .value = 1},
    {"irq_handler_entry", {36, 1500}, .text = 2, .value = 1},
    {"irq_handler_exit", {37, 1501}, .value = 1},
    {"softirq_entry", {24, 1502}, .value = 1},
    {"softirq_exit", {25, 1503}, .value = 1},
    {"softirq_raise", .numbers = {26, 1504}},
    {"ipi_entry", {21, 1400}, .text = 1},
    {"ipi_exit", .numbers = {22, 1401}},
    {"ipi_raise", .numbers = {23, 1402}},
    {"print", {3, 1109}, .text = 2},
};

static const struct payload_type *find_type(struct message_decoder *decoder, uint32_t number)
{
    struct payload_type *type = &decoder->types[number < PAYLOAD_LIMIT ? number : 0];
    if (G_LIKELY(type->type_plus_one))
        return type;
    for (size_t i = 0; i < G_N_ELEMENTS(payloads); i++)
        if (payloads[i].numbers[decoder->dialect] == number)
            type->payload = &payloads[i];
    g_autofree char *name = type->payload            ? g_strdup(type->payload->name)
                            : type == decoder->types ? g_strdup("other")
                                                     : g_strdup_printf("other (field %u)", number);
    type->type_plus_one = schedule_event_type(decoder->schedule, (struct text_span){name, strlen(name)}) + 1;
    return type;
}

uint32_t message_type(struct message_decoder *decoder, uint32_t payload_number)
{
    return find_type(decoder, payload_number)->type_plus_one - 1;
}

/* A field that is 0 may be left out. */
static bool decode_payload(const struct payload *payload, struct cursor message, struct sched_event *event)
{
    uint64_t state = 0;
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == payload->tid)
            event->tid = (int32_t)field.value;
        else if (field.number == payload->text)
            event->name = span_of(field.bytes);
        else if (field.number == payload->target_cpu)
            event->target_cpu = (uint32_t)field.value;
        else if (field.number == payload->value)
            event->value = field.value;
        else if (field.number == payload->prev_tid)
            event->prev_tid = (int32_t)field.value;
        else if (field.number == payload->prev_name)
            event->prev_name = span_of(field.bytes);
        else if (field.number == payload->prev_state)
            state = field.value;
    }
    if (payload->prev_state)
        event->prev_state = thread_state_of_bits(state);
    if (event->name.length && event->name.text[event->name.length - 1] == '\n')
        event->name.length--;
    return !message.overrun;
}

/* Its fields are not read, so it must not pass for an event that needs them. */
static uint32_t generic_type(struct message_decoder *decoder, struct cursor message)
{
    struct text_span name = span_of(proto_find(message, GENERIC_NAME).bytes);
    enum sched_kind kind = sched_kind_named(name);
    bool has_no_fields =
        kind == SCHED_EVENT_OTHER || kind == SCHED_EVENT_VECTOR_ENTRY || kind == SCHED_EVENT_VECTOR_EXIT;
    return name.length && has_no_fields ? schedule_event_type(decoder->schedule, name) : message_type(decoder, 0);
}

static bool decode_common(struct cursor common, struct sched_event *event)
{
    for (struct proto_field field; proto_next(&common, &field);) {
        if (field.number == COMMON_FLAGS)
            event->in_interrupt = field.value & FTRACE_INTERRUPT_FLAGS;
        else if (field.number == COMMON_TID)
            event->current_tid = (int32_t)field.value;
    }
    return !common.overrun;
}

bool message_decode(struct message_decoder *decoder, struct cursor message, struct sched_event *event)
{
    bool is_htrace = decoder->dialect == DIALECT_HTRACE;
    *event = (struct sched_event){.current_pid = NO_TASK};
    struct proto_field payload = {0};
    struct text_span name = {0};
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == EVENT_TIME)
            event->time_ns = field.value;
        else if (field.number == (is_htrace ? HTRACE_PID : PERFETTO_TID))
            *(is_htrace ? &event->current_pid : &event->current_tid) = (int32_t)field.value;
        else if (!is_htrace && field.number == PERFETTO_FLAGS)
            event->in_interrupt = field.value & FTRACE_INTERRUPT_FLAGS;
        else if (is_htrace && field.number == HTRACE_NAME)
            name = span_of(field.bytes);
        else if (is_htrace && field.number == HTRACE_COMMON)
            message.overrun |= !decode_common(field.bytes, event);
        else if (field.wire == PROTO_BYTES)
            payload = field;
    }
    if (message.overrun)
        return false;
    event_name_current(event, name);
    if (!is_htrace && payload.number == PERFETTO_GENERIC) {
        event->type = generic_type(decoder, payload.bytes);
        return true;
    }
    const struct payload_type *type = find_type(decoder, payload.number);
    event->type = type->type_plus_one - 1;
    return !type->payload || decode_payload(type->payload, payload.bytes, event);
}

/* By name where several have one kind, as sched_wakeup_new has. NULL for a kind that Perfetto lacks. */
static const struct payload *payload_of(enum sched_kind kind, const char *type)
{
    static const char *const names[SCHED_EVENT_KIND_COUNT] = {
        [SCHED_EVENT_SWITCH] = "sched_switch",
        [SCHED_EVENT_WAKING] = "sched_waking",
        [SCHED_EVENT_WAKEUP] = "sched_wakeup",
        [SCHED_EVENT_NEW_TASK] = "task_newtask",
        [SCHED_EVENT_FORK] = "sched_process_fork",
        [SCHED_EVENT_RENAME] = "task_rename",
        [SCHED_EVENT_EXIT] = "sched_process_exit",
        [SCHED_EVENT_FREQUENCY] = "cpu_frequency",
        [SCHED_EVENT_FREQUENCY_CAP] = "cpu_frequency_limits",
        [SCHED_EVENT_IDLE] = "cpu_idle",
        [SCHED_EVENT_IRQ_ENTRY] = "irq_handler_entry",
        [SCHED_EVENT_IRQ_EXIT] = "irq_handler_exit",
        [SCHED_EVENT_SOFTIRQ_ENTRY] = "softirq_entry",
        [SCHED_EVENT_SOFTIRQ_EXIT] = "softirq_exit",
        [SCHED_EVENT_IPI_ENTRY] = "ipi_entry",
        [SCHED_EVENT_IPI_EXIT] = "ipi_exit",
        [SCHED_EVENT_MARKER] = "print",
    };
    const char *name = kind == SCHED_EVENT_WAKEUP && g_str_has_suffix(type, "_new") ? "sched_wakeup_new" : names[kind];
    for (size_t i = 0; name && i < G_N_ELEMENTS(payloads); i++)
        if (strcmp(payloads[i].name, name) == 0)
            return &payloads[i];
    return NULL;
}

static void encode_number(byte_buffer *out, uint32_t number, uint64_t value)
{
    if (number)
        proto_put_number(out, number, value);
}

static void encode_text(byte_buffer *out, uint32_t number, struct text_span text)
{
    if (number)
        proto_put_bytes(out, number, text.text, text.length);
}

void message_encode_payload(byte_buffer *out, enum sched_kind kind, const char *type, const struct sched_event *event)
{
    static const uint8_t state_bits[THREAD_STATE_COUNT] = {
        [THREAD_UNKNOWN] = 1, [THREAD_SLEEPING] = 1, [THREAD_BLOCKED] = 2, [THREAD_DEAD] = 0x10};
    const struct payload *payload = payload_of(kind, type);
    size_t message = proto_begin(out, payload ? payload->numbers[DIALECT_PERFETTO] : PERFETTO_GENERIC);
    if (payload) {
        encode_text(out, payload->prev_name, event->prev_name);
        encode_number(out, payload->prev_tid, (uint64_t)event->prev_tid);
        encode_number(out, payload->prev_state, state_bits[event->prev_state]);
        encode_text(out, payload->text, event->name);
        encode_number(out, payload->tid, (uint64_t)event->tid);
        encode_number(out, payload->value, event->value);
        encode_number(out, payload->target_cpu, event->target_cpu);
    } else {
        proto_put_text(out, GENERIC_NAME, type);
    }
    proto_end(out, message);
}

uint64_t message_lost_events(struct cursor statistics)
{
    uint64_t lost = 0;
    for (struct proto_field cpu; proto_next(&statistics, &cpu);)
        if (cpu.number == STATISTICS_CPU)
            lost += proto_find(cpu.bytes, CPU_OVERRUN).value + proto_find(cpu.bytes, CPU_DROPPED).value;
    return lost;
}
