#include "formats/stat/line.h"

#include "base/clock.h"

#include <math.h>

enum {
    MAX_FIELDS = 48,
    TIME_DECIMALS = 9,
};

/* The length of a separator that only ever groups: an apostrophe, or a space of some kind. */
static size_t group_mark_length(const char *text)
{
    static const char *const marks[] = {"'", " ", "\u00a0", "\u202f", "\u2009", "\u2019", "\xa0"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (*text == *marks[i] && g_str_has_prefix(text, marks[i]))
            return strlen(marks[i]);
    return 0;
}

static size_t digit_count(const char *text)
{
    size_t count = 0;
    while (g_ascii_isdigit(text[count]))
        count++;
    return count;
}

static const char *append_digits(const char *text, double *number, double *scale)
{
    for (; g_ascii_isdigit(*text); text++) {
        *number = *number * 10 + (*text - '0');
        *scale *= 10;
    }
    return text;
}

/* What follows the last digit: nothing, or a spreadsheet's exponent, as in 4.89E+09. */
static bool apply_ending(const char *text, double *number)
{
    char *end = NULL;
    if (g_ascii_tolower(*text) == 'e')
        *number *= pow(10, (double)strtol(text + 1, &end, 10));
    return isfinite(*number) && (!*text || (end && end > text + 1 && !*end));
}

bool parse_local_number(const char *text, bool is_ungrouped, double *number)
{
    *number = 0;
    char first_mark = 0;
    for (size_t count; (count = digit_count(text));) {
        text = append_digits(text, number, &(double){0});
        bool may_be_decimal = *text == '.' || *text == ',';
        size_t length = may_be_decimal ? 1 : *text ? group_mark_length(text) : 0;
        if (!length)
            return apply_ending(text, number);
        size_t following = digit_count(text + length);
        char after = text[length + following];
        bool is_last = !after || g_ascii_tolower(after) == 'e';
        bool is_other_mark = first_mark ? first_mark != *text : is_ungrouped || *number == 0 || count > 3;
        if (may_be_decimal && is_last && following && (following != 3 || is_other_mark || after)) {
            double fraction = 0;
            double scale = 1;
            text = append_digits(text + 1, &fraction, &scale);
            *number += fraction / scale;
            return apply_ending(text, number);
        }
        if (is_last && following != 3)
            return false;
        first_mark = (char)(first_mark ? first_mark : *text);
        text += length;
    }
    return false;
}

static bool parse_value(const char *text, struct count *count)
{
    count->state = *text != '<'                                       ? COUNT_MEASURED
                   : g_ascii_strcasecmp(text, "<not supported>") == 0 ? COUNT_NOT_SUPPORTED
                                                                      : COUNT_NOT_COUNTED;
    return *text == '<' ? g_ascii_strncasecmp(text, "<not ", 5) == 0 : parse_local_number(text, false, &count->value);
}

static bool parse_percent(char *text, double *share)
{
    char *sign = strchr(text, '%');
    if (sign)
        *sign = '\0';
    bool is_number = parse_local_number(sign ? g_strstrip(text) : text, true, share);
    *share /= 100;
    return is_number;
}

static bool take_running_share(char *text, struct count *count)
{
    double share = 0;
    bool is_share = parse_percent(text, &share) && share <= 1;
    count->missed = is_share ? 1 - share : 0;
    return is_share;
}

static bool take_time(const char *text, struct stat_line *line)
{
    double seconds;
    line->has_time = parse_local_number(text, true, &seconds) && seconds < 1e10;
    line->time_ns = line->has_time ? (uint64_t)llround(seconds * (double)NS_PER_SECOND) : 0;
    return line->has_time;
}

/* S0, S0-D1-C2, S0-D0-L3-ID1 or N1, which the number of its CPUs follows. */
static bool is_aggregate(const char *text)
{
    return (*text == 'S' || *text == 'N') && g_ascii_isdigit(text[1]) &&
           strspn(text, G_CSET_DIGITS G_CSET_A_2_Z "-") == strlen(text);
}

static bool is_cpu(const char *text)
{
    return g_str_has_prefix(text, "CPU") && g_ascii_isdigit(text[3]) && !text[3 + digit_count(text + 3)];
}

static bool is_thread(const char *text)
{
    const char *dash = strrchr(text, '-');
    return dash && dash > text && digit_count(dash + 1) && !dash[1 + digit_count(dash + 1)];
}

static bool is_name(const char *text)
{
    return g_ascii_isalpha(*text) || *text == '_' || (g_ascii_isdigit(*text) && strchr(text, ':'));
}

/* Words end at white space, except inside "<not counted>" and between the groups of "1 234 567". */
static size_t split_words(char *text, char **words)
{
    size_t count = 0;
    while (count < MAX_FIELDS && *(text += strspn(text, " \t"))) {
        words[count++] = text;
        bool is_mark = g_ascii_strncasecmp(text, "<not ", 5) == 0;
        bool is_grouped = digit_count(text) && digit_count(text) <= 3 && text[digit_count(text)] == ' ';
        text += is_mark ? strcspn(text, ">") : 0;
        text += strcspn(text, " \t");
        while (is_grouped && *text == ' ' && digit_count(text + 1) == 3 && strchr(" \t.,", text[4]))
            text += 1 + strcspn(text + 1, " \t");
        if (*text)
            *text++ = '\0';
    }
    return count;
}

/* "( +-  0.12% )" and "(50.03%)", in that order, end the line. The oldest perf writes "[50.03%]". */
static void cut_brackets(char *text, struct count *count)
{
    char *square = strstr(text, "%]") ? strrchr(text, '[') : NULL;
    if (square)
        *square = '(';
    for (char *open; (open = strrchr(text, '(')) && strstr(open, "%"); *open = '\0') {
        char *spread = strstr(open, "+-");
        if (spread)
            parse_percent(spread + 2, &count->spread);
        else
            take_running_share(open + 1, count);
    }
}

static bool is_unit(const char *word, const char *next)
{
    static const char *const units[] = {"msec", "ns",     "us", "ms",     "sec",   "MiB", "GiB", "KiB",
                                        "MB",   "GB",     "KB", "Bytes",  "bytes", "B",   "J",   "mJ",
                                        "C",    "Joules", "M",  "mWatts", "Watts", NULL};
    return is_name(next) && g_strv_contains(units, word);
}

/* Returns the number of words that it took. */
static size_t take_human_scope(char **words, size_t count, struct stat_line *line)
{
    size_t taken = is_cpu(words[0]) ? 1 : is_aggregate(words[0]) ? 2 : 0;
    line->is_of_cpus = taken;
    struct count scratch;
    if (!taken && !parse_value(words[0], &scratch)) { /* a thread's name may hold spaces */
        while (taken + 2 < count && !(is_thread(words[taken]) && parse_value(words[taken + 1], &scratch)))
            taken++;
        if (taken + 2 >= count)
            return 0;
        for (size_t i = 0; i < taken; i++)
            words[i][strlen(words[i])] = ' ';
        taken++;
    }
    line->count.scope = taken ? words[0] : NULL;
    return taken;
}

bool stat_parse_human(char *text, struct stat_line *line)
{
    *line = (struct stat_line){0};
    cut_brackets(text, &line->count);
    char *comment = strchr(text, '#');
    while (comment && comment > text && !g_ascii_isspace(comment[-1]))
        comment = strchr(comment + 1, '#');
    if (comment)
        *comment = '\0';
    char *words[MAX_FIELDS];
    size_t count = split_words(text, words);
    if (count < 2)
        return false;
    size_t whole = digit_count(words[0]);
    size_t at = whole && strlen(words[0]) == whole + 1 + TIME_DECIMALS &&
                digit_count(words[0] + whole + 1) == TIME_DECIMALS && take_time(words[0], line);
    at += take_human_scope(words + at, count - at, line);
    if (at + 2 > count || !parse_value(words[at++], &line->count))
        return false;
    if (at + 1 < count && is_unit(words[at], words[at + 1]))
        line->count.unit = words[at++];
    line->count.event = words[at++];
    if (at < count && strcmp(words[at], "(msec)") == 0) { /* before Linux 5.0 */
        line->count.unit = "msec";
        at++;
    }
    if (at < count && *words[at] == '[' && g_str_has_suffix(words[at], "]")) /* --no-merge: "flux_rd [PMU]" */
        words[at++ - 1][strlen(line->count.event)] = ' ';
    line->cgroup = at < count ? words[at++] : NULL;
    return at == count && is_name(line->count.event);
}

size_t split_fields(char *text, char separator, char **fields, size_t capacity)
{
    size_t count = 0;
    while (text && count < capacity) {
        while (*text == ' ' && separator != ' ')
            text++;
        char *close = *text == '"' ? strchr(text + 1, '"') : NULL;
        char *start = close ? text + 1 : text;
        bool has_own_space = separator == ' ' && g_str_has_prefix(text, "<not ");
        char *next = strchr(close ? close + 1 : text + (has_own_space ? strlen("<not ") : 0), separator);
        char *end = close ? close : next ? next : text + strlen(text);
        text = next ? next + 1 : NULL;
        while (end > start && g_ascii_isspace(end[-1]))
            end--;
        *end = '\0';
        while (*start == ' ')
            start++;
        fields[count++] = start;
    }
    for (size_t i = count; i < capacity; i++)
        fields[i] = "";
    return count;
}

/* Puts back the separator between a field and the next, which were one. */
static void rejoin(char **fields, char separator)
{
    size_t length = strlen(fields[0]);
    fields[0][length] = separator;
    memmove(fields[0] + length + 1, fields[1], strlen(fields[1]) + 1);
    fields[1] = fields[0];
}

/* Under -x, and a locale with decimal commas, a fraction is a field of its own. Returns the number's new place. */
static char **rejoin_decimals(char **field, char separator, size_t decimals)
{
    bool is_split = separator == ',' && digit_count(*field) && !(*field)[digit_count(*field)] &&
                    digit_count(field[1]) == decimals && (!field[1][decimals] || field[1][decimals] == '%');
    if (is_split)
        rejoin(field, '.');
    return field + is_split;
}

static bool has_open_slash(const char *event)
{
    const char *slash = strchr(event, '/');
    return slash && !strchr(slash + 1, '/') && !g_str_has_prefix(event, "mem:");
}

/* After the event: [cgroup], [spread], time running, its share, and a metric. */
static void take_separated_tail(char **field, char separator, struct stat_line *line)
{
    if (!g_ascii_isdigit(**field) && g_ascii_isdigit(*field[1]))
        line->cgroup = *field++;
    if (strchr(field[0], '%') || (strchr(field[1], '%') && strlen(field[1]) == 3)) {
        field = rejoin_decimals(field, separator, 2);
        parse_percent(*field++, &line->count.spread);
    }
    line->has_running_share = parse_local_number(*field, false, &line->count.running_ns) &&
                              take_running_share(*rejoin_decimals(field + 1, separator, 2), &line->count);
    if (!line->has_running_share)
        line->count.running_ns = 0;
}

/* [time], [scope, [CPUs]], value, unit, event, and the tail. */
bool stat_parse_separated(char *text, char separator, struct stat_line *line)
{
    *line = (struct stat_line){0};
    char *fields[MAX_FIELDS];
    size_t count = split_fields(text + strspn(text, " "), separator, fields, MAX_FIELDS);
    char **field = rejoin_decimals(fields, separator, TIME_DECIMALS);
    struct count scratch;
    bool is_scope_next = is_cpu(field[1]) || is_aggregate(field[1]) || (is_thread(field[1]) && *field[2]);
    bool is_fraction_next = separator == ',' && field == fields && !field[0][digit_count(field[0])] &&
                            digit_count(field[1]) == 2 && (*field[2] || !*field[3] || strpbrk(field[5], ",."));
    if ((is_scope_next || (parse_value(field[1], &scratch) && !is_fraction_next)) && take_time(*field, line))
        field++;
    field += strcmp(*field, "summary") == 0;
    line->is_of_cpus = is_cpu(*field) || is_aggregate(*field);
    if (line->is_of_cpus || is_thread(*field)) {
        line->count.scope = *field;
        field += is_aggregate(*field) ? 2 : 1;
    }
    field = rejoin_decimals(field, separator, 2);
    line->is_damaged = !parse_value(*field++, &line->count);
    if (!**field || is_name(field[1])) /* the oldest perf has no unit */
        line->count.unit = *field++;
    for (; has_open_slash(*field) && field + 1 < fields + MIN(count, MAX_FIELDS - 12); field++)
        rejoin(field, separator);
    line->count.event = *field;
    take_separated_tail(field + 1, separator, line);
    return is_name(line->count.event) && (!line->is_damaged || line->count.running_ns > 0);
}

/* From after the opening quote; returns what follows the closing one. */
static char *unescape(char *text)
{
    char *out = text;
    for (; *text && *text != '"'; text++) {
        static const char letters[] = "nrtbf";
        const char *letter = *text == '\\' && text[1] ? strchr(letters, *++text) : NULL;
        if (letter) {
            *out++ = "\n\r\t\b\f"[letter - letters];
        } else if (text[-1] == '\\' && g_str_has_prefix(text, "u00") && g_ascii_isxdigit(text[3]) &&
                   g_ascii_isxdigit(text[4])) {
            *out++ = (char)(g_ascii_xdigit_value(text[3]) << 4 | g_ascii_xdigit_value(text[4]));
            text += 4;
        } else {
            *out++ = *text;
        }
    }
    text += *text == '"';
    *out = '\0';
    return text;
}

bool json_next_pair(char **text, char **key, char **value)
{
    char *next = strchr(*text, '"');
    if (!next)
        return false;
    next = unescape(*key = next + 1);
    next += strspn(next, " \t:");
    if (*next == '"') {
        *text = unescape(*value = next + 1);
        return true;
    }
    /* Moved back over the colon, so that its end does not overwrite the next key's quote. */
    size_t length = strcspn(next, "\"}");
    *text = next + length;
    while (length && strchr(", \t", next[length - 1]))
        length--;
    *value = memmove(next - 1, next, length);
    (*value)[length] = '\0';
    return true;
}

static void take_json_pair(const char *key, char *value, struct stat_line *line)
{
    static const char *const scopes[] = {"core", "die", "socket", "node", "cache", "cluster", "thread", NULL};
    struct count *count = &line->count;
    if (strcmp(key, "event") == 0) {
        count->event = value;
    } else if (strcmp(key, "unit") == 0) {
        count->unit = value;
    } else if (strcmp(key, "event-runtime") == 0) {
        parse_local_number(value, true, &count->running_ns);
    } else if (strcmp(key, "pcnt-running") == 0) {
        take_running_share(value, count);
    } else if (strcmp(key, "interval") == 0 || strcmp(key, "timestamp") == 0) {
        take_time(value, line);
    } else if (strcmp(key, "cpu") == 0) {
        g_snprintf(line->cpu_scope, sizeof line->cpu_scope, "CPU%s", value);
        count->scope = line->cpu_scope;
        line->is_of_cpus = true;
    } else if (strcmp(key, "variance") == 0) {
        parse_percent(value, &count->spread);
    } else if (strcmp(key, "cgroup") == 0) {
        line->cgroup = value;
    } else if (strcmp(key, "group") == 0) {
        count->group = (uint16_t)g_ascii_strtoull(value, NULL, 10);
    } else if (g_strv_contains(scopes, key)) {
        count->scope = value;
        line->is_of_cpus =
            strcmp(key, "thread") != 0 && strcmp(key, "socket") != 0; /* a socket may be an uncore PMU's */
    }
}

bool stat_parse_json(char *text, struct stat_line *line)
{
    *line = (struct stat_line){0};
    bool has_value = false;
    line->is_damaged = !strchr(text, '}');
    for (char *key, *value; json_next_pair(&text, &key, &value);) {
        if (strcmp(key, "counter-value") != 0) {
            take_json_pair(key, value, line);
            continue;
        }
        has_value = true;
        line->is_damaged |= !parse_value(value, &line->count);
    }
    line->is_damaged |= !line->count.event || !*line->count.event;
    return has_value;
}
