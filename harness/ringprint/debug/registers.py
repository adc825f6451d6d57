"""Tells gdb which registers there are, and packs their values for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ringprint.recording.contents import CPU_STATE, GENERAL, REGISTER_BYTES

Registers = Mapping[str, int]  # by their names in a CPU_STATE

ERRNO_LOCATION = "errno_location"  # no register, but a value that differs for each thread

_FIELDS = {
    name: slice(offset - CPU_STATE.itemsize, offset + kind.itemsize - CPU_STATE.itemsize or None)
    for name, (kind, offset, *_) in (CPU_STATE.fields or {}).items()
    if offset >= CPU_STATE.itemsize - REGISTER_BYTES
}
_FLAGS = {"CF": 0, "PF": 2, "AF": 4, "ZF": 6, "SF": 7, "TF": 8, "IF": 9, "DF": 10, "OF": 11}
_LANES = {
    "v4_float": ("ieee_single", 4),
    "v2_double": ("ieee_double", 2),
    **{f"v{128 // bits}_int{bits}": (f"int{bits}", 128 // bits) for bits in (8, 16, 32, 64)},
}
_TYPES = {
    "core": '<flags id="flags" size="4">'
    + "".join(f'<field name="{name}" start="{bit}" end="{bit}"/>' for name, bit in _FLAGS.items())
    + "</flags>",
    "sse": "".join(f'<vector id="{id}" type="{t}" count="{n}"/>' for id, (t, n) in _LANES.items())
    + '<union id="vector">'
    + "".join(f'<field name="{id}" type="{id}"/>' for id in _LANES)
    + '<field name="uint128" type="uint128"/></union>',
}


class _Register(NamedTuple):
    feature: str
    name: str  # gdb's
    source: str  # in Registers
    bits: int
    type: str


def unpacked(state: bytes) -> dict[str, int]:
    """Of a CPU_STATE, or of just its registers."""
    return {name: int.from_bytes(state[at], "little") for name, at in _FIELDS.items()}


@dataclass(frozen=True)
class Description:
    is_kernel: bool = False
    is_wide: bool = True  # or else gdb takes the code for 32-bit

    @cached_property
    def xml(self) -> bytes:
        features: dict[str, str] = {}
        for feature, name, _, bits, type_ in self._registers:
            features.setdefault(feature, _TYPES.get(feature, ""))
            group = ' group="system"' * (name == ERRNO_LOCATION)
            features[feature] += f'<reg name="{name}" bitsize="{bits}" type="{type_}"{group}/>'
        parts = (f'<feature name="org.gnu.gdb.i386.{n}">{v}</feature>' for n, v in features.items())
        head = f"<architecture>{'i386:x86-64' if self.is_wide else 'i386'}</architecture>"
        head += f"<osabi>{'none' if self.is_kernel else 'GNU/Linux'}</osabi>"
        return f"<target>{head}{''.join(parts)}</target>".encode()

    def source_of(self, number: int) -> str:
        return self._registers[number].source

    def pack(self, values: Registers, number: int | None = None) -> str:
        """One register, or all that gdb is to get at once."""
        usual = (each for each in self._registers if each.name != ERRNO_LOCATION)
        return "".join(
            (values[source] % (1 << bits)).to_bytes(bits // 8, "little").hex()
            if source in values
            else "x" * (bits // 4)
            for _, _, source, bits, _ in (usual if number is None else [self._registers[number]])
        )

    @cached_property
    def _registers(self) -> list[_Register]:
        bits, names = 64 if self.is_wide else 32, list(_FIELDS)

        def of(feature: str, first: str, last: str, bits: int, type_: str) -> list[_Register]:
            chosen = names[names.index(first) : names.index(last) + 1]
            return [_Register(feature, name, name, bits, type_) for name in chosen]

        types = {"rbp": "data_ptr", "rsp": "data_ptr", "rip": "code_ptr"}
        narrow = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi")
        registers = [
            _Register("core", n if self.is_wide else f"e{n[1:]}", n, bits, types.get(n, "int"))
            for n in (*(GENERAL if self.is_wide else narrow), "rip")
        ]
        registers += of("core", "eflags", "eflags", 32, "flags") + of("core", "cs", "gs", 32, "int")
        registers += of("core", "st0", "st7", 80, "i387_ext") + of(
            "core", "fctrl", "fop", 32, "int"
        )
        registers += of("sse", "xmm0", "xmm15" if self.is_wide else "xmm7", 128, "vector")
        registers += of("sse", "mxcsr", "mxcsr", 32, "int")
        registers += of("segments", "fs_base", "gs_base", bits, "int")
        if self.is_kernel:
            return registers + of("system", "k_gs_base", "efer", bits, "int")
        return [
            *registers,
            _Register("linux", "orig_rax", "orig_rax", 64, "int"),
            _Register("thread", ERRNO_LOCATION, ERRNO_LOCATION, 64, "data_ptr"),
        ]
