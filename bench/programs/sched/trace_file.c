/* Writes a trace of 8 CPUs, on each of which threads wake one another and switch: trace_file dat|perfetto EVENTS FILE
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CPUS = 8,
    THREADS_PER_CPU = 60,
    PAGE = 4096,
    PAIRS_PER_PAGE = 37, /* of a waking and a switch */
    PAIRS_PER_BUNDLE = 25 * PAIRS_PER_PAGE,
    SWITCH_ID = 1,
    WAKING_ID = 2,
};

#define FIELD(declaration, offset, size) "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:1;\n"
#define COMMON                                                                                      \
    "format:\n" FIELD("unsigned short common_type", 0, 2) FIELD("unsigned char common_flags", 2, 1) \
        FIELD("unsigned char common_preempt_count", 3, 1) FIELD("int common_pid", 4, 4) "\n"

// clang-format off
static const char page_format[] =
    FIELD(" u64 timestamp", 0, 8) FIELD(" local_t commit", 8, 8) FIELD(" int overwrite", 8, 1)
    FIELD(" char data", 16, 4080);
static const char switch_format[] =
    "name: sched_switch\nID: 1\n" COMMON FIELD("char prev_comm[16]", 8, 16) FIELD("int prev_pid", 24, 4)
    FIELD("int prev_prio", 28, 4) FIELD("long prev_state", 32, 8) FIELD("char next_comm[16]", 40, 16)
    FIELD("int next_pid", 56, 4) FIELD("int next_prio", 60, 4)
    "\nprint fmt: \"prev_comm=%s prev_pid=%d prev_prio=%d prev_state=%s ==> next_comm=%s next_pid=%d next_prio=%d\", "
    "REC->prev_comm, REC->prev_pid, REC->prev_prio, REC->prev_state ? \"S\" : \"R\", REC->next_comm, REC->next_pid, "
    "REC->next_prio\n";
static const char waking_format[] =
    "name: sched_waking\nID: 2\n" COMMON FIELD("char comm[16]", 8, 16) FIELD("int pid", 24, 4) FIELD("int prio", 28, 4)
    FIELD("int target_cpu", 32, 4)
    "\nprint fmt: \"comm=%s pid=%d prio=%d target_cpu=%03d\", REC->comm, REC->pid, REC->prio, REC->target_cpu\n";
// clang-format on

struct bytes {
    uint8_t data[1 << 16];
    size_t size;
};

struct pair {
    uint32_t waking_delay, switch_delay, previous, next;
};

static struct cpu {
    uint64_t time, random;
    uint32_t thread;
} cpus[CPUS];

static char names[THREADS_PER_CPU][16];

static struct pair next_pair(struct cpu *cpu)
{
    uint64_t bits = (cpu->random = cpu->random * 6364136223846793005U + 1442695040888963407U) >> 16;
    struct pair pair = {1000 + bits % 90000, 1000 + (bits >> 17) % 9000, cpu->thread,
                        (cpu->thread + 1 + (bits >> 32) % (THREADS_PER_CPU - 1)) % THREADS_PER_CPU};
    cpu->thread = pair.next;
    cpu->time += pair.waking_delay + pair.switch_delay;
    return pair;
}

static uint32_t tid_of(unsigned cpu, uint32_t thread)
{
    return 1000 + cpu * 100 + thread;
}

static void put(struct bytes *out, const void *data, size_t size)
{
    memcpy(out->data + out->size, data, size);
    out->size += size;
}

static void put_number(struct bytes *out, uint64_t number, size_t size)
{
    put(out, &number, size);
}

static void put_sized(struct bytes *out, const char *text)
{
    put_number(out, strlen(text), 8);
    put(out, text, strlen(text));
}

static void put_task(struct bytes *out, unsigned cpu, uint32_t thread)
{
    put(out, names[thread], sizeof names[thread]);
    put_number(out, tid_of(cpu, thread), 4);
    put_number(out, 120, 4);
}

static void write_page(FILE *file, unsigned cpu)
{
    static struct bytes page;
    page.size = 0;
    put_number(&page, cpus[cpu].time, 8);
    put_number(&page, (uint64_t)PAIRS_PER_PAGE * (40 + 68), 8);
    for (int i = 0; i < PAIRS_PER_PAGE; i++) {
        struct pair pair = next_pair(&cpus[cpu]);
        uint64_t current = (uint64_t)tid_of(cpu, pair.previous) << 32;
        put_number(&page, pair.waking_delay << 5 | 36 / 4, 4);
        put_number(&page, current | WAKING_ID, 8);
        put_task(&page, cpu, pair.next);
        put_number(&page, cpu, 4);
        put_number(&page, pair.switch_delay << 5 | 64 / 4, 4);
        put_number(&page, current | SWITCH_ID, 8);
        put_task(&page, cpu, pair.previous);
        put_number(&page, 1, 8);
        put_task(&page, cpu, pair.next);
    }
    fwrite(page.data, PAGE, 1, file);
}

static void write_trace_dat(FILE *file, uint64_t pairs_per_cpu)
{
    static struct bytes head;
    uint64_t pages = pairs_per_cpu / PAIRS_PER_PAGE;
    put(&head, "\027\010Dtracing6\0\0\010\0\020\0\0header_page", 30);
    put_sized(&head, page_format);
    put(&head, "header_event", 13);
    put_sized(&head, "");
    put(&head, "\0\0\0\0\1\0\0\0sched\0\2\0\0", 18);
    put_sized(&head, switch_format);
    put_sized(&head, waking_format);
    put_number(&head, 0, 8); /* no symbols or strings */
    put_sized(&head, "");
    put_number(&head, CPUS, 4);
    put(&head, "flyrecord", 10);
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        put_number(&head, (1 + cpu * pages) * PAGE, 8);
        put_number(&head, pages * PAGE, 8);
    }
    fwrite(head.data, PAGE, 1, file);
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        for (uint64_t page = 0; page < pages; page++)
            write_page(file, cpu);
}

static void put_varint(struct bytes *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        out->data[out->size++] = (uint8_t)(number | 0x80);
    out->data[out->size++] = (uint8_t)number;
}

/* Empties `contents`. */
static void put_field(struct bytes *out, unsigned number, struct bytes *contents)
{
    put_varint(out, number << 3 | 2);
    put_varint(out, contents->size);
    put(out, contents->data, contents->size);
    contents->size = 0;
}

static void write_compact_bundle(FILE *file, unsigned cpu)
{
    static struct bytes columns[12], compact, bundle, packet, trace;
    uint64_t last_waking = 0, last_switch = 0;
    for (int i = 0; i < PAIRS_PER_BUNDLE; i++) {
        struct pair pair = next_pair(&cpus[cpu]);
        uint64_t now = cpus[cpu].time, woken = now - pair.switch_delay, tid = tid_of(cpu, pair.next);
        uint64_t values[] = {0,         now - last_switch,   1,   tid, 120, 0,
                             pair.next, woken - last_waking, tid, cpu, 120, pair.next};
        for (unsigned column = 1; column < 12; column++)
            if (column != 5)
                put_varint(&columns[column], values[column]);
        last_switch = now;
        last_waking = woken;
    }
    for (unsigned thread = 0; thread < THREADS_PER_CPU; thread++) {
        put(&columns[5], names[thread], strlen(names[thread]));
        put_field(&compact, 5, &columns[5]);
    }
    for (unsigned column = 1; column < 12; column++)
        if (column != 5)
            put_field(&compact, column, &columns[column]);
    put_number(&bundle, 1 << 3 | cpu << 8, 2);
    put_field(&bundle, 4, &compact);
    put_field(&packet, 1, &bundle);
    put_field(&trace, 1, &packet);
    fwrite(trace.data, trace.size, 1, file);
    trace.size = 0;
}

int main(int count, char **arguments)
{
    FILE *file = count == 4 ? fopen(arguments[3], "we") : NULL;
    if (!file)
        return 1;
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        cpus[cpu] = (struct cpu){.time = 1000000000000, .random = cpu};
    for (unsigned thread = 0; thread < THREADS_PER_CPU; thread++)
        snprintf(names[thread], sizeof names[thread], thread % 2 ? "Binder:5_%u" : "pool thread %u", thread);
    uint64_t bundles = strtoull(arguments[2], NULL, 10) / 2 / CPUS / PAIRS_PER_BUNDLE + 1;
    if (strcmp(arguments[1], "dat") == 0)
        write_trace_dat(file, bundles * PAIRS_PER_BUNDLE);
    else
        for (uint64_t bundle = 0; bundle < bundles * CPUS; bundle++)
            write_compact_bundle(file, bundle % CPUS);
    return fclose(file) != 0;
}
