/* Names are copied into one table for all processes. So an id survives fork() and dlclose(), and takes no lock. */
#include "runtime.h"

/* These loops stand in for libc's, which a sanitizer in the program would watch without seeing our atomics. */
static uint32_t text_length(const char *text)
{
    uint32_t length = 0;
    while (length < NAME_TEXT_LIMIT - 1 && text[length])
        length++;
    return length;
}

static char *put_text(char *next, const char *text, uint32_t length)
{
    for (uint32_t i = 0; i < length; i++)
        *next++ = text[i];
    *next = '\0';
    return next + 1;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/* Where a text stands in the source is not part of its identity. */
static uint64_t hash_name(const struct zone_name *name, uint32_t length)
{
    uint64_t hash = mix(mix(mix(1, name->kind), name->value), name->kind == ZONE_NAME_FUNCTION ? name->line : 0);
    for (uint32_t i = 0; i < length; i++)
        hash = mix(hash, (uint8_t)name->text[i]);
    return hash;
}

/* 0 if there is no room. */
static uint32_t store_name(const struct zone_name *name, uint64_t hash, uint32_t length)
{
    uint32_t file_length = text_length(name->file);
    uint32_t size = (sizeof(struct shared_name) + length + file_length + 2 + 7) & ~7U;
    if (trace_memory->name_count >= MAX_NAMES || trace_memory->arena_used >= NAME_ARENA_BYTES)
        return 0;
    uint32_t offset = 8 + atomic_fetch_add(&trace_memory->arena_used, size);
    if (offset + size > NAME_ARENA_BYTES)
        return 0;
    trace_memory->name_count++;
    struct shared_name *shared = (struct shared_name *)(trace_memory->arena + offset);
    *shared = (struct shared_name){hash, name->value, name->kind, name->line};
    put_text(put_text(shared->texts, name->text, length), name->file, file_length);
    return offset;
}

hl_id intern_name(struct zone_name name)
{
    if (!hl_recording())
        return 0;
    name.text = name.text ? name.text : "";
    name.file = name.file ? name.file : "";
    if (name.kind == ZONE_NAME_FUNCTION)
        name.line >>= WORD_KIND_BITS;
    uint32_t length = text_length(name.text);
    uint64_t hash = hash_name(&name, length);
    uint32_t stored = 0;
    for (uint32_t slot = hash % NAME_SLOTS;; slot = (slot + 1) % NAME_SLOTS) {
        if (slot <= TOO_MANY_NAMES)
            continue;
        uint32_t offset = trace_memory->names[slot];
        if (!offset && !stored && !(stored = store_name(&name, hash, length)))
            return TOO_MANY_NAMES << WORD_KIND_BITS;
        /* With 64 bits and at most MAX_NAMES, equal hashes are equal names. */
        if ((!offset && atomic_compare_exchange_strong(&trace_memory->names[slot], &offset, stored)) ||
            ((const struct shared_name *)(trace_memory->arena + offset))->hash == hash)
            return slot << WORD_KIND_BITS;
    }
}
