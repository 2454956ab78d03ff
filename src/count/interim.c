#include "count/interim.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/rank.h"
#include "count/process.h"
#include "formats/callgrind/writer.h"
#include "formats/rank_file.h"

#include <fcntl.h>
#include <unistd.h>

#define FIRST_WAIT_NS UINT64_C(1000000000)
#define LONGEST_WAIT_NS (10 * FIRST_WAIT_NS)
#define MARK CALLGRIND_UNFINISHED "\n"

enum {
    WAIT_PER_WORK = 30 /* so that a large program, or many, spend little on it */
};

/* NULL for a pattern, whose files each stand alone. */
static const char *first_path(const struct count_output *output)
{
    return output->pattern ? NULL : output->files->len ? output->files->pdata[0] : output->file.path;
}

/* A failure loses nothing that the end of the count does not write. */
static void write_tail(struct count_session *session, bool has_counts)
{
    const char *path = first_path(&session->output);
    /* The mark stays, or for a moment the first process would pass for the whole count. */
    off_t size = session->interim.settled_size ? session->interim.settled_size + (off_t)strlen(MARK) : 0;
    /* It is made in memory and written at once, so that a kill does not find half of it. */
    g_autofree char *tail = NULL;
    size_t length;
    FILE *out = path ? open_memstream(&tail, &length) : NULL;
    if (!out)
        return;
    if (!size)
        fputs("# callgrind format\n" MARK, out);
    bool is_empty = !size;
    for (size_t i = 0; has_counts && i < session->processes.count; i++)
        is_empty &= !process_write_so_far(session, session->processes.items[i], out);
    if (is_empty && rank_of_self())
        fprintf(out, "desc: " CALLGRIND_RANK_DESCRIPTION "%s\n", rank_text_of_self());
    if (is_empty)
        fputs("events: Ir\n", out);
    AUTO_FD int fd = fclose(out) == 0 ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    if (fd < 0 || ftruncate(fd, size) != 0)
        return;
    file_write_at(fd, tail, length, size);
    session->interim.has_counts = has_counts;
}

void interim_start(struct count_session *session)
{
    uint64_t now = clock_now_ns();
    session->interim = (struct interim){.started_ns = now, .due_ns = now + FIRST_WAIT_NS};
    write_tail(session, false);
}

int interim_refresh(struct count_session *session)
{
    struct interim *interim = &session->interim;
    uint64_t before = clock_now_ns();
    if (interim->is_only_a_mark)
        return -1;
    if (before < interim->due_ns)
        return (int)((interim->due_ns - before) / 1000000 + 1);
    write_tail(session, true);
    uint64_t now = clock_now_ns();
    interim->due_ns = now + MAX(MIN(now - interim->started_ns, LONGEST_WAIT_NS), WAIT_PER_WORK * (now - before));
    return 0;
}

void interim_drop_counts(struct count_session *session)
{
    if (session->interim.has_counts)
        write_tail(session, false);
}

void interim_mark_file(struct count_session *session, FILE *out)
{
    if (session->output.pattern || session->output.files->len != 1)
        return;
    session->interim.settled_size = ftello(out);
    fputs(MARK, out);
}

void interim_end(struct count_session *session)
{
    const char *path = first_path(&session->output);
    if (path && truncate(path, session->interim.settled_size) != 0)
        session_note(session, g_strdup_printf("%s still says that it is unfinished", path));
}
