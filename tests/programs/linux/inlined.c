// The first instruction of this function is from the compiler's own header.
#include <emmintrin.h>

__m128i load(const __m128i *from)
{
    return _mm_loadu_si128(from); // inlined
}
