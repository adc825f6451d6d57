// A thread of process 1 that wakes the command's threads for a search, as the host tells it to.
//
// It sleeps until a thread rings its bell, and in an ordinary run none ever does.
#include <linux/sched.h>
#include <sys/ipc.h>
#include <sys/sem.h>
#include <time.h>

#include "launcher.h"

#define SET_FS 0x1002
#define NANOSECONDS 1000000000

static _Alignas(PAGE) char stack[4 * PAGE], maps[256 << 10];

void mark_as_launcher(void)
{
    sys(arch_prctl, SET_FS, LAUNCHER_FS_BASE);
}

static void await_bell(uint64_t nanoseconds)
{
    struct timespec limit = {nanoseconds / NANOSECONDS, nanoseconds % NANOSECONDS};
    sys(semtimedop, USHER_BELL, (&(struct sembuf){0, -1, 0}), 1, nanoseconds ? &limit : NULL);
}

static void survey(int tid)
{
    long size = read_text(format("/proc/%d/maps", tid), maps, sizeof maps);
    call_host(HOST_CALL_OUTPUT, HOST_CHANNEL_MAPS, maps, size < 0 ? 0 : size);
}

static _Noreturn void serve(void)
{
    sys(sched_setscheduler, 0, SCHED_IDLE, &(int){0}); // so that any thread takes its vCPU at once
    await_bell(0);
    for (struct usher_order order;;) {
        sys(sched_yield); // since even such a thread gets a turn now and then
        call_host(HOST_CALL_ORDER, 0, &order, sizeof order);
        if (order.surveyed_thread)
            survey(order.surveyed_thread);
        if (order.kind == USHER_WAKE)
            sys(msgsnd, USHER_QUEUE, &order.value, 0, IPC_NOWAIT);
        else if (order.kind == USHER_SLEEP)
            await_bell(order.value);
    }
}

// A kernel without System V IPC gets no usher. Its threads then cannot be made to wait.
void start_usher(void)
{
    if (sys(semget, IPC_PRIVATE, 1, 0666) != USHER_BELL ||
        sys(msgget, IPC_PRIVATE, 0666) != USHER_QUEUE)
        return;
    long result = SYS_clone;
    __asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *%%rbx; 1:"
                     : "+a"(result)
                     : "D"(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD),
                       "S"(stack + sizeof stack), "b"(serve)
                     : "rcx", "r11", "memory");
}
