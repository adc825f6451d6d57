// Takes the place of libc++'s header, whose waits spin and watch the clock before they block. Every
// turn of that would be a step to search and an event to record, so these block at once.
#pragma once

#include <__chrono/duration.h>
#include <__chrono/steady_clock.h>
#include <__config>

_LIBCPP_BEGIN_NAMESPACE_STD

// `__back_off` blocks or sleeps, if it is told of a wait of over 64 microseconds.
template <class _IsOver, class _BackOff>
_LIBCPP_HIDE_FROM_ABI bool
__libcpp_thread_poll_with_backoff(_IsOver &&__is_over, _BackOff &&__back_off,
                                  chrono::nanoseconds __limit = chrono::nanoseconds(0))
{
    typedef chrono::steady_clock __clock;
    __clock::time_point __began = __limit.count() ? __clock::now() : __clock::time_point();
    for (long __waited = 1 << 16; !__is_over(); __waited <<= __waited < 1 << 22)
        if ((__limit.count() && __clock::now() - __began > __limit) ||
            __back_off(chrono::nanoseconds(__waited)))
            return false;
    return true;
}

_LIBCPP_END_NAMESPACE_STD
