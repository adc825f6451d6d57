// Decides the calls that reach outside the program. Whatever no grant allows is denied.
#include "calls/policy.h"

#include "kernel/paging.h"

const struct policy *policy;

static RUN_STATE uint64_t calls_made[MAX_GRANTS];

void load_policy(void)
{
    uint16_t key = rp_file_find("opt/ringprint/policy");
    if (!key)
        return;
    struct policy *loaded = allocate(sizeof *loaded);
    rp_file_read(key, 0, loaded, sizeof *loaded);
    policy = loaded;
}

struct resource without_leading_dots(struct resource path)
{
    for (; path.length >= 2 && path.name[0] == '.' && path.name[1] == '/'; path.length -= 2)
        path.name += 2;
    return path;
}

static bool starts_with(struct resource resource, const struct policy_name *start)
{
    if (resource.length < start->length)
        return false;
    for (size_t at = 0; at < start->length; at++)
        if (resource.name[at] != start->text[at])
            return false;
    return true;
}

static bool is_well_formed(struct resource path)
{
    for (size_t at = 0; at < path.length; at++)
        if (!path.name[at])
            return false;
    return path.length;
}

// What follows the folder's name may neither start over at the root nor climb.
static bool is_below(struct resource path, const struct policy_name *folder)
{
    if (!is_well_formed(path) || !starts_with(path, folder))
        return false;
    size_t start = folder->length;
    if (start < path.length && path.name[start] == '/')
        return false;
    for (size_t end = start; end <= path.length; end++) {
        if (end < path.length && path.name[end] != '/')
            continue;
        if (end - start == 2 && path.name[start] == '.' && path.name[start + 1] == '.')
            return false;
        start = end + 1;
    }
    return true;
}

static bool is_in_scope(const struct policy_grant *grant, const struct request *request)
{
    if (grant->syscall != ANY_SYSCALL && grant->syscall != request->syscall)
        return false;
    struct resource resource = without_leading_dots(request->resource);
    bool is_same =
        resource.length == grant->resource.length && starts_with(resource, &grant->resource);
    switch (grant->scope) {
    case SCOPE_ANYTHING:
        return true;
    case SCOPE_DEVICE:
        return !resource.is_file && is_same;
    case SCOPE_FILE:
        return resource.is_file && is_same;
    case SCOPE_FOLDER:
        return resource.is_file && is_below(resource, &grant->resource);
    }
    return false;
}

static bool is_for_thread(const struct policy_grant *grant, const struct request *request)
{
    return grant->thread == ANY_THREAD || grant->thread == request->thread;
}

static enum ruling check_roots(const struct policy_guard *guard, struct resource path)
{
    if (!path.is_file)
        return RULING_ALLOWED;
    if (!is_well_formed(path))
        return RULING_GUARD_FAILED;
    for (unsigned index = 0; index < guard->root_count; index++)
        if (is_below(path, &guard->roots[index]))
            return RULING_ALLOWED;
    return RULING_OUTSIDE_ROOTS;
}

static enum ruling check_guard(const struct policy_guard *guard, const struct request *request)
{
    switch (guard->kind) {
    case GUARD_MAX_BYTES:
        return request->size > guard->limit ? RULING_TOO_LARGE : RULING_ALLOWED;
    case GUARD_PATH_ROOTS:
        return check_roots(guard, without_leading_dots(request->resource));
    }
    return RULING_GUARD_FAILED;
}

static enum ruling check_grant(const struct policy_grant *grant, const struct request *request)
{
    if (!grant->is_trusted)
        return RULING_UNTRUSTED_ISSUER;
    if (!grant->is_authentic)
        return RULING_BAD_SIGNATURE;
    if (request->clock < grant->not_before)
        return RULING_NOT_YET_VALID;
    if (request->clock >= grant->expires_at)
        return RULING_EXPIRED;
    if (!is_for_thread(grant, request))
        return RULING_WRONG_THREAD;
    return is_in_scope(grant, request) ? RULING_ALLOWED : RULING_OUT_OF_SCOPE;
}

static struct decision decide_under(unsigned index, const struct request *request)
{
    const struct policy_grant *grant = &policy->grants[index];
    struct decision decision = {check_grant(grant, request), .grant = index + 1};
    if (decision.ruling != RULING_ALLOWED)
        return decision;
    for (unsigned guard = 0; guard < policy->guard_count; guard++) {
        enum ruling ruling = check_guard(&policy->guards[guard], request);
        if (ruling != RULING_ALLOWED)
            return (struct decision){ruling, guard + 1, index + 1};
    }
    if (calls_made[index] >= grant->budget)
        decision.ruling = RULING_BUDGET_SPENT;
    return decision;
}

// The first grant that passes every check allows the call. Failing that, the reason comes from the
// grant that was most nearly meant for it, and of those from the one that passed the most checks.
struct decision decide(const struct request *request)
{
    struct decision denial = {.ruling = RULING_NO_GRANT};
    unsigned best_fit = 0;
    for (unsigned index = 0; index < policy->grant_count; index++) {
        struct decision decision = decide_under(index, request);
        if (decision.ruling == RULING_ALLOWED) {
            calls_made[index]++;
            return decision;
        }
        const struct policy_grant *grant = &policy->grants[index];
        unsigned fit = is_in_scope(grant, request) ? 1 + is_for_thread(grant, request) : 0;
        if (fit > best_fit || (fit == best_fit && decision.ruling > denial.ruling)) {
            best_fit = fit;
            denial = decision;
        }
    }
    return denial;
}

void refund(struct decision decision)
{
    calls_made[decision.grant - 1]--;
}
