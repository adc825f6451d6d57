"""Every intrinsic of LLVM 19 that can touch memory, and how it becomes loads and stores."""

import re
from collections.abc import Sequence

from ringprint.build import ir
from ringprint.build.accesses import FENCE_POINTER

_DECLARED = re.compile(r"^declare [^@]*@llvm\.([\w.]+)\(.* #(\d+)$", re.MULTILINE)
_WITHOUT_MEMORY = re.compile(
    r"^attributes #(\d+) = .* memory\((?:none|inaccessiblemem: \w+)\)", re.MULTILINE
)
_LEFT_AS_THEY_ARE = (
    # The rewriter makes calls of these.
    r"mem(cpy|move|set)\..*",
    # These touch nothing, or only constants or the thread's own frame.
    r"(lifetime|invariant|prefetch|stacksave|stackrestore|va_end|load\.relative)(\..*)?",
    r"read(cycle|steady)counter|(debug|ubsan)trap|clear_cache|(read|read_volatile|write)_register.*",
    r"eh\.(dwarf\.cfa|unwind\.init)|get\.dynamic\.area\.offset.*",
    r"x86\.(flags\..*|rdtscp?|mmx\.emms|sse2\.clflush)",
    # The guest's CPU lacks or forbids these, so they fault first. Code that asks cpuid avoids them.
    r"x86\.(avx.*|xsave.*|xrstor.*|x[gs]etbv|x(begin|end|abort|test)|rd(rand|seed)\..*|int)",
    r"x86\.((rd|wr)([fg]sbase\..*|pkru)|rdp(id|mc)|cl(flushopt|wb|demote)|sse3\.(monitor|mwait))",
    r"x86\.(serialize|tpause|umonitor|umwait|(ld|st)tilecfg.*|tile.*|tdp.*)",
)
_AS_ASSEMBLY = {
    "x86.sse2.pause": "pause",
    "x86.sse2.mfence": "mfence",
    "x86.sse2.lfence": "lfence",
    "x86.sse.sfence": "sfence",
}
# These work on a temporary, of which these bytes are copied before, or after.
_READS = {"x86.sse.ldmxcsr": range(4), "x86.fxrstor": range(416), "eh.sjlj.longjmp": range(24)}
_WRITES = {"x86.sse.stmxcsr": range(4), "x86.fxsave": range(416), "eh.sjlj.setjmp": range(8, 16)}
_VA_LIST, _WINDOWS_VA_LIST = 24, 8
# The places of the address and the mask among the arguments. The other vector holds the values.
_MASKED = {
    "masked.load": (0, 2),
    "masked.gather": (0, 2),
    "masked.expandload": (0, 1),
    "masked.store": (1, 3),
    "masked.scatter": (1, 3),
    "masked.compressstore": (1, 2),
}
_BYTE_MASKED = {"x86.sse2.maskmov.dqu": "<16 x i8>", "x86.mmx.maskmovq": "<8 x i8>"}

Typed = tuple[str, str]  # a type and a value


class Intrinsics:
    def __init__(self, module: str) -> None:
        groups = set(_WITHOUT_MEMORY.findall(module))
        self._without_memory = {name for name, n in _DECLARED.findall(module) if n in groups}

    def is_left(self, name: str) -> bool:
        return name in self._without_memory or any(re.fullmatch(p, name) for p in _LEFT_AS_THEY_ARE)


def lower(call: ir.Call, writer: ir.Writer) -> bool:
    """Writes what takes the place of a call of an intrinsic. False if that is not known."""
    name, arguments = call.callee.removeprefix("@llvm."), call.arguments
    family = ".".join(name.split(".")[:2])
    if name in _AS_ASSEMBLY:
        writer.add(_assembly(_AS_ASSEMBLY[name]))
    elif name == "x86.sse3.ldu.dq":
        writer.add(f"{call.result} = load <16 x i8>, ptr {arguments[0][1]}, align 1")
    elif name == "x86.mmx.movnt.dq":
        writer.add(f"store x86_mmx {arguments[1][1]}, ptr {arguments[0][1]}, align 1")
    elif name.startswith("va_copy"):
        _copy(arguments[0][1], arguments[1][1], range(_VA_LIST), writer)
    elif name.startswith("va_start"):
        size = _WINDOWS_VA_LIST if " win64cc " in writer.function.header else _VA_LIST
        _through_temporary(call, None, range(size), writer)
    elif (plain := name.removesuffix("64")) in _READS | _WRITES:
        if name == "eh.sjlj.longjmp":  # it can close a loop
            writer.add(_assembly("pause"))
        _through_temporary(call, _READS.get(plain), _WRITES.get(plain), writer)
    elif type_ := _BYTE_MASKED.get(name):
        data, signs = (writer.value(f"bitcast {t} {v} to {type_}") for t, v in arguments[:2])
        mask = writer.value(f"icmp slt {type_} {signs}, zeroinitializer")
        _by_lane(call, (type_, data), arguments[2], mask, writer)
    elif family in _MASKED:
        address, mask_at = _MASKED[family]
        values = arguments[-1 if call.result else 0]
        _by_lane(call, values, arguments[address], arguments[mask_at][1], writer)
    else:
        return False
    return True


def _assembly(text: str) -> str:
    return f'call void asm sideeffect "{text}", "~{{memory}}"()'


def _copy(to: str, source: str, span: Sequence[int], writer: ir.Writer) -> None:
    type_ = f"<{len(span) // 4} x i32>"
    to, source = (
        writer.value(f"getelementptr i8, ptr {pointer}, i64 {span[0]}") for pointer in (to, source)
    )
    data = writer.value(f"load {type_}, ptr {source}, align 1")
    writer.add(f"store {type_} {data}, ptr {to}, align 1")


def _through_temporary(
    call: ir.Call, reads: range | None, writes: range | None, writer: ir.Writer
) -> None:
    ((_, pointer),) = call.arguments
    temporary = writer.temporary("[512 x i8]" if "x86.fx" in call.callee else "[32 x i8]")
    if reads:
        _copy(temporary, pointer, reads, writer)
    returning = f"{call.result} = call i32" if call.result else "call void"
    # A long jump would find the temporary by the frame pointer, after it has replaced that.
    writer.add(f"{returning} {call.callee}(ptr {writer.opaque(temporary)})")
    if writes:
        _copy(pointer, temporary, writes, writer)


def _by_lane(call: ir.Call, values: Typed, address: Typed, mask: str, writer: ir.Writer) -> None:
    """A lane that is masked off goes somewhere harmless, so it can neither fault nor race."""
    (type_, vector), (address_type, base) = values, address
    lanes, element = type_[1:-1].split(" x ", 1)
    elsewhere = FENCE_POINTER if call.result else writer.temporary(element)
    is_packed, offset = "expandload" in call.callee or "compressstore" in call.callee, "0"
    for lane in range(int(lanes)):
        is_on = writer.value(f"extractelement <{lanes} x i1> {mask}, i64 {lane}")
        if address_type.startswith("<"):
            own = writer.value(f"extractelement {address_type} {base}, i64 {lane}")
        else:
            own = writer.value(f"getelementptr {element}, ptr {base}, i64 {offset}")
        step = writer.value(f"zext i1 {is_on} to i64") if is_packed else "1"
        offset = writer.value(f"add i64 {offset}, {step}")
        pointer = writer.value(f"select i1 {is_on}, ptr {own}, ptr {elsewhere}")
        given = writer.value(f"extractelement {type_} {vector}, i64 {lane}")
        if call.result:
            loaded = writer.value(f"load {element}, ptr {pointer}, align 1")
            chosen = writer.value(f"select i1 {is_on}, {element} {loaded}, {element} {given}")
            vector = writer.value(f"insertelement {type_} {vector}, {element} {chosen}, i64 {lane}")
        else:
            writer.add(f"store {element} {given}, ptr {pointer}, align 1")
    if call.result:
        writer.add(f"{call.result} = freeze {type_} {vector}")
