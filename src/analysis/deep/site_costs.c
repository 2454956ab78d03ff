#include "analysis/deep/site_costs.h"

enum {
    WAITS = 1 << CALL_KIND_COUNT,
    IN_KERNEL = WAITS << 1,
    IS_KNOWN = WAITS << 2,
};

/* Names are matched whole, without the prefixes and suffixes of libc's aliases. Of a stack's, the first here wins. */
static const struct meaning {
    unsigned bits;
    bool is_of_kernel;
    const char *pattern;
} meanings[] = {
    {CALLS(FAULT), true, ".*page_fault|handle_mm_fault|do_mem_abort"},
    {CALLS(MAPPING), false, "mmap|munmap|mremap|madvise|s?brk"},
    {CALLS(IDLE), false,
     "pthread_(clock|timed)?join.*|wait(pid|id|3|4)?|system|pclose|(pthread_cond|cnd|pthread_barrier|(new_)?sem)_.*"
     "wait.*|"
     "thrd_join|sig(suspend|.*wait.*)|pause|std::(thread::join|condition_variable|__atomic_|__future).*"},
    {CALLS(LOCK), false,
     "(pthread_(mutex|spin|rwlock)|mtx)_(try|timed|clock)?(rd|wr)?lock.*|lll_lock_wait.*|f?lockf?|GOMP_(critical|"
     "atomic)"
     ".*start|omp_set_lock|std::sys.*(Mutex|RwLock).*contended.*"},
    {CALLS(UNLOCK), false, "(pthread_(mutex|spin|rwlock)|mtx)_unlock.*|lll_lock_wake.*|GOMP_(critical|atomic).*end"},
    {WAITS, false, "lll_lock_wa(it|ke).*|futex.*"},
    {CALLS(ALLOCATE), false,
     "(int_|tc_|je_|mi_)?(m|c|re)alloc|(posix_)?memalign|aligned_alloc|operator new.*|rust_(re)?alloc"},
    {CALLS(RELEASE), false, "(int_|tc_|je_|mi_|c)?free|operator delete.*|rust_dealloc"},
    {CALLS(SLEEP), false, "(u|nano|clock_nano|thrd_)?sleep"},
    {CALLS(IO), false,
     "p?(read|write)v?|f(data)?sync|m?sync(fs|_file_range)?|open(at)?|close|(send|recv)(to|from|m?msg|file)?|accept4?|"
     "connect|p?poll|p?select|epoll_p?wait|IO_(new_)?(file_(read|write|underflow)|do_write)|[fl]?stat(at|x)?|lseek|"
     "rename(at)?|unlink(at)?|ftruncate|fflush"},
};

struct classifier {
    struct profile *profile;
    GRegex *patterns[G_N_ELEMENTS(meanings)];
    unsigned *by_function;
};

static unsigned meaning_of(struct classifier *classifier, uint32_t function, bool is_of_kernel)
{
    unsigned *bits = &classifier->by_function[function];
    if (*bits)
        return *bits;
    const char *name = profile_function_name(classifier->profile, function);
    *bits = IS_KNOWN | (is_of_kernel ? IN_KERNEL : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (meanings[i].is_of_kernel == is_of_kernel && g_regex_match(classifier->patterns[i], name, 0, NULL))
            *bits |= meanings[i].bits;
    return *bits;
}

/* Of the frames that the site's line called. */
static unsigned meanings_below(struct classifier *classifier, uint32_t stack, const struct own_site *site)
{
    const struct profile *profile = classifier->profile;
    unsigned bits = 0;
    for (uint32_t node = stack; node != site->node; node = profile->stacks.nodes.items[node].parent) {
        const struct location *location = stack_leaf(profile, node);
        bool is_of_kernel = profile_module(profile, location->module)->kind == MODULE_KERNEL;
        for (uint32_t i = 0; i < location->frame_count; i++)
            bits |= meaning_of(classifier, location_frames(profile, location)[i].function, is_of_kernel);
    }
    return bits;
}

static enum call_kind kind_of(unsigned bits)
{
    /* The kernel faults on a program's behalf when it copies data, which is the I/O's cost. */
    bits &= bits & CALLS(IO) ? ~CALLS(FAULT) : ALL_CALLS;
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        if (bits & meanings[i].bits & (WAITS - 1))
            return __builtin_ctz(meanings[i].bits);
    return CALL_NONE;
}

static int compare_sites(const void *left, const void *right)
{
    return COMPARE(((const struct site_cost *)right)->cost.total, ((const struct site_cost *)left)->cost.total);
}

struct site_costs site_costs_of(struct profile *profile, uint32_t event, pid_t tid)
{
    struct site_costs sites = {.profile = profile};
    if (event == NO_ID)
        return sites;
    struct classifier classifier = {profile, .by_function = g_new0(unsigned, profile->functions.count + 1)};
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++) {
        g_autofree char *whole =
            g_strdup_printf("^_*(GI_+)?(libc_)?(%s)(64)?(_nocancel|_chk)?([@.].*)?$", meanings[i].pattern);
        classifier.patterns[i] = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
    }
    struct id_map ids = {0};
    VEC_EACH(cost, &profile->costs) {
        bool is_wanted = cost->event == event && (!tid || profile->threads.items[cost->thread].tid == tid);
        struct own_site site = is_wanted ? own_site_of(profile, cost->stack) : (struct own_site){0};
        if (!site.is_own)
            continue;
        unsigned bits = meanings_below(&classifier, cost->stack, &site);
        enum call_kind kind = kind_of(bits);
        sites.contended +=
            (kind == CALL_LOCK || kind == CALL_UNLOCK) && bits & (WAITS | IN_KERNEL) ? cost->cost.total : 0;
        uint32_t id = id_map_intern(&ids, id_pair(site.frame.function, site.frame.line), kind, sites.list.count);
        if (id == sites.list.count)
            vec_push(&sites.list, (struct site_cost){site, .kind = kind});
        g_assert(id < sites.list.count);
        cost_add(&sites.list.items[id].cost, cost->cost);
    }
    id_map_clear(&ids);
    for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
        g_regex_unref(classifier.patterns[i]);
    g_free(classifier.by_function);
    vec_sort(&sites.list, compare_sites);
    return sites;
}

struct cost site_costs_sum(const struct site_costs *sites, unsigned kinds)
{
    struct cost sum = {0};
    VEC_EACH(site, &sites->list)
        if (kinds >> site->kind & 1)
            cost_add(&sum, site->cost);
    return sum;
}

const struct site_cost *site_costs_top(const struct site_costs *sites, unsigned kinds)
{
    VEC_EACH(site, &sites->list)
        if (kinds >> site->kind & 1)
            return site;
    return NULL;
}
