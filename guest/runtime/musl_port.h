// Included before every file of libc: stands in for the parts of musl that assume Linux.
#pragma once

#include <fenv.h>
#include <locale.h>

// musl asks the thread for its locale, and here that is always "C".
#define _PTHREAD_IMPL_H
extern const struct __locale_struct __c_locale;

struct pthread {
    locale_t locale;
};

static inline const struct pthread *__pthread_self(void)
{
    static const struct pthread every_thread = {(locale_t)&__c_locale};
    return &every_thread;
}

// Programs cannot change the rounding mode or read the exception flags, so math need not keep them.
#define fegetround() FE_TONEAREST
#define fesetround(mode) 0
#define fetestexcept(flags) 0
#define feclearexcept(flags) 0
#define feraiseexcept(flags) 0
