// Processes that talk. The first argument picks a bug, and with a second one it is mended.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static bool is_mended;
static int ends[2];

static void in_two_processes(void (*work)(int))
{
    for (int n = 0; n < 2; n++)
        if (!fork()) {
            work(n);
            _exit(0);
        }
    for (int status; wait(&status) > 0;)
        assert(status == 0);
}

static void write_message(int n)
{
    const char *message = n ? "bb" : "aa";
    write(ends[1], message, 1 + is_mended);
    write(ends[1], message, 1 - is_mended); // torn
}

static void share_pipe(void)
{
    char text[4];
    pipe(ends);
    in_two_processes(write_message);
    read(ends[0], text, sizeof text);
    assert(text[0] == text[1]);
}

// A sleep stands in for the server's word that it listens.
static void meet(int is_client)
{
    struct sockaddr_un address = {AF_UNIX, "/tmp/socket"};
    int own = socket(AF_UNIX, SOCK_STREAM, 0);
    char byte = 0;
    if (is_client) {
        is_mended ? read(ends[0], &byte, 1) : usleep(50000);
        assert(connect(own, (void *)&address, sizeof address) == 0);
        return;
    }
    bind(own, (void *)&address, sizeof address);
    listen(own, 1);
    write(ends[1], &byte, 1);
    alarm(1);
    accept(own, NULL, NULL);
}

// One read is taken to bring all that was sent.
static void stream(int is_reader)
{
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}};
    char text[8];
    if (is_reader) {
        int peer = accept(ends[0], NULL, NULL);
        usleep(50000);
        assert(recv(peer, text, sizeof text, is_mended ? MSG_WAITALL : 0) == sizeof text);
        return;
    }
    int own = socket(AF_INET, SOCK_STREAM, 0);
    connect(own, (void *)&address, sizeof address);
    send(own, "head", 4, 0);
    send(own, "body", 4, 0); // late
}

static void share_stream(void)
{
    struct sockaddr_in address = {AF_INET, htons(7000), {htonl(INADDR_LOOPBACK)}};
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    bind(ends[0], (void *)&address, sizeof address);
    listen(ends[0], 1);
    in_two_processes(stream);
}

static void lock_files(int n)
{
    const char *paths[] = {"/tmp/a", "/tmp/b"};
    int first = is_mended ? 0 : n;
    flock(open(paths[first], O_CREAT | O_RDWR, 0600), LOCK_EX);
    flock(open(paths[!first], O_CREAT | O_RDWR, 0600), LOCK_EX); // stuck
}

// Each process has the memory at another address.
static void add(int n)
{
    mmap(NULL, (1 + n) << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *count = shmat(ends[0], NULL, 0);
    if (is_mended) {
        __atomic_add_fetch(count, 1, __ATOMIC_SEQ_CST);
    } else {
        int seen = *count;
        *count = seen + 1; // lost
    }
}

static bool loses_update(void)
{
    ends[0] = shmget(IPC_PRIVATE, 1 << 20, 0600);
    in_two_processes(add);
    return *(int *)shmat(ends[0], NULL, 0) != 2;
}

int main(int count, char **argv)
{
    const char *name = argv[1];
    is_mended = count > 2;
    if (!strcmp(name, "pipe")) {
        share_pipe();
    } else if (!strcmp(name, "unix")) {
        pipe(ends);
        in_two_processes(meet);
    } else if (!strcmp(name, "tcp")) {
        share_stream();
    } else if (!strcmp(name, "flock")) {
        in_two_processes(lock_files);
    } else if (!strcmp(name, "memory")) {
        return loses_update();
    }
}
