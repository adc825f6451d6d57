// ppoll, select and pselect, made of poll. Times are rounded up to milliseconds.
#include <poll.h>
#include <sys/select.h>

#include "pthread_impl.h"
#include "runtime.h"

static long poll_with(struct pollfd *all, long count, const struct timespec *time,
                      const uint64_t *mask)
{
    long ns = time ? nanoseconds_of(time) : 0, milliseconds = ns / 1000000 + (ns % 1000000 > 0);
    if (ns < 0 || (time && time->tv_sec < 0))
        return -EINVAL;
    milliseconds = !time ? -1 : milliseconds < INT_MAX ? milliseconds : INT_MAX;
    return unless_cancelled(
        linux_call(SYS_ppoll, (long)all, count, milliseconds, mask != NULL, mask ? *mask : 0, 0));
}

static long select_with(int limit, fd_set *sets[3], const struct timespec *time,
                        const uint64_t *mask)
{
    static const short wanted[] = {POLLIN, POLLOUT, POLLPRI};
    static const short counted[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    if (limit < 0)
        return -EINVAL;
    limit = limit < RP_MAX_DESCRIPTORS ? limit : RP_MAX_DESCRIPTORS;
    struct pollfd all[limit + 1];
    long count = 0, found = 0;
    for (int descriptor = 0; descriptor < limit; descriptor++) {
        short events = 0;
        for (int kind = 0; kind < 3; kind++)
            events |= sets[kind] && FD_ISSET(descriptor, sets[kind]) ? wanted[kind] : 0;
        if (events)
            all[count++] = (struct pollfd){descriptor, events, 0};
    }
    long result = poll_with(all, count, time, mask);
    for (struct pollfd *each = all; each < all + count && result >= 0; each++)
        result = each->revents & POLLNVAL ? -EBADF : result;
    for (struct pollfd *each = all; each < all + count && result >= 0; each++) {
        for (int kind = 0; kind < 3; kind++) {
            if (each->events & wanted[kind] && each->revents & counted[kind])
                found++;
            else if (sets[kind])
                FD_CLR(each->fd, sets[kind]);
        }
    }
    return result < 0 ? result : found;
}

long __linux_poll(long number, long a, long b, long c, long d, long e, long f)
{
    fd_set *sets[] = {(fd_set *)b, (fd_set *)c, (fd_set *)d};
    const struct timeval *time = (const struct timeval *)e;
    if (number == SYS_ppoll)
        return poll_with((struct pollfd *)a, b, (const struct timespec *)c, (const uint64_t *)d);
    if (number == SYS_pselect6)
        return select_with(a, sets, (const struct timespec *)e, f ? *(const uint64_t **)f : NULL);
    return select_with(a, sets,
                       time ? &(struct timespec){time->tv_sec, time->tv_usec * 1000} : NULL, NULL);
}
