"""What an x86-64 instruction in AT&T syntax does with its operand in memory."""

import re
from collections.abc import Sequence

from ringprint.build.accesses import Hook

_READ, _WRITE, _UPDATE = Hook.READ, Hook.WRITE, Hook.READ | Hook.WRITE
_SUFFIXES = {"b": 1, "w": 2, "l": 4, "q": 8}
_REGISTERS = {
    r"[abcd][lh]|(si|di|bp|sp)l|r\d+b": 1,
    r"[abcd]x|si|di|bp|sp|r\d+w": 2,
    r"e[a-z]{2}|r\d+d": 4,
    r"r[a-z]{2}|r\d+|mm\d": 8,
    r"xmm\d+": 16,
}
_CONDITION = r"n?(?:[abgl]e?|[ceopsz])|p[eo]"

# Each family has what it does to memory as its last operand. As any other, memory is only read.
# These are as wide as their suffix says, or else as their register.
_INTEGER = {
    r"mov|movabs|movnti|movbe": _WRITE,
    r"ad[cd]|sbb|sub|and|x?or|inc|dec|neg|not|xadd|xchg|cmpxchg|bt[crs]|sh[lr]d": _UPDATE,
    r"s[ah][lr]|r[co][lr]": _UPDATE,
    rf"cmp|test|bt|i?mul|i?div|bs[fr]|(?:pop|lz|tz)cnt|cmov(?:{_CONDITION})|cvtsi2s[sd]": _READ,
}
_SHIFT = re.compile(r"s[ah][lr]|r[co][lr]")  # whose register is the count
_X87 = r"f(?:ld|add|subr?|mul|divr?|comp?)"
_X87_INTEGER = r"fi(?:ld|add|subr?|mul|divr?|comp?)"
# These have a size of their own. The first that matches counts.
_SIZED = {
    rf"set(?:{_CONDITION})b?": (1, _WRITE),
    r"mov[sz]b[wlq]": (1, _READ),
    r"mov[sz]w[lq]|pinsrw": (2, _READ),
    r"movslq": (4, _READ),
    r"cmpxchg8b": (8, _UPDATE),
    r"cmpxchg16b": (16, _UPDATE),
    r"pushq?|callq?|jmpq?": (8, _READ),
    r"popq?": (8, _WRITE),
    rf"fldcw|{_X87_INTEGER}s": (2, _READ),
    r"fn?st[cs]w|fist(?:t?p)?s": (2, _WRITE),
    rf"ldmxcsr|{_X87}s|{_X87_INTEGER}l": (4, _READ),
    r"stmxcsr|fstp?s|fist(?:t?p)?l": (4, _WRITE),
    rf"{_X87}l|fild(?:ll|q)": (8, _READ),
    r"fstp?l|fistt?p(?:ll|q)": (8, _WRITE),
    r"fldt": (10, _READ),
    r"fstpt": (10, _WRITE),
    r"fldenv": (28, _READ),
    r"fn?stenv": (28, _WRITE),
    r"frstor": (108, _READ),
    r"fn?save": (108, _WRITE),
    r"fxrstor(?:64|q)?": (416, _READ),
    r"fxsave(?:64|q)?": (416, _WRITE),
    r"cvtt?ss2s[id][lq]?": (4, _READ),
    r"cvtt?(?:sd2s[is][lq]?|ps2p[di]|pi2p[sd]|dq2pd)|movddup": (8, _READ),
    r"movd|(?:mov|add|sub|mul|div|min|max|r?sqrt|rcp|u?comi|cmp\w*)ss": (4, _WRITE),
    r"movntq|mov[lh]p[sd]|(?:mov|add|sub|mul|div|min|max|sqrt|u?comi|cmp\w*)sd": (8, _WRITE),
}
# The rest of SSE and MMX, which are as wide as their register.
_PACKED = re.compile(r"(?!v)\w+p[sd]|p\w+|movdq[au]|movntdq|lddqu|movs[hl]dup|cvt\w+")

_ONLY_AN_ADDRESS = re.compile(r"lea[wlq]?|nop[wlq]?|prefetch\w*|clflush(?:opt)?|clwb")
# These find their memory through registers that they do not name, or hand over to the kernel.
_IMPLICIT = re.compile(
    r"(?:movs|stos|lods|cmps|scas)[bwlq]?|xlatb?|maskmov\w+|syscall|sysenter|int"
)
BRANCH = re.compile(r"j\w+|loop\w*|callq?|xbegin")
SHORT_BRANCH = re.compile(r"loop\w*|j[er]cxz")
BIT_STRING = re.compile(r"bt[crs]?[wlq]?")
FENCES = {"mfence": Hook.ACQUIRE | Hook.RELEASE, "lfence": Hook.ACQUIRE, "sfence": Hook.RELEASE}
FENCES["cpuid"] = FENCES["mfence"]  # it waits for all that came before


def register_size(name: str) -> int | None:
    return next((size for names, size in _REGISTERS.items() if re.fullmatch(names, name)), None)


def only_names_memory(mnemonic: str) -> bool:
    return bool(_ONLY_AN_ADDRESS.fullmatch(mnemonic))


def hides_its_memory(mnemonic: str, operands: Sequence[str]) -> bool:
    if mnemonic == "int" and re.fullmatch(r"\$*(0x0?)?3", "".join(operands)):  # a breakpoint
        return False
    return bool(_IMPLICIT.fullmatch(mnemonic)) or (mnemonic in ("movsd", "cmpsd") and not operands)


def effect(mnemonic: str, registers: Sequence[int], *, is_last: bool) -> tuple[int, Hook] | None:
    """The size and kind of the access, given the sizes of the registers. None if it is unknown."""
    for names, (fixed, kind) in _SIZED.items():
        if re.fullmatch(names, mnemonic):
            return fixed, _marked(mnemonic, kind if is_last else _READ)
    for names, kind in _INTEGER.items():
        if found := re.fullmatch(f"({names})([bwlq]?)", mnemonic):
            telling = [] if _SHIFT.fullmatch(found[1]) else [n for n in registers if n <= 8]
            size = _SUFFIXES.get(found[2]) or max(telling, default=0)
            kind = kind if is_last or found[1] == "xchg" else _READ
            return (size, _marked(mnemonic, kind)) if size else None
    if _PACKED.fullmatch(mnemonic) and registers:
        return max(registers), _WRITE if is_last else _READ
    return None


def _marked(mnemonic: str, kind: Hook) -> Hook:
    return kind | Hook.COMPARE if mnemonic.startswith("cmpxchg") else kind
