// The rounding mode and the exception flags, which musl has in assembly. Both units round alike.
// Flags are raised in the SSE unit, and read from both.
#include <fenv.h>

#include "runtime.h"

#define ROUNDING 0xc00
#define SSE_ROUNDING_SHIFT 3

static unsigned x87_flags(void)
{
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return status & FE_ALL_EXCEPT;
}

static void set_x87_control(uint16_t control)
{
    __asm__ volatile("fldcw %0" : : "m"(control));
}

static uint16_t x87_control(void)
{
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return control;
}

int fetestexcept(int flags)
{
    return (__builtin_ia32_stmxcsr() | x87_flags()) & flags & FE_ALL_EXCEPT;
}

int feclearexcept(int flags)
{
    __builtin_ia32_ldmxcsr((__builtin_ia32_stmxcsr() | x87_flags()) & ~(flags & FE_ALL_EXCEPT));
    __asm__ volatile("fnclex");
    return 0;
}

int feraiseexcept(int flags)
{
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | (flags & FE_ALL_EXCEPT));
    return 0;
}

int fegetround(void)
{
    return __builtin_ia32_stmxcsr() >> SSE_ROUNDING_SHIFT & ROUNDING;
}

int __fesetround(int mode)
{
    set_x87_control((x87_control() & ~ROUNDING) | mode);
    unsigned rest = __builtin_ia32_stmxcsr() & ~(ROUNDING << SSE_ROUNDING_SHIFT);
    __builtin_ia32_ldmxcsr(rest | mode << SSE_ROUNDING_SHIFT);
    return 0;
}

int fegetenv(fenv_t *environment)
{
    unsigned sse = __builtin_ia32_stmxcsr() | x87_flags();
    *environment = (fenv_t){.__control_word = x87_control(), .__mxcsr = sse};
    return 0;
}

int fesetenv(const fenv_t *environment)
{
    __asm__ volatile("fnclex");
    set_x87_control(environment == FE_DFL_ENV ? 0x37f : environment->__control_word);
    __builtin_ia32_ldmxcsr(environment == FE_DFL_ENV ? 0x1f80 : environment->__mxcsr);
    return 0;
}
