#include "formats/pprof/tables.h"

#include "base/error.h"
#include "formats/pprof/format.h"

static void *note_fault(struct pprof_tables *tables, const char *fault)
{
    tables->fault = tables->fault ? tables->fault : fault;
    return NULL;
}

static void index_entry(struct pprof_tables *tables, const struct proto_field *field, size_t position)
{
    uint64_t id = proto_find(field->bytes, PPROF_ID).value;
    if (id != position + 1 || tables->sparse_ids.count)
        id_map_intern(&tables->sparse_ids, id, field->number, position);
}

static size_t position_of(const struct pprof_tables *tables, uint32_t field, uint64_t id)
{
    uint32_t position = id_map_get(&tables->sparse_ids, id, field);
    return position != NO_ID ? position : id - 1;
}

static void take_field(struct pprof_tables *tables, struct proto_field *field)
{
    switch (field->number) {
    case PPROF_SAMPLE_TYPE:
        vec_push(&tables->types, field->bytes);
        break;
    case PPROF_MAPPING:
        index_entry(tables, field, tables->mappings.count);
        vec_push(&tables->mappings, (struct pprof_mapping){.message = field->bytes});
        break;
    case PPROF_LOCATION:
        index_entry(tables, field, tables->locations.count);
        vec_push(&tables->locations, (struct pprof_location){.message = field->bytes});
        break;
    case PPROF_FUNCTION:
        index_entry(tables, field, tables->functions.count);
        vec_push(&tables->functions, field->bytes);
        break;
    case PPROF_STRING:
        vec_push(&tables->strings, field->bytes.remaining
                                       ? g_string_chunk_insert_len(tables->storage, (const char *)field->bytes.next,
                                                                   (gssize)field->bytes.remaining)
                                       : "");
        break;
    case PPROF_COMMENT:
        for (uint64_t index; proto_take_number(field, &index);)
            vec_push(&tables->comments, index);
        break;
    case PPROF_DURATION_NS:
        tables->duration_ns = field->value <= INT64_MAX ? field->value : 0;
        break;
    case PPROF_DEFAULT_TYPE:
        tables->default_type = field->value;
        break;
    default:
        break;
    }
}

bool pprof_tables_read(struct pprof_tables *tables, struct cursor file, GError **error)
{
    tables->storage = g_string_chunk_new(1 << 16);
    size_t size = file.remaining;
    size_t offset = 0;
    for (struct proto_field field; proto_next(&file, &field); offset = size - file.remaining)
        take_field(tables, &field);
    if (file.overrun || !tables->strings.count)
        return fail(error, "offset %zu: the pprof file is cut short or damaged, and its names come last", offset);
    return true;
}

void pprof_tables_clear(struct pprof_tables *tables)
{
    given_stacks_close(&tables->given);
    g_string_chunk_free(tables->storage);
    vec_clear(&tables->strings);
    vec_clear(&tables->types);
    vec_clear(&tables->functions);
    vec_clear(&tables->mappings);
    vec_clear(&tables->locations);
    vec_clear(&tables->comments);
    id_map_clear(&tables->sparse_ids);
    id_map_clear(&tables->frames_of);
    vec_clear(&tables->known_frames);
    vec_clear(&tables->frames);
}

const char *pprof_string(struct pprof_tables *tables, uint64_t index)
{
    if (index < tables->strings.count)
        return tables->strings.items[index];
    note_fault(tables, "a string");
    return "";
}

static const char *string_in(struct pprof_tables *tables, struct cursor message, uint32_t number)
{
    return pprof_string(tables, proto_find(message, number).value);
}

const char *pprof_program_name(struct pprof_tables *tables)
{
    const char *path =
        tables->mappings.count ? string_in(tables, tables->mappings.items->message, PPROF_MAPPING_PATH) : "";
    const char *slash = strrchr(path, '/');
    return !*path ? NULL : slash ? slash + 1 : path;
}

static struct cursor function_of_line(struct pprof_tables *tables, struct cursor line)
{
    uint64_t id = proto_find(line, PPROF_LINE_FUNCTION).value;
    size_t position = position_of(tables, PPROF_FUNCTION, id);
    if (position < tables->functions.count)
        return tables->functions.items[position];
    if (id)
        note_fault(tables, "a function");
    return (struct cursor){0};
}

struct pprof_location *pprof_location(struct pprof_tables *tables, uint64_t id)
{
    size_t position = position_of(tables, PPROF_LOCATION, id);
    if (position >= tables->locations.count)
        return note_fault(tables, "a location");
    struct pprof_location *location = &tables->locations.items[position];
    if (!location->as_leaf && !location->as_caller && !location->root) {
        struct cursor function = function_of_line(tables, proto_find(location->message, PPROF_LOCATION_LINE).bytes);
        location->root = given_root_of_marker(string_in(tables, function, PPROF_FUNCTION_NAME)) + 1;
    }
    return location;
}

static struct location place_of(struct pprof_tables *tables, struct cursor message)
{
    uint64_t address = proto_find(message, PPROF_LOCATION_ADDRESS).value;
    size_t position = position_of(tables, PPROF_MAPPING, proto_find(message, PPROF_LOCATION_MAPPING).value);
    if (position >= tables->mappings.count)
        return (struct location){.address = address,
                                 .module = given_module_id(&tables->given, NULL, (struct build_id){0})};
    struct pprof_mapping *mapping = &tables->mappings.items[position];
    if (!mapping->module) {
        const char *hex = string_in(tables, mapping->message, PPROF_MAPPING_BUILD_ID);
        struct build_id build_id = build_id_take_hex(&hex);
        uint32_t module = given_module_id(&tables->given, string_in(tables, mapping->message, PPROF_MAPPING_PATH),
                                          *hex ? (struct build_id){0} : build_id);
        mapping->module = module + 1;
        if (module_is_file(profile_module(tables->given.profile, module)))
            mapping->to_offset = proto_find(mapping->message, PPROF_MAPPING_OFFSET).value -
                                 proto_find(mapping->message, PPROF_MAPPING_START).value;
    }
    return (struct location){.address = address ? address + mapping->to_offset : 0, .module = mapping->module - 1};
}

static struct frame make_frame(struct pprof_tables *tables, struct cursor message, uint32_t module, bool is_inlined)
{
    struct profile *profile = tables->given.profile;
    const char *name = string_in(tables, message, PPROF_FUNCTION_NAME);
    const char *linkage_name = string_in(tables, message, PPROF_FUNCTION_LINKAGE_NAME);
    const char *file = string_in(tables, message, PPROF_FUNCTION_FILE);
    uint64_t own_file = proto_find(message, PPROF_FUNCTION_OWN_FILE).value;
    /* Names that we demangle ourselves are spelt as in our own recordings, so that diff can match them. */
    bool is_mangled = g_str_has_prefix(linkage_name, "_Z") || g_str_has_prefix(linkage_name, "_R");
    uint32_t function = given_function_id(profile, module, is_mangled || !*name ? linkage_name : name,
                                          own_file ? pprof_string(tables, own_file - 1) : file, is_inlined);
    return (struct frame){function, 0, *file ? string_pool_id(&profile->strings, file) : NO_ID};
}

static struct frame frame_of_line(struct pprof_tables *tables, struct cursor line, uint32_t module, bool is_inlined)
{
    uint32_t known = id_map_intern(&tables->frames_of, proto_find(line, PPROF_LINE_FUNCTION).value,
                                   module << 1 | is_inlined, tables->known_frames.count);
    if (known == tables->known_frames.count) {
        struct frame made = make_frame(tables, function_of_line(tables, line), module, is_inlined);
        vec_push(&tables->known_frames, made);
    }
    struct frame frame = tables->known_frames.items[known];
    uint64_t number = proto_find(line, PPROF_LINE_NUMBER).value;
    frame.line = number <= INT32_MAX ? (uint32_t)number : 0;
    return frame;
}

uint32_t pprof_place_location(struct pprof_tables *tables, struct pprof_location *location, bool is_caller)
{
    uint32_t *known = is_caller ? &location->as_caller : &location->as_leaf;
    if (*known)
        return *known - 1;
    struct profile *profile = tables->given.profile;
    struct location place = place_of(tables, location->message);
    place.is_caller = is_caller;
    tables->frames.count = 0;
    struct cursor message = location->message;
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        bool is_inlined = proto_find(message, PPROF_LOCATION_LINE).number;
        struct frame frame = frame_of_line(tables, field.bytes, place.module, is_inlined);
        vec_push(&tables->frames, frame);
    }
    /* A bare address is named as one of our own recordings is, if its binary can be found. */
    uint32_t id = tables->frames.count
                      ? given_location_id(profile, place, tables->frames.items, tables->frames.count)
                      : profile_location_id(profile, profile_module(profile, place.module), place.address, is_caller);
    *known = id + 1;
    return id;
}
