// The arithmetic that the compiler leaves to a library: 128-bit integers, complex numbers, powi.
#include <stdint.h>

typedef __int128 int128;
typedef unsigned __int128 uint128;

static uint128 divide(uint128 dividend, uint128 divisor, uint128 *remainder)
{
    // Also faults on a divisor of zero, as any other division does.
    if (divisor >> 64 == 0) {
        uint64_t high = dividend >> 64, low = dividend, rest = high % (uint64_t)divisor;
        __asm__("divq %2" : "+a"(low), "+d"(rest) : "r"((uint64_t)divisor));
        *remainder = rest;
        return (uint128)(high / (uint64_t)divisor) << 64 | low;
    }
    uint64_t quotient = 0;
    for (int shift = __builtin_clzl(divisor >> 64); shift >= 0; shift--) {
        if (dividend >= divisor << shift) {
            dividend -= divisor << shift;
            quotient |= 1ul << shift;
        }
    }
    *remainder = dividend;
    return quotient;
}

static uint128 magnitude(int128 value)
{
    return value < 0 ? -(uint128)value : (uint128)value;
}

uint128 __udivti3(uint128 a, uint128 b)
{
    uint128 remainder;
    return divide(a, b, &remainder);
}

uint128 __umodti3(uint128 a, uint128 b)
{
    divide(a, b, &a);
    return a;
}

int128 __divti3(int128 a, int128 b)
{
    uint128 quotient = __udivti3(magnitude(a), magnitude(b));
    return (a < 0) != (b < 0) ? -quotient : quotient;
}

int128 __modti3(int128 a, int128 b)
{
    uint128 remainder = __umodti3(magnitude(a), magnitude(b));
    return a < 0 ? -remainder : remainder;
}

// Exact in 64 bits. The last of them says if anything was dropped, so a later rounding is right.
static long double shortened(uint128 value)
{
    if (value >> 64 == 0)
        return (uint64_t)value;
    int dropped = 64 - __builtin_clzl(value >> 64);
    uint64_t kept = value >> dropped | (value << (128 - dropped) != 0);
    return 2.0l * kept * (1ul << (dropped - 1));
}

static uint128 truncated(long double value)
{
    uint64_t high = value * 0x1p-64l;
    return (uint128)high << 64 | (uint64_t)(value - high * 0x1p64l);
}

long double __floatuntixf(uint128 value)
{
    return (uint64_t)(value >> 64) * 0x1p64l + (uint64_t)value;
}

// `f` and `c` are the compiler's letters for a real and a complex type.
#define FLOATING(type, f, c)                                        \
    type __floatti##f(int128 value)                                 \
    {                                                               \
        type size = __floatunti##f(magnitude(value));               \
        return value < 0 ? -size : size;                            \
    }                                                               \
    uint128 __fixuns##f##ti(type value)                             \
    {                                                               \
        return truncated(value);                                    \
    }                                                               \
    int128 __fix##f##ti(type value)                                 \
    {                                                               \
        return value < 0 ? -truncated(-value) : truncated(value);   \
    }                                                               \
    type __powi##f##2(type base, int exponent)                      \
    {                                                               \
        type power = 1;                                             \
        for (int rest = exponent; rest; rest /= 2, base *= base)    \
            power *= rest % 2 ? base : 1;                           \
        return exponent < 0 ? 1 / power : power;                    \
    }                                                               \
    _Complex type __mul##c##3(type a, type b, type x, type y)       \
    {                                                               \
        return __builtin_complex(a * x - b * y, a * y + b * x);     \
    }                                                               \
    _Complex type __div##c##3(type a, type b, type x, type y)       \
    {                                                               \
        long double re = x, im = y, norm = re * re + im * im;       \
        return __builtin_complex((type)((a * re + b * im) / norm),  \
                                 (type)((b * re - a * im) / norm)); \
    }

float __floatuntisf(uint128 value)
{
    return shortened(value);
}

double __floatuntidf(uint128 value)
{
    return shortened(value);
}

FLOATING(float, sf, sc)
FLOATING(double, df, dc)
FLOATING(long double, xf, xc)
