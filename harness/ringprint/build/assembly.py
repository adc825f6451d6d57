"""Places hooks inside assembly, before each instruction that touches memory or can close a loop.

These hooks keep every register and flag, so a statement's constraints stay as they are. What gets
no hook is reported, and never passed over.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ringprint.build import ir, x86
from ringprint.build.accesses import FENCE_ADDRESS, Hook, Manner

_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|/\*.*?\*/|(?:#|//)[^\n]*|.', re.DOTALL)
_DIALECTS = re.compile(r"\$\$|\$\((.*?)(?:\$\|.*?)?\$\)", re.DOTALL)
_LABEL = re.compile(r"(?:[\w.$]|\$\{[^}]*\})+\s*:\s*")
_PREFIXES = re.compile(r"(?:(?:lock|rep\w*|xacquire|xrelease|notrack)\b[\s/]*)*", re.IGNORECASE)
_REFERENCE = re.compile(r"\$\$|\$(\d+)|\$\{(\d+)(?::(\w))?\}")
_MODIFIERS = {"b": 1, "h": 1, "w": 2, "k": 4, "q": 8, "x": 16}
_FORWARD = re.compile(r"\d+f|\$\{\d+:l\}")  # the compiler knows where a C label leads
_ON_THE_STACK = re.compile(r"[^:]*\(%[er]sp\)")
_LINKERS_TABLE = re.compile("@got", re.IGNORECASE)  # which is constant
_COUNTS_BYTES = re.compile(r"(?<![\w.$}])\.(?![\w.$])|(?:^|[\s,*])[-+]?\d+\(%rip\)")
_ADDRESS_OF = re.compile(r"(?:lea[lq]?\s+|mov\w*\s+\$\$)((?:[\w.]|\$\{:\w+\})+)")
_SECTION = re.compile(r"\.(text|data|bss|section|pushsection|popsection|previous)\b\s*(.*)")
_EMITS_NO_CODE = re.compile(
    r"\.(?:(?:p2|b)?align|cfi_\w+|globa?l|local|weak|hidden|protected|type|size|set|equ|symver"
    r"|l?comm|file|loc|ident|att_syntax|code64|rept|endr)\b|[\w.]+\s*="
)
_ORDERED = Hook.ATOMIC | Hook.ACQUIRE | Hook.RELEASE
_FENCE = Hook.READ | Hook.ATOMIC | Hook.FENCE
_LOCKED = Manner.SEQ_CST | Manner.FAILS_ACQUIRE | Manner.FAILS_SEQ_CST
_EXPECTS = {"cmpxchg8b": ("movl %eax", "movl %edx"), "cmpxchg16b": ("movq %rax", "movq %rdx")}


class NoSuchOperand(Exception):
    """A statement refers to the operand of this number, and has fewer."""


class Kind(Enum):
    VALUE = auto()  # a register, a number, or a copy in the function's own frame
    NUMBER = auto()
    MEMORY = auto()


@dataclass(frozen=True)
class Operand:
    """What `$N` stands for."""

    kind: Kind
    size: int
    is_output: bool = False


@dataclass(frozen=True)
class Hooked:
    text: str
    unseen: tuple[str, ...] = ()  # the instructions that may touch memory with no hook


def place_hooks(
    text: str, operands: Sequence[Operand] | None, *, is_barrier: bool, orders_memory: bool
) -> Hooked:
    """`operands` is None outside a function, where a dollar sign is no reference to one.

    In a barrier, which the compiler moves no access across, a plain load or store is how an
    acquire or a release is written for x86. Without `orders_memory`, only atomics get hooks.
    """
    if operands is None:
        inner = place_hooks(
            text.replace("$", "$$"), (), is_barrier=True, orders_memory=orders_memory
        )
        return Hooked(inner.text.replace("$$", "$"), inner.unseen)
    statements = list(_statements(_DIALECTS.sub(lambda m: m[0] if m[1] is None else m[1], text)))
    placer = _Placer(operands, is_barrier, orders_memory)
    if obscure := _first_obscure(statements):
        return Hooked("\n".join([*placer.declared(), text]), (_readable(obscure),))
    lines = [new for line, code in statements for new in (placer.hooked(line) if code else [line])]
    is_changed = lines != [line for line, _ in statements]
    return Hooked("\n".join(lines) if is_changed else text, tuple(map(_readable, placer.unseen)))


def _statements(text: str) -> Iterator[tuple[str, bool]]:
    """Each label, directive and instruction with its prefixes, and whether it adds to the code."""
    tokens = (token for token in _TOKEN.findall(text) if not token.startswith(("/*", "//", "#")))
    lines = "".join("\n" if token == ";" else token for token in tokens).split("\n")
    sections, previous, prefixes = [True], True, ""
    for line in map(str.strip, lines):
        while label := _LABEL.match(line):
            yield label[0].strip(), False
            line = line[label.end() :]
        if change := _SECTION.match(line):
            is_code = bool(re.match(r'\.text|\.\w+\s+(?:"?\.text|.*,\s*"\w*x)', line))
            is_code, previous = previous if change[1] == "previous" else is_code, sections[-1]
            if change[1] == "popsection":
                sections = sections[:-1] or sections
            else:
                sections = [*(sections if change[1] == "pushsection" else sections[:-1]), is_code]
            yield line, False
        elif _PREFIXES.fullmatch(line):
            prefixes += line and f"{line} "
        else:
            yield prefixes + line, sections[-1] and not _EMITS_NO_CODE.match(line)
            prefixes = ""
    if prefixes:
        yield prefixes, True


def _first_obscure(statements: list[tuple[str, bool]]) -> str | None:
    """Raw bytes, macros, another syntax or counted distances, which a hook could break."""
    code = [line for line, is_code in statements if is_code]
    # A jump to an address that is computed from a label counts on the sizes of what follows that.
    labels = {line.rstrip(": ") for line, _ in statements if line.endswith(":")}
    taken = (found[1] for line in code if (found := _ADDRESS_OF.match(line)))
    is_computing = any(re.sub(r"(?<=\d)[fb]$", "", name) in labels for name in taken)
    for line in code:
        if line.startswith(".") or _PREFIXES.fullmatch(line) or _COUNTS_BYTES.search(line):
            return line
        if is_computing and re.match(r"(?:jmp|call)q?\s+\*", line):
            return line
    return None


def _readable(statement: str) -> str:
    """With operands as the source has them."""
    written = _REFERENCE.sub(
        lambda m: f"%{m[3] or ''}{m[1] or m[2]}" if m[0] != "$$" else "$", statement
    )
    return " ".join(written.split())


class _Placer:
    def __init__(self, operands: Sequence[Operand], is_barrier: bool, orders_memory: bool) -> None:
        self._operands = operands
        self._is_barrier = is_barrier
        self._orders_memory = orders_memory
        self.unseen: list[str] = []

    def declared(self) -> list[str]:
        """Hooks for the memory that the constraints name, where the instructions say nothing."""
        named = [(n, each) for n, each in enumerate(self._operands) if each.kind is Kind.MEMORY]
        return [
            line
            for n, each in sorted(named, key=lambda pair: pair[1].is_output)
            for line in self._access(
                f"${n}", each.size, Hook.WRITE if each.is_output else Hook.READ, Manner.UNSEEN
            )
        ]

    def hooked(self, statement: str) -> list[str]:
        prefix = _PREFIXES.match(statement)
        assert prefix  # it matches the empty string too
        prefixes, body = prefix[0].lower(), statement[prefix.end() :]
        mnemonic, rest = [*body.split(maxsplit=1), ""][:2]
        mnemonic, operands = mnemonic.lower(), ir.split(rest) if rest else []

        if mnemonic == "pause" or (mnemonic == "nop" and "rep" in prefixes):
            return ["rp_asm_pause"]
        if mnemonic in x86.FENCES:
            return [*_fence(x86.FENCES[mnemonic]), statement]
        if x86.hides_its_memory(mnemonic, operands):
            self.unseen.append(statement)
            is_step = mnemonic == "syscall" or not self._orders_memory
            return [*([] if is_step else [before_unseen()]), *self.declared(), statement]
        if x86.BRANCH.fullmatch(mnemonic):
            return self._branch(statement, mnemonic, rest.strip())
        if operands[-1:] == ["%rsp"] and operands[0] != "%rbp" and re.match("mov|xchg", mnemonic):
            self.unseen.append(statement)  # pushes have no hooks, on whatever stack
        hooks = self._hooks(statement, mnemonic, operands, "lock" in prefixes)
        if mnemonic in ("cmpxchg8b", "cmpxchg16b"):
            hooks += ["jmp 7203f", "7203:"]  # QEMU 7.2 spoils the flags unless they start a block
        return [*hooks, statement]

    def _branch(self, statement: str, mnemonic: str, target: str) -> list[str]:
        hooks = [] if _FORWARD.fullmatch(target) else ["rp_asm_tick"]
        if target.startswith("*"):
            hooks += self._hooks(statement, mnemonic, [target[1:]], is_locked=False)
        if x86.SHORT_BRANCH.fullmatch(mnemonic):  # hooks may put the target out of its reach
            return [*hooks, f"{mnemonic} 7203f", "jmp 7204f", "7203:", f"jmp {target}", "7204:"]
        return [*hooks, statement]

    def _hooks(
        self, statement: str, mnemonic: str, operands: list[str], is_locked: bool
    ) -> list[str]:
        memory = next(filter(self._is_memory, operands), None)
        if memory is None or x86.only_names_memory(mnemonic) or _LINKERS_TABLE.search(memory):
            return []
        if _ON_THE_STACK.fullmatch(memory):  # which a thread owns while it runs
            return _fence(_ORDERED) if is_locked else []
        registers = [size for size in map(self._register_size, operands) if size]
        effect = x86.effect(mnemonic, registers, is_last=memory == operands[-1])
        if effect is None or re.match(r"%[cdegs]s\s*:", memory):
            self.unseen.append(statement)
            return self.declared()
        size, hook = effect
        is_indexed = x86.BIT_STRING.fullmatch(mnemonic) and self._register_size(operands[0])
        bit, mixes = operands[0] if is_indexed else None, Hook.READ in hook
        before, manner = [], _LOCKED if Hook.READ | Hook.WRITE in hook else Manner.NONE
        if Hook.COMPARE in hook:
            halves = enumerate(_EXPECTS.get(mnemonic, ("movq %rax",)))
            before = [f"{move}, %fs:.LRP_EXPECTED+{n * size // 2}" for n, move in halves]
        if is_locked or mnemonic.startswith("xchg"):
            hook |= _ORDERED
        elif self._is_barrier and size <= 8 and hook == Hook.READ:
            hook |= Hook.ATOMIC | Hook.ACQUIRE
        elif self._is_barrier and size <= 8 and Hook.COMPARE not in hook:
            # `incw` can release a ticket lock. Its read is plain, so a forgotten `lock` races.
            before = self._access(memory, size, Hook.READ, manner, bit) if mixes else []
            hook = Hook.WRITE | Hook.ATOMIC | Hook.RELEASE
        return before + self._access(memory, size, hook, manner, bit, mixes=mixes)

    def _access(
        self,
        memory: str,
        size: int,
        hook: Hook,
        manner: Manner,
        bit: str | None = None,
        *,
        mixes: bool = False,
    ) -> list[str]:
        """With `mixes`, the checksum takes in what the instruction is about to load."""
        if not self._orders_memory and Hook.ATOMIC not in hook:
            return []
        offset = re.sub(r"^%fs\s*:", "", memory)
        suffix = {2: "w", 4: "l"}.get(size, "q")
        return [
            *([f"mov{suffix} {bit}, %fs:.LRP_BIT"] if bit else []),
            "rp_asm_save",
            f"leaq {offset}, %r11",
            "rp_asm_save_flags",
            *(["addq %fs:0, %r11"] if offset != memory else []),
            *([f"rp_asm_find_bit {size}"] if bit else []),
            f"rp_asm_access {size}, {int(Hook.WRITE in hook)}, {hook | size << 8:d}, {manner:d}",
            *([f"rp_asm_mix {size}"] if mixes else []),
            "rp_asm_restore",
        ]

    def _is_memory(self, operand: str) -> bool:
        if named := self._named(operand):
            declared, modifier = named
            return declared.kind is Kind.MEMORY or modifier in ("a", "c", "P", "p")
        is_number = operand.startswith("$$")
        return not is_number and not re.fullmatch(r"%\w+(?:\(\d\))?|%\$\{\d+:V\}", operand)

    def _register_size(self, operand: str) -> int | None:
        if named := self._named(operand):
            declared, modifier = named
            return _MODIFIERS.get(modifier, declared.size) if declared.kind is Kind.VALUE else None
        return x86.register_size(operand[1:].lower()) if operand.startswith("%") else None

    def _named(self, operand: str) -> tuple[Operand, str] | None:
        found = _REFERENCE.fullmatch(operand)
        if not found or found[0] == "$$":
            return None
        number = int(found[1] or found[2])
        if number >= len(self._operands):  # clang lets `%[name]2` through, as $02
            raise NoSuchOperand(number)
        return self._operands[number], found[3] or ""


def before_unseen() -> str:
    """A hook that tells a memory model of assembly which may hold any store or fence."""
    return "\n".join(_fence(Hook(0), Manner.UNSEEN))


def _fence(order: Hook, manner: Manner = Manner.NONE) -> list[str]:
    manner |= Manner.SEQ_CST if Hook.ACQUIRE | Hook.RELEASE in order else 0
    hook = _FENCE | order | 1 << 8
    address = f"movl $${FENCE_ADDRESS}, %r11d"
    return [
        "rp_asm_save",
        "rp_asm_save_flags",
        address,
        f"rp_asm_access 1, 0, {hook:d}, {manner:d}",
        "rp_asm_restore",
    ]
