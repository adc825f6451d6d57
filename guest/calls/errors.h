// The errors that calls give, as Linux numbers them. A call returns minus one of these.
#pragma once

enum {
    EPERM = 1,
    ENOENT = 2,
    ESRCH = 3,
    EBADF = 9,
    EAGAIN = 11,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EBUSY = 16,
    EINVAL = 22,
    EMFILE = 24,
    ESPIPE = 29,
    EROFS = 30,
    EDEADLK = 35,
    ENAMETOOLONG = 36,
    ENOSYS = 38,
    EOVERFLOW = 75,
    ETIMEDOUT = 110,
};
