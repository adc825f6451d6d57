// Capabilities: the fw_cfg file opt/ringprint/policy, and how a call is decided under it.
// harness/ringprint/policy/evaluate.py decides the same way, and a test holds the two together.
#pragma once

#include "calls/call.h"
#include "kernel/uapi.h"

#define MAX_GRANTS 64
#define MAX_GUARDS 16
#define MAX_ROOTS 16
#define ANY_SYSCALL 0
#define ANY_THREAD UINT64_MAX

// The low byte of a syscall entry's `decision`. Above it is the guard that decided, from 1.
// Denials are numbered in the order of the checks.
enum ruling {
    RULING_NONE,
    RULING_ALLOWED,
    RULING_NO_GRANT,
    RULING_UNTRUSTED_ISSUER,
    RULING_BAD_SIGNATURE,
    RULING_NOT_YET_VALID,
    RULING_EXPIRED,
    RULING_WRONG_THREAD,
    RULING_OUT_OF_SCOPE,
    RULING_TOO_LARGE,
    RULING_OUTSIDE_ROOTS,
    RULING_GUARD_FAILED,
    RULING_BUDGET_SPENT,
};
#define GUARD_SHIFT 8

enum scope {
    SCOPE_ANYTHING,
    SCOPE_DEVICE,
    SCOPE_FILE,
    SCOPE_FOLDER,
};

enum guard_kind {
    GUARD_MAX_BYTES,
    GUARD_PATH_ROOTS,
};

// A folder's name ends with a slash, or is empty for the program's own folder.
struct policy_name {
    uint8_t length;
    char text[RP_MAX_PATH];
};

struct policy_grant {
    uint8_t is_trusted, is_authentic; // as the harness found before boot
    uint16_t scope;
    uint32_t syscall;
    uint64_t thread;
    uint64_t not_before, expires_at; // in nanoseconds since 1970
    uint64_t budget;
    struct policy_name resource;
};

struct policy_guard {
    uint32_t kind;
    uint32_t root_count;
    uint64_t limit;
    struct policy_name roots[MAX_ROOTS];
};

struct policy {
    uint32_t grant_count, guard_count;
    struct policy_grant grants[MAX_GRANTS];
    struct policy_guard guards[MAX_GUARDS];
};

_Static_assert(sizeof(struct policy) == 84744, "a layout changed");

struct request {
    uint32_t syscall;
    uint32_t thread;
    struct resource resource;
    uint64_t size; // as asked for, which may be more than one call moves
    uint64_t clock;
};

struct decision {
    enum ruling ruling;
    uint32_t guard, grant; // from 1, or 0 for none
};

extern const struct policy *policy; // NULL if everything is allowed

void load_policy(void);
// Needs the kernel's stripe, and charges a call that it allows to its grant.
struct decision decide(const struct request *request);
void refund(struct decision decision); // of a call that is going to be made again
struct resource without_leading_dots(struct resource path);
