"""A unit is one compiled source as IR, before it has hooks, with the text that it came from.

Object files, libraries and programs all carry their units. So a program can be given the hooks of
either order, or a later ringprint's, when its sources and its build are gone.
"""

import dataclasses
import functools
import itertools
import json
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import zstandard

from ringprint.base.errors import BadInput
from ringprint.build.objects import read_symbols
from ringprint.build.program import variables_of

SECTION = ".ringprint.units"  # `ld -r` joins these end to end, and each unit stays whole
_MAGIC, _VERSION = b"ringunit", 1
_HEAD = struct.Struct("<8sIQQQ")  # and the sizes of its facts, its module and its files


@dataclass(frozen=True)
class Unit:
    name: str  # its source's
    runtime: int  # whose headers it was compiled against
    defined: list[str]
    needed: list[str]
    variables: list[str]  # those of `needed` that are no functions
    file_sizes: dict[str, int]
    is_shared: bool  # it came by way of a shared library
    packed_module: bytes
    packed_files: bytes

    @classmethod
    def of(
        cls, name: str, runtime: int, module: str, code: bytes, files: Mapping[str, bytes]
    ) -> Self:
        symbols = read_symbols(code)
        pack = zstandard.ZstdCompressor(write_checksum=True).compress
        return cls(
            name,
            runtime,
            sorted(symbols.defined),
            sorted(symbols.needed),
            variables_of(module),
            {name: len(text) for name, text in files.items()},
            False,
            pack(module.encode(errors="surrogateescape")),
            pack(b"".join(files.values())),
        )

    @functools.cached_property
    def module(self) -> str:
        return self._unpacked(self.packed_module).decode(errors="surrogateescape")

    @property
    def files(self) -> dict[str, bytes]:
        texts = self._unpacked(self.packed_files)
        bounds = itertools.pairwise(itertools.accumulate(self.file_sizes.values(), initial=0))
        return {name: texts[a:b] for name, (a, b) in zip(self.file_sizes, bounds, strict=True)}

    def encode(self) -> bytes:
        facts = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[:-2]}
        parts = json.dumps(facts).encode(), self.packed_module, self.packed_files
        return _HEAD.pack(_MAGIC, _VERSION, *map(len, parts)) + b"".join(parts)

    def _unpacked(self, data: bytes) -> bytes:
        try:
            return zstandard.decompress(data)
        except (zstandard.ZstdError, MemoryError):
            raise BadInput(
                f"What was compiled from {self.name} is damaged. Build it again."
            ) from None


def decode_units(data: bytes, where: str) -> Iterator[Unit]:
    at = 0
    while at < len(data):
        try:
            magic, version, *sizes = _HEAD.unpack_from(data, at)
            start, module, files, at = itertools.accumulate(sizes, initial=at + _HEAD.size)
            if magic != _MAGIC or at > len(data):
                raise ValueError
            if version != _VERSION:
                raise BadInput(f"{where} comes from a later ringprint. Build it again.")
            packed = {"packed_module": data[module:files], "packed_files": data[files:at]}
            yield Unit(**json.loads(data[start:module]) | packed)
        except (ValueError, TypeError, struct.error):
            raise BadInput(f"{where} is damaged. Build it again.") from None
