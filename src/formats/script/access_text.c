#include "formats/script/access_text.h"

#include "base/text.h"
#include "formats/perf/data_source.h"
#include "formats/script/fields.h"
#include "formats/script/put.h"
#include "formats/spe/meaning.h"

static void put_value(byte_buffer *out, const char *label, uint64_t number, unsigned base)
{
    put_text(out, label);
    put_number(out, number, base, 0, ' ');
}

/* So that spaces only ever part one field from the next. */
static void put_word(byte_buffer *out, const char *label, const char *text)
{
    put_text(out, label);
    for (; *text; text++)
        vec_push(out, (uint8_t)(g_ascii_isgraph(*text) ? *text : '_'));
}

static const char *trait_name(unsigned bit)
{
    static const char *const names[ACCESS_TRAIT_COUNT] = {
        [ACCESS_L1_MISS] = "L1-MISS", [ACCESS_LLC_MISS] = "LLC-MISS", [ACCESS_TLB_MISS] = "TLB-MISS",
        [ACCESS_SNOOPED] = "SNOOPED", [ACCESS_MODIFIED] = "HITM",     [ACCESS_REMOTE] = "REMOTE",
        [ACCESS_ATOMIC] = "LOCKED"};
    return names[bit];
}

static void put_events(byte_buffer *out, const struct access *access)
{
    if (access->is_from_spe)
        put_value(out, " events=0x", access->raw, 16);
    char separator = ' ';
    for (uint64_t bits = access->is_from_spe ? access->raw : access->kind.traits; bits; bits &= bits - 1) {
        const char *name = (access->is_from_spe ? spe_event_name : trait_name)((unsigned)__builtin_ctzll(bits));
        if (name) {
            vec_push(out, (uint8_t)separator);
            put_text(out, name);
            separator = ',';
        }
    }
}

static void put_record(byte_buffer *out, const struct access *access, const struct memory_profile *memory)
{
    const struct access_kind kind = access->kind;
    put_text(out, operation_names[kind.operation]);
    if (access->address)
        put_value(out, kind.operation == OPERATION_BRANCH ? " target=0x" : " addr=0x", access->address, 16);
    if (access->physical_address)
        put_value(out, " phys_addr=0x", access->physical_address, 16);
    if (access_has_data_address(access))
        put_word(out, " data=", memory->objects.items[access->object].name);
    if (kind.level != LEVEL_UNKNOWN)
        put_word(out, " level=", level_names[kind.level]);
    if (kind.traits & TRAIT(TIMED))
        put_value(out, " latency=", access->latency, 10);
    if (kind.traits & TRAIT(STAGES_TIMED))
        put_value(out, " issue=", access->issue_latency, 10);
    if (access->translation_latency)
        put_value(out, " translation=", access->translation_latency, 10);
    if (access->instruction_latency)
        put_value(out, " instruction=", access->instruction_latency, 10);
    if (access->data_source != NO_DATA_SOURCE)
        put_value(out, " source=", access->data_source, 10);
    put_events(out, access);
}

/* In the shape of perf's, with hotlens's names for the levels. */
static void put_data_source(byte_buffer *out, const struct access *access)
{
    static const char *const operations[OPERATION_COUNT] = {"N/A", "LOAD", "STORE", "N/A", "N/A"};
    const struct access_kind kind = access->kind;
    put_number(out, access_data_source(access), 16, 16, ' ');
    put_text(out, " |OP ");
    put_text(out, operations[kind.operation]);
    put_text(out, "|LVL ");
    put_text(out, kind.level == LEVEL_UNKNOWN ? "N/A" : level_names[kind.level]);
    put_text(out, kind.level == LEVEL_UNKNOWN || level_is_miss(kind.level) ? "" : " hit");
    put_text(out, kind.traits & TRAIT(MODIFIED)      ? "|SNP HitM"
                  : kind.traits & TRAIT(SNOOPED)     ? "|SNP Hit"
                  : kind.traits & TRAIT(SNOOP_KNOWN) ? "|SNP None"
                                                     : "|SNP N/A");
    put_text(out, kind.traits & TRAIT(TLB_MISS)    ? "|TLB miss"
                  : kind.traits & TRAIT(TLB_KNOWN) ? "|TLB hit"
                                                   : "|TLB N/A");
    put_text(out, kind.traits & TRAIT(ATOMIC) ? "|LCK Yes" : "|LCK No");
}

void put_access(byte_buffer *out, const struct access *access, const struct memory_profile *memory, unsigned fields)
{
    if (fields & FIELD_ACCESS)
        put_record(out, access, memory);
    if (fields & FIELD_ADDR)
        put_number(out, access->address, 16, 16 + (fields & FIELD_ACCESS ? 1 : 0), ' ');
    if (fields & FIELD_DATA_SRC)
        put_data_source(out, access);
    if (fields & FIELD_WEIGHT)
        put_number(out, access->latency, 10, 16, ' ');
    if (fields & FIELD_INS_LAT)
        put_number(out, access->instruction_latency, 10, 16, ' ');
}
