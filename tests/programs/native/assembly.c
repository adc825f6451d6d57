// Assembly computes the same with hooks inside it: they keep every register and flag.
#include <pthread.h>
#include <stdio.h>

static unsigned long numbers[3] = {-1ul, -1ul, 5}, one[3] = {1}, bits[4];
_Thread_local int own = 40;
static int lock, counted;

long sum_outside(const unsigned long *words, long count);
__asm__(".pushsection .text\n"
        "sum_outside: xorl %eax, %eax # a comment; with (%rdi) in it\n"
        "    movq %rsi, %rcx\n"
        "again: addq -8(%rdi,%rcx,8), %rax; addq bias(%rip), %rax; addq bias(%rip), %rax\n"
        "    loop again\n"
        "    ret\n"
        ".section .rodata\n"
        "bias: .quad 100\n"
        ".popsection");

static void flags_and_registers(void)
{
    long index = 0, left = 3;
    __asm__ volatile("clc\n"
                     "1: movq (%3,%0,8), %%r11; adcq %%r11, (%2,%0,8); leaq 1(%0), %0\n"
                     "decq %1; jnz 1b"
                     : "+a"(index), "+c"(left)
                     : "r"(numbers), "r"(one)
                     : "r11", "memory", "cc");
    char overflowed, is_negative;
    int most = 0x7fffffff;
    __asm__ volatile("incl %2; movl %2, %3; pause; seto %0"
                     : "=qm"(overflowed), "=@ccs"(is_negative), "+r"(most), "=m"(counted));
    printf("%lx %lx %lx %d %d %x\n", numbers[0], numbers[1], numbers[2], overflowed, is_negative,
           counted);
    counted = 0;
}

static int claim(long number)
{
    int tries = 0;
again:
    __asm__ goto("lock; btsq %2, %0; incl %1; jc %l[taken]"
                 : "+m"(bits[2]), "+r"(tries)
                 : "r"(number)
                 : "memory", "cc"
                 : taken);
    return tries;
taken:
    number++;
    goto again;
}

static void *count(void *unused)
{
    for (int round = 0; round < 200; round++) {
        __asm__ volatile("1: lock btsl $0, %0; jnc 3f\n"
                         "2: rep; nop; testl $1, %0; jnz 2b; jmp 1b\n"
                         "3: incl %1; {movl $0, %0|mov %0, 0}"
                         : "+m"(lock), "+m"(counted)
                         :
                         : "memory", "cc");
    }
    return unused;
}

int main(void)
{
    flags_and_registers();
    __asm__("addl $2, %0" : "+m"(own) : : "cc");
    __asm__("movq own@gottpoff(%%rip), %%rax; incl %%fs:(%%rax); incl %%fs:own@tpoff"
            : "+m"(own)
            :
            : "rax", "cc");
    printf("%d %ld\n", own, sum_outside(numbers, 3));
    for (int round = 0; round < 3; round++)
        printf("%d ", claim(-65));
    printf("%lx %lx\n", bits[0], bits[1]);

    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", counted);
}
