#include "count/control.h"

#include "base/error.h"
#include "base/file.h"
#include "count/channel.h"

#include <stdio.h>
#include <unistd.h>

#define SOCKET_PREFIX "hotlens-count-"

unsigned control_address(pid_t hotlens_pid, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, SOCKET_PREFIX "%d", hotlens_pid);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/* Anyone can take such a name, so the listener must be the user's own process of that number. */
static void ask(pid_t hotlens_pid, const struct control_request *request, GString *answers)
{
    struct sockaddr_un address;
    unsigned address_size = control_address(hotlens_pid, &address);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    if (connect(fd, (struct sockaddr *)&address, address_size) != 0 || socket_peer(fd).uid != geteuid() ||
        socket_peer(fd).pid != hotlens_pid || send(fd, request, sizeof *request, MSG_NOSIGNAL) != sizeof *request)
        return;
    char piece[4096];
    for (ssize_t size; (size = read(fd, piece, sizeof piece)) > 0;)
        g_string_append_len(answers, piece, size);
}

char *control_send(const struct control_request *request, GError **error)
{
    g_autofree char *sockets = NULL;
    if (!g_file_get_contents("/proc/net/unix", &sockets, NULL, error))
        return NULL;
    g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) answers = g_string_new(NULL);
    for (const char *next = sockets; (next = strstr(next, " @" SOCKET_PREFIX));) {
        next += strlen(" @" SOCKET_PREFIX);
        pid_t pid = atoi(next);
        if (g_hash_table_add(asked, GINT_TO_POINTER(pid)))
            ask(pid, request, answers);
    }
    if (answers->len)
        return g_string_free(g_steal_pointer(&answers), FALSE);
    if (request->pid)
        fail(error, "process %u is not in a count that you started", request->pid);
    else
        fail(error, "no count that you started is running");
    return NULL;
}
