/* The "key: value" lines around the costs of each part. */
#include "base/error.h"
#include "base/text.h"
#include "formats/callgrind/reader_state.h"
#include "formats/callgrind/writer.h"

#define BUILD_ID_COMMENT "# build-id: "

static char **words_of(const char *text)
{
    char **words = g_strsplit_set(text, " \t", -1);
    char **kept = words;
    for (char **word = words; *word; word++) {
        if (**word)
            *kept++ = *word;
        else
            g_free(*word);
    }
    *kept = NULL;
    return words;
}

/* NO_ID if it is filtered out. */
static uint32_t event_id(struct callgrind_reader *reader, const char *name)
{
    if (!filter_takes_event(&reader->options->filter, name))
        return NO_ID;
    return profile_event_id(reader->profile, &(struct profile_event){.name = name, .is_exact = true});
}

static bool add_term(const struct part *part, const GPtrArray *derived_names, char *term, uint64_t *factors)
{
    char *name;
    uint64_t factor = g_ascii_strtoull(g_strstrip(term), &name, 10);
    factor = name == term ? 1 : factor;
    name += strspn(name, " \t*");
    for (size_t column = 0; column < part->event_count; column++) {
        if (strcmp(part->event_names[column], name) == 0) {
            factors[column] += factor;
            return true;
        }
    }
    unsigned earlier;
    if (!g_ptr_array_find_with_equal_func((GPtrArray *)derived_names, name, g_str_equal, &earlier))
        return false;
    for (size_t column = 0; column < part->event_count; column++)
        factors[column] += factor * part->derived.items[earlier].factors[column];
    return true;
}

/* "Sum = Ir + 10 * D1mr : long name". As in KCachegrind, one that needs an event which was not recorded is left out. */
static void derive_events(struct callgrind_reader *reader)
{
    struct part *part = &reader->part;
    part->derived.count = 0;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < part->formulas->len && part->derived.count < MAX_EVENTS; i++) {
        const char *formula = part->formulas->pdata[i];
        g_autofree char *definition = g_strndup(formula, strcspn(formula, ":"));
        g_auto(GStrv) terms = g_strsplit_set(definition, "=+", -1);
        bool is_known = strchr(definition, '=') && *g_strstrip(terms[0]) &&
                        !g_strv_contains((const char *const *)part->event_names, terms[0]) &&
                        !g_ptr_array_find_with_equal_func(names, terms[0], g_str_equal, NULL);
        struct derived_event derived = {0};
        for (size_t term = 1; is_known && terms[term]; term++)
            is_known = add_term(part, names, terms[term], derived.factors);
        if (!is_known)
            continue;
        derived.event = event_id(reader, terms[0]);
        vec_push(&part->derived, derived);
        g_ptr_array_add(names, g_strdup(terms[0]));
    }
}

static uint32_t thread_id(struct callgrind_reader *reader)
{
    struct profile *profile = reader->profile;
    const struct part *part = &reader->part;
    g_autofree char *program = part->command ? g_strndup(part->command, strcspn(part->command, " \t")) : NULL;
    g_autofree char *base_name = g_path_get_basename(program && *program ? program : "[unknown]");
    const char *name = string_pool_intern(&profile->strings, base_name);
    pid_t tid = part->tid ? part->tid : part->pid;
    if (!filter_takes_thread(&reader->options->filter, part->pid, name, tid, name))
        return NO_ID;
    size_t process = profile->processes.count;
    size_t first = reader->run->job.first_own_process;
    while (process > first && (profile->processes.items[process - 1].pid != part->pid ||
                               profile->processes.items[process - 1].name != name))
        process--;
    if (process == first) {
        vec_push(&profile->processes, (struct profile_process){.pid = part->pid, .name = name});
        process = profile->processes.count;
    }
    return profile_thread_id(profile, (uint32_t)process - 1, tid, name);
}

void reader_open_part(struct callgrind_reader *reader)
{
    struct part *part = &reader->part;
    if (part->is_open)
        return;
    part->is_open = true;
    if (reader->producer == PRODUCER_CACHEGRIND && !part->command)
        reader->producer = PRODUCER_OTHER;
    reader->awaits_totals = reader->producer != PRODUCER_OTHER;
    part->event_count = g_strv_length(part->event_names);
    for (size_t column = 0; column < part->event_count; column++)
        part->events[column] = event_id(reader, part->event_names[column]);
    derive_events(reader);
    part->thread = thread_id(reader);
    memset(part->sums, 0, sizeof part->sums);
    struct run_facts facts = reader->run->facts; /* with what the descriptions said */
    facts.file = reader->input->name;
    facts.command = part->command;
    facts.recorder = reader->creator;
    if (!reader->run->facts.file)
        run_set_facts(reader->run, &facts);
}

void reader_close_part(struct callgrind_reader *reader)
{
    struct part *part = &reader->part;
    if (!part->is_open)
        return;
    if (reader->awaits_totals && part->promised > part->sums[0])
        reader_note_damage(reader, "it is cut short, with %s of %s",
                           text_percent((double)part->sums[0] / (double)part->promised).text, part->event_names[0]);
    else if (reader->awaits_totals)
        reader_note_damage(reader, "it is cut short, before its totals");
    for (size_t i = 0; i < part->event_count + part->derived.count; i++) {
        uint32_t event = i < part->event_count ? part->events[i] : part->derived.items[i - part->event_count].event;
        if (event != NO_ID)
            reader->profile->events.items[event].has_stacks |= part->has_calls;
    }
    VEC_EACH(event, &reader->profile->events)
        event->has_stacks &= !(event->is_exact && reader->profile->arcs.lacks_costs);
    part->promised = 0;
    part->is_open = part->has_calls = false;
}

static void check_totals(struct callgrind_reader *reader, const char *value)
{
    const struct part *part = &reader->part;
    reader_open_part(reader);
    reader->awaits_totals = false;
    g_auto(GStrv) totals = words_of(value);
    for (size_t column = 0; column < part->event_count && totals[column]; column++) {
        uint64_t total = g_ascii_strtoull(totals[column], NULL, g_str_has_prefix(totals[column], "0x") ? 16 : 10);
        if (total != part->sums[column]) {
            reader_note_damage(reader, "the costs add up to %s %s, but the total is %s",
                               text_with_commas(part->sums[column]).text, part->event_names[column],
                               text_with_commas(total).text);
            return;
        }
    }
}

static bool take_positions(struct part *part, const char *value, GError **error)
{
    g_auto(GStrv) words = words_of(value);
    part->position_count = g_strv_length(words);
    part->address_position = part->line_position = ABSENT_POSITION;
    for (size_t i = 0; words[i]; i++) {
        if (strcmp(words[i], "line") == 0)
            part->line_position = i;
        else if (strcmp(words[i], "instr") == 0 || strcmp(words[i], "addr") == 0)
            part->address_position = i;
        else if (strcmp(words[i], "bb") != 0)
            return fail(error, "'%s' is not a kind of position (instr, bb or line)", words[i]);
    }
    return (words[0] && part->position_count <= MAX_POSITIONS) || fail(error, "there must be one to three positions");
}

static bool take_events(struct callgrind_reader *reader, const char *value, GError **error)
{
    g_strfreev(reader->part.event_names);
    char **names = reader->part.event_names = words_of(value);
    if (!names[0] || g_strv_length(names) > MAX_EVENTS)
        return fail(error, "there must be 1 to %d events", MAX_EVENTS);
    for (char **name = names; *name; name++)
        if (g_strv_contains((const char *const *)name + 1, *name))
            return fail(error, "the event %s is there twice", *name);
    return reader->has_events = true;
}

static void take_creator(struct callgrind_reader *reader, const char *value)
{
    g_free(reader->creator);
    reader->creator = g_strdup(value);
    reader->producer = g_str_has_prefix(value, "callgrind-") ? PRODUCER_CALLGRIND
                       : g_str_has_prefix(value, "hotlens")  ? PRODUCER_HOTLENS
                                                             : PRODUCER_OTHER;
    reader->profile->arcs.knows_recursion |= reader->producer == PRODUCER_HOTLENS;
}

static void take_build_id(struct callgrind_reader *reader, const char *text)
{
    struct build_id id = build_id_take_hex(&text);
    if (*text == ' ')
        module_set_add_build_id(reader->modules, text + 1, &id);
}

static pid_t id_from(const char *value)
{
    return (pid_t)MIN(g_ascii_strtoull(value, NULL, 10), INT32_MAX);
}

static bool take_part_detail(struct callgrind_reader *reader, const char *key, const char *value, GError **error)
{
    static const char *const keys[] = {"version", "creator", "cmd",    "pid",       "thread",
                                       "part",    "event",   "events", "positions", NULL};
    struct part *part = &reader->part;
    if (!g_strv_contains(keys, key))
        return true;
    reader_close_part(reader);
    if (reader->producer == PRODUCER_CACHEGRIND && strcmp(key, "cmd") != 0 && strcmp(key, "events") != 0)
        reader->producer = PRODUCER_OTHER;
    if (strcmp(key, "events") == 0)
        return take_events(reader, value, error);
    if (strcmp(key, "positions") == 0)
        return take_positions(part, value, error);
    if (strcmp(key, "creator") == 0) {
        take_creator(reader, value);
    } else if (strcmp(key, "cmd") == 0) {
        g_free(part->command);
        part->command = g_strdup(value);
    } else if (strcmp(key, "pid") == 0) {
        part->pid = id_from(value);
        part->tid = 0;
    } else if (strcmp(key, "thread") == 0) {
        part->tid = id_from(value);
    } else if (strcmp(key, "event") == 0 && part->formulas->len < MAX_EVENTS * 4) {
        g_ptr_array_add(part->formulas, g_strdup(value));
    }
    return true;
}

static void take_description(struct run *run, const char *text)
{
    static const char *const labels[] = {"I1 cache: ", "D1 cache: ", "LL cache: ", "CPU level: "};
    const char **facts[] = {&run->facts.caches[0], &run->facts.caches[1], &run->facts.caches[2], &run->facts.cpu_level};
    for (size_t i = 0; i < G_N_ELEMENTS(labels); i++)
        if (g_str_has_prefix(text, labels[i]))
            *facts[i] = string_pool_intern(&run->profile.strings, text + strlen(labels[i]));
}

bool reader_take_header(struct callgrind_reader *reader, struct line line, GError **error)
{
    g_autofree char *key = g_strchomp(g_strndup(line.next, (size_t)(line.end - line.next)));
    if (g_str_has_prefix(key, BUILD_ID_COMMENT))
        take_build_id(reader, key + strlen(BUILD_ID_COMMENT));
    else if (strcmp(key, "# callgrind format") == 0 && reader->producer == PRODUCER_CACHEGRIND)
        reader->producer = PRODUCER_OTHER;
    else if (strcmp(key, CALLGRIND_UNFINISHED) == 0)
        run_add_caveat(
            reader->run,
            (struct caveat){"unfinished_count", "The count had not ended",
                            "hotlens is still running, or was killed; a process that had not ended is counted "
                            "only up to some seconds earlier, or not at all",
                            "wait for it, or count again; SIGINT and SIGTERM end a count without loss"});
    char *value = strchr(key, ':');
    if (key[0] == '#' || !value)
        return true;
    *value++ = '\0';
    g_strchug(value);

    if (strcmp(key, "desc") == 0)
        take_description(reader->run, value);
    reader->has_uncounted_calls |= strcmp(value, CALLGRIND_UNCOUNTED_CALLS) == 0;
    reader->profile->arcs.knows_recursion &= strcmp(value, CALLGRIND_OVERLAPPING_CYCLES) != 0;
    if (strcmp(key, "desc") == 0 && g_str_has_prefix(value, CALLGRIND_NO_INCLUSIVE)) {
        reader->profile->arcs.lacks_costs = true;
        run_add_caveat(
            reader->run,
            (struct caveat){"no_inclusive_costs", "Inclusive costs were not counted",
                            value + strlen(CALLGRIND_NO_INCLUSIVE),
                            "own costs and numbers of calls are exact; hotlens -- CMD samples whole stacks"});
    }
    bool is_summary = strcmp(key, "summary") == 0;
    if (strcmp(key, "version") == 0 && id_from(value) > 1)
        return fail(error, "version %d of the Callgrind format is not known", id_from(value));
    if (reader->has_events &&
        (strcmp(key, "totals") == 0 || (is_summary && reader->producer == PRODUCER_CACHEGRIND && reader->part.is_open)))
        check_totals(reader, value);
    else if (is_summary)
        reader->part.promised = g_ascii_strtoull(value, NULL, 10);
    return take_part_detail(reader, key, value, error);
}
