// musl lacks this header of glibc's and the BSDs'. These are the macros that programs take from it.
#pragma once

#ifdef __cplusplus
#define __BEGIN_DECLS extern "C" {
#define __END_DECLS }
#define __THROW noexcept
#define __NTH(function) function noexcept
#else
#define __BEGIN_DECLS
#define __END_DECLS
#define __THROW __attribute__((__nothrow__))
#define __NTH(function) __attribute__((__nothrow__)) function
#endif

#define __P(parameters) parameters
#define __CONCAT(a, b) a##b
#define __STRING(text) #text
#define __nonnull(positions) __attribute__((__nonnull__ positions))
#define __wur __attribute__((__warn_unused_result__))
#define __glibc_likely(condition) __builtin_expect(!!(condition), 1)
#define __glibc_unlikely(condition) __builtin_expect(!!(condition), 0)
#ifndef __always_inline
#define __always_inline __inline __attribute__((__always_inline__))
#endif
