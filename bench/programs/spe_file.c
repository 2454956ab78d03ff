/* Writes a perf.data file with an Arm SPE trace, as perf would on a Neoverse N1: spe_file OUTPUT RECORDS BINARY.
 * Sixteen threads run BINARY's code. Most accesses hit a stack; the rest stream through, or jump about in, 64 GB. */
#include <elf.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CPUS = 16,
    PID = 1000,
    PMU_TYPE = 8,
    RECORD_BYTES = 64,
    PIECE_RECORDS = 8192,
    INSTRUCTIONS = 20000,
    DATA_START = 408,
    FEATURES = 1 << 6 | 1 << 7 | 1 << 18, /* architecture, number of CPUs, index of the trace */
    MAX_PIECES = 1 << 20,
};

static const uint64_t CODE = 0xaaaa00000000, HEAP = 0xfff000000000, STACKS = 0xffff00000000, HEAP_BYTES = 1UL << 36;
static FILE *out;

#define PUT(...) fwrite((uint64_t[]){__VA_ARGS__}, 1, sizeof((uint64_t[]){__VA_ARGS__}), out)
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define HEADER(type, misc, size) ((uint64_t)(size) << 48 | (uint64_t)(misc) << 32 | (type))

static uint64_t next_random(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state >> 24;
}

static void put_trailer(int cpu, uint64_t time_ns)
{
    PUT(PAIR(PID, PID + cpu), time_ns, (uint64_t)cpu, 2);
}

static void put_mapping(uint64_t start, uint64_t size, uint64_t offset, const char *path)
{
    char name[512] = "";
    snprintf(name, sizeof name, "%s", path);
    int is_code = path[0] == '/';
    PUT(HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA),
               104 + sizeof name),
        PAIR(PID, PID), start, size, offset, 0, 0, 0, PAIR(is_code ? 5 : 3, 2));
    fwrite(name, 1, sizeof name, out);
    put_trailer(0, 2);
}

static void put_start(const char *binary, const Elf64_Phdr *code)
{
    PUT(HEADER(79, 0, 32), 0, 10, 1000);
    PUT(HEADER(70, 0, 48 + CPUS * 48), 4, 2, 4, PMU_TYPE, CPUS);
    for (uint64_t cpu = 0; cpu < CPUS; cpu++)
        PUT(0x1010101010101010, cpu, 3, 0x413fd0c1, PMU_TYPE, 1024);
    PUT(HEADER(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, 56), PAIR(PID, PID), 0x6b726f77 /* "work" */);
    put_trailer(0, 1);
    put_mapping(CODE, code->p_filesz, code->p_offset, binary);
    put_mapping(HEAP, HEAP_BYTES, 0, "[heap]");
    put_mapping(STACKS, CPUS << 20, 0, "[stack]");
    for (int cpu = 1; cpu < CPUS; cpu++) {
        PUT(HEADER(PERF_RECORD_FORK, 0, 64), PAIR(PID, PID), PAIR(PID + cpu, PID), 3);
        put_trailer(0, 3);
    }
}

static uint8_t *packet(uint8_t *at, uint8_t header, uint64_t payload)
{
    size_t size = (size_t)1 << (header >> 4 & 3);
    *at = header;
    return (uint8_t *)memcpy(at + 1, &payload, size) + size;
}

static void make_record(uint8_t *record, uint64_t cpu, uint64_t number, const Elf64_Phdr *code)
{
    static const struct {
        uint64_t events, source, latency;
    } levels[] = {{0x16, 0, 4}, {0x1e, 8, 14}, {0x11e, 11, 60}, {0x33e, 14, 280}};
    uint64_t instruction = next_random() % (INSTRUCTIONS >> next_random() % 12);
    unsigned habit = instruction % 10;
    unsigned level = habit < 7 ? next_random() % 50 == 0 : next_random() % (habit - 5);
    uint64_t address = habit < 7   ? STACKS + (cpu << 20) + next_random() % 512 * 8
                       : habit < 9 ? HEAP + cpu * (HEAP_BYTES / CPUS) + number * 200 % (HEAP_BYTES / CPUS)
                                   : HEAP + next_random() % (HEAP_BYTES / 8) * 8;
    uint8_t *at =
        packet(memset(record, 0, RECORD_BYTES), 0xb0, 1UL << 63 | (CODE + instruction * 388 % code->p_filesz));
    at = packet(at + 5, 0x64, PID + cpu);
    at = packet(packet(at, 0x49, instruction % 4 == 3), 0x52, levels[level].events);
    at = packet(packet(at, 0x99, 2), 0x98, levels[level].latency + next_random() % (2 * levels[level].latency));
    at = packet(packet(at, 0xb2, address), 0x9a, 1);
    packet(at + 9, 0x43, levels[level].source);
    packet(record + RECORD_BYTES - 9, 0x71, 100 * number + next_random() % 100);
}

static void put_header(uint64_t data_bytes)
{
    const uint64_t layout = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                            PERF_SAMPLE_CPU | PERF_SAMPLE_DATA_SRC;
    const struct perf_event_attr attrs[] = {
        {PMU_TYPE, 128, 6UL << 32 | 1, .sample_period = 1024, .sample_type = layout, .sample_id_all = 1},
        {PERF_TYPE_SOFTWARE, 128, PERF_COUNT_SW_DUMMY, .sample_period = 1, .sample_type = layout, .sample_id_all = 1}};
    rewind(out);
    PUT(0x32454c4946524550 /* "PERFILE2" */, 104, 144, 120, 288, DATA_START, data_bytes, 0, 0, FEATURES, 0, 0, 0, 1, 2);
    for (size_t i = 0; i < 2; i++) {
        fwrite(&attrs[i], 1, 128, out);
        PUT(104 + 8 * i, 8);
    }
}

/* Without the index, perf silently decodes only a part of the trace. */
static void put_features(const uint64_t *piece_offsets, uint64_t pieces)
{
    uint64_t start = (uint64_t)ftell(out) + 48;
    PUT(start, 16, start + 16, 8, start + 24, 8 + 16 * pieces);
    fwrite("\14\0\0\0aarch64\0\0\0\0", 1, 16, out);
    PUT(PAIR(CPUS, CPUS), pieces);
    for (size_t i = 0; i < pieces; i++)
        PUT(piece_offsets[i], 48);
}

static Elf64_Phdr find_code(const char *binary)
{
    FILE *file = fopen(binary, "rb");
    Elf64_Ehdr header;
    Elf64_Phdr segment = {0};
    if (!file || !fread(&header, sizeof header, 1, file))
        exit(1);
    while (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
        if (!fread(&segment, sizeof segment, 1, file))
            exit(1);
    fclose(file);
    return segment;
}

int main(int argc, char **argv)
{
    static uint8_t piece[PIECE_RECORDS][RECORD_BYTES];
    static uint64_t piece_offsets[MAX_PIECES];
    uint64_t pieces = 0;
    if (argc != 4 || !(out = fopen(argv[1], "wb")))
        return 1;
    Elf64_Phdr code = find_code(argv[3]);
    put_header(0);
    put_start(argv[3], &code);
    for (uint64_t first = 0; first * CPUS < strtoull(argv[2], NULL, 10) && pieces < MAX_PIECES;
         first += PIECE_RECORDS) {
        for (int cpu = 0; cpu < CPUS; cpu++) {
            for (size_t i = 0; i < PIECE_RECORDS; i++)
                make_record(piece[i], (uint64_t)cpu, first + i, &code);
            PUT(HEADER(PERF_RECORD_AUX, 0, 64), first * RECORD_BYTES, sizeof piece, 0);
            put_trailer(cpu, 1000 * (first + PIECE_RECORDS + 1));
            piece_offsets[pieces++] = (uint64_t)ftell(out);
            PUT(HEADER(71, 0, 48), sizeof piece, first * RECORD_BYTES, first, PAIR(cpu, PID), (uint64_t)cpu);
            fwrite(piece, 1, sizeof piece, out);
        }
        PUT(HEADER(68, 0, 8));
    }
    uint64_t data_bytes = (uint64_t)ftell(out) - DATA_START;
    put_features(piece_offsets, pieces);
    put_header(data_bytes);
    return ferror(out) | fclose(out);
}
