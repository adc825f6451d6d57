// Included before a .i file: lets clang read what gcc and glibc's headers leave in one.

// gcc lets this attribute name a deallocator.
#define __malloc__(...) __malloc__

// gcc's <stdatomic.h> hands _Atomic objects to builtins that clang allows only on plain ones.
#define __rp_plain(pointer) ((__typeof__((void)0, *(pointer)) *)(pointer))
#define __atomic_load(p, ...) __atomic_load(__rp_plain(p), __VA_ARGS__)
#define __atomic_load_n(p, ...) __atomic_load_n(__rp_plain(p), __VA_ARGS__)
#define __atomic_store(p, ...) __atomic_store(__rp_plain(p), __VA_ARGS__)
#define __atomic_store_n(p, ...) __atomic_store_n(__rp_plain(p), __VA_ARGS__)
#define __atomic_exchange(p, ...) __atomic_exchange(__rp_plain(p), __VA_ARGS__)
#define __atomic_exchange_n(p, ...) __atomic_exchange_n(__rp_plain(p), __VA_ARGS__)
#define __atomic_compare_exchange(p, ...) __atomic_compare_exchange(__rp_plain(p), __VA_ARGS__)
#define __atomic_compare_exchange_n(p, ...) __atomic_compare_exchange_n(__rp_plain(p), __VA_ARGS__)
#define __atomic_fetch_add(p, ...) __atomic_fetch_add(__rp_plain(p), __VA_ARGS__)
#define __atomic_fetch_sub(p, ...) __atomic_fetch_sub(__rp_plain(p), __VA_ARGS__)
#define __atomic_fetch_and(p, ...) __atomic_fetch_and(__rp_plain(p), __VA_ARGS__)
#define __atomic_fetch_or(p, ...) __atomic_fetch_or(__rp_plain(p), __VA_ARGS__)
#define __atomic_fetch_xor(p, ...) __atomic_fetch_xor(__rp_plain(p), __VA_ARGS__)
#define __atomic_add_fetch(p, ...) __atomic_add_fetch(__rp_plain(p), __VA_ARGS__)
#define __atomic_sub_fetch(p, ...) __atomic_sub_fetch(__rp_plain(p), __VA_ARGS__)
