// Calls the handlers of signals, and sends signals to threads.
#include <ucontext.h>

#include "ksigaction.h"
#include "pthread_impl.h"
#include "runtime.h"

_Static_assert(offsetof(struct rp_thread_block, delivery) == 80 && sizeof(struct rp_delivery) == 40,
               "__restore_rt repeats the offsets");

volatile int __abort_lock[1];

void __rp_call_handler(const struct rp_delivery *delivery)
{
    siginfo_t info = {.si_signo = delivery->number, .si_code = delivery->code};
    ucontext_t context; // only what is set here means anything
    info.si_pid = RP_PROCESS_ID;
    info.si_value.sival_ptr = (void *)delivery->value;
    context.uc_mcontext.gregs[REG_RIP] = delivery->pc;
    context.uc_sigmask.__bits[0] = delivery->old_mask;
    ((void (*)(int, siginfo_t *, void *))delivery->handler)(info.si_signo, &info, &context);
    linux_call(SYS_rt_sigreturn, context.uc_sigmask.__bits[0], 0, 0, 0, 0, 0);
}

// The kernel sends a thread here from a call or a poll. Before any safepoint, this moves to the
// stack what another signal would overwrite: the delivery, and what hooks keep in the thread block.
// The frame that it makes returns to where the thread was, so that its stack can be walked.
__attribute__((naked)) void __restore_rt(void)
{
    __asm__("leaq -128(%rsp), %rsp; pushq %fs:80; pushq %rbp; movq %rsp, %rbp; pushfq\n"
            ".cfi_def_cfa rbp, 144; .cfi_offset rbp, -144; .cfi_offset rip, -136\n"
            ".irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11; pushq %\\r; .endr\n"
            ".irp at, 24, 40, 48, 64, 112, 104, 96, 88, 80; pushq %fs:\\at; .endr\n"
            "movq %rsp, %rdi; subq $512, %rsp; andq $-16, %rsp; fxsave (%rsp); emms; cld\n"
            "call __rp_call_handler\n"
            "fxrstor (%rsp); leaq -112(%rbp), %rsp\n"
            ".irp at, 64, 48, 40, 24; popq %fs:\\at; .endr\n"
            ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax; popq %\\r; .endr\n"
            "popfq; popq %rbp; ret $128");
}

int pthread_kill(pthread_t thread, int number)
{
    return number == RP_CANCEL_SIGNAL ? EINVAL : -__syscall(SYS_tkill, thread, number);
}

int pthread_sigqueue(pthread_t thread, int number, union sigval value)
{
    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_value = value;
    return -__syscall(SYS_rt_tgsigqueueinfo, RP_PROCESS_ID, thread, number, &info);
}
