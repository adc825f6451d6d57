"""Lays a policy out as struct policy of guest/kernel/policy.h."""

import struct
from typing import get_args

from ringprint.context import MAX_GRANTS, MAX_GUARDS, MAX_ROOTS, Grant, Guard, GuardKind, Policy
from ringprint.layout import Syscall
from ringprint.policy.scope import folder_name, scope_of

_UNBOUNDED = (1 << 64) - 1
_NAME = struct.Struct("256p")
_GRANT = struct.Struct("<??HIQQQQ256p")
_GUARD = struct.Struct(f"<IIQ{MAX_ROOTS * _NAME.size}s")
_POLICY = struct.Struct(f"<II{MAX_GRANTS * _GRANT.size}s{MAX_GUARDS * _GUARD.size}s")


def policy_file(policy: Policy) -> bytes:
    grants, guards = b"".join(map(_grant, policy.grants)), b"".join(map(_guard, policy.guards))
    return _POLICY.pack(len(policy.grants), len(policy.guards), grants, guards)


def _grant(grant: Grant) -> bytes:
    terms = grant.terms
    scope, name = scope_of(terms.resource)
    return _GRANT.pack(
        grant.is_trusted,
        grant.is_authentic,
        scope,
        0 if terms.syscall == "*" else Syscall[terms.syscall.upper()],
        _bound(terms.thread),
        terms.not_before or 0,
        _bound(terms.expires_at),
        _bound(terms.budget),
        name,
    )


def _guard(guard: Guard) -> bytes:
    roots = b"".join(_NAME.pack(folder_name(root)) for root in guard.roots)
    kind = get_args(GuardKind).index(guard.kind)
    return _GUARD.pack(kind, len(guard.roots), guard.limit, roots)


def _bound(value: int | None) -> int:
    return _UNBOUNDED if value is None else value
