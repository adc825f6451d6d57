"""Turns a [policy] table, and the keys and tokens that it names, into what a recording holds."""

import json
import os
from pathlib import Path

from ringprint.base import canonical
from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read
from ringprint.evidence.signing import load_public_key
from ringprint.policy.tokens import check_token
from ringprint.recording.context import MAX_TOKEN_BYTES, Grant, Guard, Policy, Terms
from ringprint.scenario import policy_tables
from ringprint.scenario.model import Tables
from ringprint.scenario.problems import validated
from ringprint.scenario.table import Table
from ringprint.scenario.text import read_toml
from ringprint.scenario.values import nanoseconds

_MAX_TOKEN_FILE_BYTES = 4 * MAX_TOKEN_BYTES  # it may have been saved again as UTF-32


class MissingFile(BadInput):
    """A key or token that a policy names is not there."""


class _PolicyFile(Table):
    name: str = ""
    policy: policy_tables.Policy | None = None


def load_policy(path: Path) -> Policy | None:
    """From a file of its own, or a scenario's. None, for no policy, allows everything."""
    data = read_toml(path)
    is_scenario = "program" in map(str.lower, data)
    table = (
        validated(Tables, data, str(path)).policy
        if is_scenario
        else validated(_PolicyFile, data, str(path)).policy
    )
    return resolve(table, path) if table else None


def resolve(table: policy_tables.Policy, source: Path) -> Policy:
    """Checks each token's issuer and signature. Paths are relative to the file `source`."""
    keys = (load_public_key(_find(name, source)) for name in table.trusted_issuers)
    issuers = tuple(key.public_bytes_raw().hex() for key in keys)
    # A token that is listed twice has its budget once.
    signed = dict.fromkeys(_load_token(_find(name, source), issuers) for name in table.tokens)
    own = (
        Grant(terms=terms_of(grant), token=None, is_trusted=True, is_authentic=True)
        for grant in table.grant
    )
    guards = (Guard(kind=g.kind, limit=g.limit or 0, roots=g.roots) for g in table.guard)
    return Policy(trusted_issuers=issuers, grants=(*own, *signed), guards=tuple(guards))


def terms_of(grant: policy_tables.Grant) -> Terms:
    return Terms(
        syscall=grant.syscall,
        resource=grant.resource,
        thread=grant.thread,
        not_before=nanoseconds(grant.not_before) if grant.not_before else None,
        expires_at=nanoseconds(grant.expires_at) if grant.expires_at else None,
        budget=grant.budget,
    )


def _find(name: str, source: Path) -> Path:
    path = source.parent / name
    if not os.path.exists(path):  # noqa: PTH110 (takes a name that is too long)
        raise MissingFile(
            f"{source}: the policy names {name!r}, but there is no {path}. "
            "Paths are relative to the policy's file."
        )
    return path


def _load_token(path: Path, issuers: tuple[str, ...]) -> Grant:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_TOKEN_FILE_BYTES + 1)
        if len(data) > _MAX_TOKEN_FILE_BYTES:
            raise ValueError("it is too long")
        return check_token(data.decode(json.detect_encoding(data)).strip(), issuers)
    except OSError as error:
        raise cannot_read(f"the token {path}", error) from None
    except ValueError as error:
        raise BadInput(
            f"{path} is not a token: {canonical.reason(error)}. "
            "Name a file that `ringprint grant` wrote."
        ) from None
