#include "base/rank.h"

#include "base/file.h"
#include "base/launcher.h"
#include "base/proc_text.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HOST_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "-._"

static char **process_words(pid_t pid, const char *name)
{
    size_t size = 0;
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autofree char *text = NULL;
    g_file_get_contents(path, &text, &size, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (size_t at = 0; text && at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(words, text + at);
    return g_strv_builder_end(words);
}

static bool rank_of_process(pid_t pid, struct rank_tag *tag)
{
    g_auto(GStrv) environment = process_words(pid, "environ");
    return launcher_of(environment, &tag->rank, &tag->size);
}

static pid_t parent_of(pid_t pid)
{
    g_autofree char *status = file_read_text("/proc/%d/status", pid);
    return (pid_t)proc_text_number(status, "\nPPid:", 10);
}

bool rank_of_descendant(pid_t pid, struct rank_tag *tag, bool *is_early)
{
    pid_t ancestor = pid;
    while (ancestor > 1 && ancestor != getpid())
        ancestor = parent_of(ancestor);
    g_auto(GStrv) environment = ancestor == getpid() ? process_words(pid, "environ") : NULL;
    *is_early = environment && !*environment;
    return environment && launcher_of(environment, &tag->rank, &tag->size);
}

/* An MPI program or another hotlens, unlike a wrapper script, is the rank itself, and what it starts is not. */
static bool takes_rank_itself(pid_t pid)
{
    g_autofree char *maps = file_read_text("/proc/%d/maps", pid);
    return maps && (strstr(maps, "/libmpi") || strstr(maps, "/hotlens\n"));
}

/* The nearest ancestor that is not of this rank, which is the launcher's daemon; -1 if a nearer one is the rank. */
static pid_t find_daemon(const struct rank_tag *tag)
{
    pid_t pid = getppid();
    for (struct rank_tag other; pid > 1 && rank_of_process(pid, &other); pid = parent_of(pid)) {
        if (other.rank != tag->rank || other.size != tag->size)
            break;
        if (takes_rank_itself(pid))
            return -1;
    }
    return pid;
}

static void name_job(const struct launcher *launcher, pid_t daemon, struct rank_tag *tag)
{
    g_autoptr(GString) clues = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(launcher->job) && launcher->job[i]; i++)
        if (g_getenv(launcher->job[i]))
            g_string_append_printf(clues, "%s\n", g_getenv(launcher->job[i]));
    /* MPICH's Hydra names the job in no variable, but all its daemons are told one address of mpiexec. */
    g_auto(GStrv) words = clues->len ? NULL : process_words(daemon, "cmdline");
    for (char **word = words; word && *word; word++)
        if (strcmp(*word, "--control-port") == 0 && word[1])
            g_string_append(clues, word[1]);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA1, clues->str, -1);
    g_strlcpy(tag->job, clues->len ? digest : UNKNOWN_JOB, sizeof tag->job);
}

static struct {
    struct rank_tag tag;
    char *text; /* NULL if this is no rank */
    uint32_t local_rank;
} self;

static void *find_self(G_GNUC_UNUSED void *nothing)
{
    struct rank_tag *tag = &self.tag;
    const struct launcher *launcher = launcher_of_self(&tag->rank, &tag->size);
    pid_t daemon = launcher ? find_daemon(tag) : -1;
    if (daemon < 0)
        return NULL;
    name_job(launcher, daemon, tag);
    struct utsname system;
    uname(&system);
    g_strlcpy(tag->host, *system.nodename ? g_strcanon(system.nodename, HOST_CHARACTERS, '_') : "_", sizeof tag->host);
    tag->capture = g_random_int();
    launcher_number(environ, launcher->local_rank, &self.local_rank);
    self.text = rank_tag_text(tag);
    return tag;
}

const struct rank_tag *rank_of_self(void)
{
    static GOnce once = G_ONCE_INIT;
    return g_once(&once, find_self, NULL);
}

const char *rank_text_of_self(void)
{
    return rank_of_self() ? self.text : NULL;
}

bool rank_shares_host(void)
{
    return rank_of_self() && self.local_rank > 0;
}

char *rank_tag_text(const struct rank_tag *tag)
{
    return g_strdup_printf("%u of %u, job %s, capture %u, on %s", tag->rank, tag->size, tag->job, tag->capture,
                           *tag->host ? tag->host : "_");
}

bool rank_tag_parse(const char *text, struct rank_tag *tag)
{
    // NOLINTNEXTLINE(cert-err34-c): the numbers are checked below
    return text &&
           sscanf(text, "%10u of %10u, job %16[0-9a-z], capture %10u, on %64[-._0-9A-Za-z]", &tag->rank, &tag->size,
                  tag->job, &tag->capture, tag->host) == 5 &&
           tag->size <= INT32_MAX && tag->rank < (tag->size ? tag->size : INT32_MAX);
}
