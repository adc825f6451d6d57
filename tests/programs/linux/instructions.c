// Runs flag, string, atomic and vector instructions on fixed operands, and prints a digest of each
// group's results. Those depend on no undefined flag, so every x86-64-v3 processor prints the same.
// Four threads must agree with each other, and count together without losing an update.
// Without a libc there is only `digest_instructions`, for a kernel to call.
#include <stdint.h>

enum { GROUPS = 5 };
enum { CF = 1, PF = 4, AF = 0x10, ZF = 0x40, SF = 0x80, OF = 0x800 };
enum { ALL = CF | PF | AF | ZF | SF | OF, LOGIC = ALL & ~AF, SHIFT = LOGIC & ~OF };

typedef uint64_t u64;

static u64 mixed(u64 digest, u64 value)
{
    digest = (digest ^ value) * 0x9e3779b97f4a7c15;
    return digest ^ digest >> 29;
}

// `code` may use rax, rbx, rcx and rdx, and the 64 bytes at rdi and at rsi. An emulator computes
// flags lazily, so other kinds of instruction set them just before, in this block and the last.
#define RUN(defined, code)                                                                         \
    do {                                                                                           \
        u64 ax = a, bx = b, cx = b >> 8, dx = c, flags = c;                                        \
        uint8_t *to = memory, *from = memory + 64;                                                 \
        __asm__ volatile("lea -128(%%rsp), %%rsp; shl $3, %[f]; jmp 1f; 1: cmp %%ebx, %%eax;" code \
                         "; pushfq; pop %[f]; lea 128(%%rsp), %%rsp"                               \
                         : "+a"(ax), "+b"(bx), "+c"(cx), "+d"(dx), "+D"(to),                       \
                           "+S"(from), [f] "+r"(flags)                                             \
                         :                                                                         \
                         : "cc", "memory" VECTORS);                                                \
        u64 moved = (to - memory) << 16 | (from - memory);                                         \
        digest = mixed(mixed(mixed(digest, ax), bx), cx);                                          \
        digest = mixed(mixed(mixed(digest, dx), moved), flags & (defined));                        \
    } while (0)

#ifdef __SSE__
#define VECTORS , "xmm0", "xmm1"
#else
#define VECTORS
#endif

static u64 arithmetic(u64 digest, u64 a, u64 b, u64 c, uint8_t *memory)
{
    RUN(ALL, "adc %%rbx, %%rax; sbb %%edx, %%ecx");
    RUN(ALL, "add %%bl, %%ah; inc %%dx");
    RUN(ALL, "neg %%rax; dec %%cl; setbe %%dl; cmovl %%ebx, %%eax");
    RUN(ALL, "lahf; cmc; xchg %%al, %%ah; sahf");
    RUN(LOGIC, "xor %%rbx, %%rax; test %%dl, %%al");
    RUN(SHIFT, "shl %%cl, %%rax; sar %%cl, %%edx");
    RUN(SHIFT, "shld %%cl, %%rbx, %%rax");
    RUN(ALL & ~OF, "rcl %%cl, %%rax; ror %%cl, %%edx");
    RUN(CF | OF, "mul %%rbx; imul %%ecx, %%ebx");
    RUN(CF | ZF, "btc %%rbx, %%rax");
    return digest;
}

static u64 bits(u64 digest, u64 a, u64 b, u64 c, uint8_t *memory)
{
    RUN(ALL, "popcnt %%rbx, %%rax");
    RUN(CF | ZF, "lzcnt %%ebx, %%eax; tzcnt %%rdx, %%rcx");
    RUN(LOGIC & ~PF, "andn %%rbx, %%rdx, %%rax; blsr %%ecx, %%ebx");
    RUN(LOGIC & ~PF, "bzhi %%ecx, %%eax, %%edx");
    RUN(LOGIC & ~PF, "blsmsk %%rbx, %%rax");
    RUN(CF | ZF | OF, "bextr %%rcx, %%rax, %%rdx");
    RUN(ALL, "pdep %%rbx, %%rax, %%rcx; pext %%edx, %%eax, %%ebx; mulx %%rcx, %%rax, %%rdx");
    RUN(ALL, "sarx %%ecx, %%eax, %%edx; rorx $13, %%rbx, %%rax; crc32 %%rax, %%rcx");
    RUN(ALL, "movbe %%rax, (%%rdi); movbe (%%rsi), %%ebx");
    return digest;
}

static u64 strings(u64 digest, u64 a, u64 b, u64 c, uint8_t *memory)
{
    RUN(ALL, "and $7, %%ecx; add %%eax, %%edx; rep stosq");
    RUN(ALL, "and $15, %%ecx; sub %%al, %%dl; repe cmpsb");
    RUN(ALL, "and $15, %%ecx; sub %%al, %%dl; repne scasb");
    RUN(ALL, "and $15, %%ecx; xchg %%rsi, %%rdi; neg %%dx; rep movsw");
    RUN(ALL, "and $15, %%ecx; inc %%edx; sub %%ebx, %%edx; repe cmpsl");
    RUN(ALL, "and $7, %%ecx; add $40, %%rdi; add %%ebx, %%edx; std; rep movsb; lodsw; cld");
    return digest;
}

static u64 atomics(u64 digest, u64 a, u64 b, u64 c, uint8_t *memory)
{
    RUN(ALL, "lock xadd %%rax, (%%rdi); xchg %%ebx, 8(%%rdi)");
    RUN(ALL, "lock cmpxchg %%rbx, (%%rdi)");
    RUN(ALL, "mov (%%rdi), %%al; lock cmpxchg %%bl, (%%rdi)");
    RUN(CF, "and $255, %%ecx; lock bts %%rcx, (%%rdi)");
    RUN(ALL, "lock cmpxchg8b (%%rdi)");
    RUN(ALL, "lock cmpxchg16b (%%rdi)");
    RUN(ALL, "mov (%%rsi), %%eax; mov 4(%%rsi), %%edx; add %%cl, %%bl; lock cmpxchg8b (%%rsi)");
    RUN(ALL, "mov (%%rsi), %%rax; mov 8(%%rsi), %%rdx; adc %%rcx, %%rbx; lock cmpxchg16b (%%rsi)");
    return digest;
}

static u64 vectors(u64 digest, u64 a, u64 b, u64 c, uint8_t *memory)
{
    RUN(ALL, "vmovdqu (%%rdi), %%xmm0; vpcmpistri $12, (%%rsi), %%xmm0");
    RUN(ALL, "vmovdqu (%%rdi), %%ymm0; vpcmpgtb (%%rsi), %%ymm0, %%ymm1; vpmovmskb %%ymm1, %%eax;"
             "vpshufb %%ymm0, %%ymm1, %%ymm1; vpermq $27, %%ymm1, %%ymm1; vptest %%ymm0, %%ymm1;"
             "vpmulld (%%rsi), %%ymm1, %%ymm1; vmovdqu %%ymm1, 32(%%rdi)");
    RUN(ALL, "vcvtsi2sd %%eax, %%xmm0, %%xmm0; vcvtsi2sd %%rbx, %%xmm1, %%xmm1;"
             "vfmadd231sd %%xmm1, %%xmm1, %%xmm0; vmovq %%xmm0, %%rdx; vucomisd %%xmm0, %%xmm1");
    RUN(ALL, "vmovdqu (%%rdi), %%xmm0; aesenc (%%rsi), %%xmm0; pclmulqdq $1, (%%rdi), %%xmm0;"
             "vpextrq $1, %%xmm0, %%rax; vzeroupper");
    return digest;
}

void digest_instructions(int rounds, u64 digests[GROUPS])
{
    static u64 (*const groups[GROUPS])(u64, u64, u64, u64, uint8_t *) = {arithmetic, bits, strings,
                                                                         atomics, vectors};
    static const u64 edges[8] = {0, 1, -1, 0x7f, 0x80, 0x80000000, 0xffffffff, 1ull << 63};
    _Alignas(32) u64 memory[16];
    u64 random = 1, operands[3];
    for (int n = 0; n < 16; n++)
        memory[n] = random = mixed(random, n);
    for (int round = 0; round < rounds; round++) {
        for (int n = 0; n < 3; n++) {
            random = mixed(random, n);
            operands[n] = random & 8 ? random : edges[random & 7];
        }
        for (int n = 0; n < GROUPS; n++) {
            u64 digest = mixed(round ? digests[n] : 0, memory[round % 16]);
            digests[n] = groups[n](digest, operands[0], operands[1], operands[2], (void *)memory);
        }
    }
}

#if __STDC_HOSTED__
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 300 };

static _Alignas(16) volatile u64 pair[2];

static void *work(void *digests)
{
    digest_instructions(ROUNDS, digests);
    for (int counted = 0; counted < ROUNDS;) {
        u64 low = pair[0], high = pair[1];
        _Bool won;
        __asm__ volatile("lock cmpxchg16b %0"
                         : "+m"(pair), "+a"(low), "+d"(high), "=@ccz"(won)
                         : "b"(low + 1), "c"(high - 1));
        counted += won;
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    u64 digests[THREADS][GROUPS];
    int wrong = 0;
    for (int n = 0; n < THREADS; n++)
        pthread_create(&threads[n], NULL, work, digests[n]);
    for (int n = 0; n < THREADS; n++) {
        pthread_join(threads[n], NULL);
        wrong |= memcmp(digests[n], digests[0], sizeof digests[0]) != 0;
    }
    for (int n = 0; n < GROUPS; n++)
        printf("%016llx\n", (unsigned long long)digests[0][n]);
    return wrong || pair[0] != THREADS * ROUNDS || pair[1] != -pair[0];
}
#endif
