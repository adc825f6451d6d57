"""Lays a program, its context and its policy out as the files that the kernel reads at boot."""

import functools
import io
import secrets
import struct
from typing import NamedTuple, get_args

from blake3 import blake3
from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from ringprint.base import canonical
from ringprint.base.errors import BadInput
from ringprint.elf.sections import symbols_in
from ringprint.engines.rings.protocol import Launch, LaunchFile
from ringprint.engines.searching import STEPS_PER_MS
from ringprint.policy.scope import folder_name, scope_of
from ringprint.recording.context import (
    MAX_ARGUMENT_BYTES,
    MAX_GRANTS,
    MAX_GUARDS,
    MAX_PATH_BYTES,
    MAX_ROOTS,
    Context,
    Grant,
    Guard,
    GuardKind,
    Policy,
)
from ringprint.recording.layout import PROGRAM_BASE, Syscall

_ARGV_0 = "a.out"  # not the scenario's name, so that renaming it keeps a pinned fingerprint
_MAX_PROGRAM_END = 1 << 31
_MAX_TLS_SIZE = 4 << 20
_MAX_TLS_ALIGNMENT = 256
_SYMBOLS = {"main": "main", "text_start": "__rp_text_start", "text_end": "__rp_text_end"}
_OWN_DATA = ("data_start", "data_end", "bss_start")

_UNBOUNDED = (1 << 64) - 1
_NAME = struct.Struct("256p")
_GRANT = struct.Struct("<??HIQQQQ256p")
_GUARD = struct.Struct(f"<IIQ{MAX_ROOTS * _NAME.size}s")
_POLICY = struct.Struct(f"<II{MAX_GRANTS * _GRANT.size}s{MAX_GUARDS * _GUARD.size}s")


class _Loaded(NamedTuple):
    image: bytes
    fields: dict[str, int]
    own_data: dict[str, int]


def launch_file(program: bytes, context: Context) -> bytes:
    image, fields, _ = _load(program, context.memory)
    first = context.direct.name if context.direct else _ARGV_0
    arguments = b"".join(_utf8(word) + b"\0" for word in (first, *context.args, *context.env))
    if len(arguments) > MAX_ARGUMENT_BYTES:
        raise BadInput(
            f"The program's arguments are past the limit of {MAX_ARGUMENT_BYTES} bytes. "
            "Pass the data as stdin or in files."
        )

    files, offset = [], 0
    for file in (context.stdin, *context.files):
        name = _utf8(file.name)[:MAX_PATH_BYTES]
        files.append(bytes(LaunchFile(offset, file.size, name)))
        offset += file.size
    digest = _context_digest(context, files)
    if context.direct:
        files.append(bytes(LaunchFile(offset, 0, _utf8(f"{context.direct.folder}/"))))

    header = Launch(
        memory_size=context.memory,
        seed=context.seed,
        host_entropy=secrets.randbits(64),
        epoch_ns=context.epoch_ns,
        timeout_ns=context.timeout_ms * 1_000_000,
        step_limit=step_limit_of(context),
        orders_memory=context.order == "memory",
        seeded_scheduler=context.scheduler == "seeded",
        seeded_entropy=context.entropy == "seeded",
        file_count=len(files),
        argument_count=1 + len(context.args),
        arguments_size=len(arguments),
        image_size=len(image),
        **fields,
    )
    header.context[:] = digest
    return b"".join([bytes(header), *files, arguments, image])


def own_data(program: bytes, context: Context) -> dict[str, int]:
    """The settings that say where the program's variables lie among libc's."""
    return _load(program, context.memory).own_data


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # whatever the locale


def _context_digest(context: Context, files: list[bytes]) -> bytes:
    """Makes the fingerprint depend on every input, even one that the program never looks at."""
    hasher = blake3(struct.pack("<QQQ", context.seed, context.epoch_ns, len(context.args)))
    for word in context.args:
        hasher.update(_utf8(word) + b"\0")
    for entry, file in zip(files, (context.stdin, *context.files), strict=True):
        hasher.update(entry + bytes.fromhex(file.blake3))
    for setting in context.env:
        hasher.update(_utf8(setting) + b"\0")
    if context.direct:
        hasher.update(_utf8(f"{context.direct.name}\0{context.direct.folder}\0"))
    if context.policy:
        hasher.update(canonical.dumps(context.policy.model_dump(mode="json")))
    return hasher.digest(Launch.context.size)


@functools.lru_cache(maxsize=2)
def _load(program: bytes, memory: int) -> _Loaded:
    try:
        return _load_elf(program, min(memory // 2, _MAX_PROGRAM_END))
    except (ELFError, LookupError, ValueError, OverflowError, StopIteration) as error:
        raise BadInput(
            f"The program is not one that ringprint built ({error!r}). Build or record it again."
        ) from None


def _load_elf(program: bytes, most_bytes: int) -> _Loaded:
    elf = ELFFile(io.BytesIO(program))
    image = bytearray()
    fields = {"entry": elf["e_entry"], "tls_size": 0}
    for segment in elf.iter_segments():
        address, size = segment["p_vaddr"], segment["p_memsz"]
        if segment["p_type"] == "PT_TLS":
            if segment["p_align"] > _MAX_TLS_ALIGNMENT:
                raise BadInput(
                    f"A thread-local variable is aligned to {segment['p_align']} bytes. Align "
                    f"thread-local variables to {_MAX_TLS_ALIGNMENT} at most."
                )
            fields["tls_size"] = size + -size % max(segment["p_align"], 8)
        if segment["p_type"] != "PT_LOAD":
            continue
        if (
            not len(image) <= address - PROGRAM_BASE <= most_bytes
            or segment["p_filesz"] > most_bytes
        ):
            raise BadInput("The program's initialised data does not fit: raise machine.memory.")
        image += bytes(address - PROGRAM_BASE - len(image)) + segment.data()
        if segment["p_flags"] & P_FLAGS.PF_W:
            fields |= {"data_start": address, "data_end": address + size}
    if fields["data_end"] > _MAX_PROGRAM_END or fields["tls_size"] > _MAX_TLS_SIZE:
        raise BadInput(
            "The program is past a limit: 2 GiB of globals, or 4 MiB of thread-locals. "
            "Take large arrays from malloc."
        )

    values = {symbol.name: symbol.value for symbol in symbols_in(program, longest=32)}
    fields |= {key: values[name] for key, name in _SYMBOLS.items()}
    own = {f"own_{key}": values.get(f"__rp_{key}", 0) for key in _OWN_DATA}
    return _Loaded(bytes(image), fields, own)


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


def step_limit_of(context: Context) -> int:
    return context.timeout_ms * STEPS_PER_MS
