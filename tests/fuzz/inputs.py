"""Targets for what users write or build: each reader answers, or raises a ringprint error."""

import io
import os
import re
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import zstandard
from elftools.elf.elffile import ELFFile
from ringprint import load_recording, load_scenario
from ringprint.base.errors import RingprintError
from ringprint.build import ir
from ringprint.build.instrument import instrument
from ringprint.build.objects import emit_ir
from ringprint.build.runtimes import CURRENT, open_runtime
from ringprint.driver.units import Unit, decode_units
from ringprint.elf.budget import Budget
from ringprint.elf.dynamic import Unloadable, read_linking
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.elf.kernels import is_linux, multiboot_of
from ringprint.elf.module import Module
from ringprint.engines import engine_of
from ringprint.engines.rings.protocol import embeds_recorder
from ringprint.evidence.signing import Envelope, PrivateKey
from ringprint.policy import tokens
from ringprint.races.detector import open_detector
from ringprint.recording import archive
from ringprint.recording.story import Story, StoryLine
from ringprint.scenario.grid import Grid
from ringprint.soak.folder import digests_in
from support import PROGRAMS, ROOT, linux, record, tiny_images

from fuzz.evidence import GOLDENS, patches, resealed


def patched(elf, data):
    """The first byte chooses a section or the headers, and the rest is patches to that."""
    sections = ELFFile(io.BytesIO(elf)).iter_sections()
    spans = [
        (0, 1024),
        (len(elf) - 2048, 2048),
        *((s["sh_offset"], s["sh_size"]) for s in sections),
    ]
    start, size = spans[data.ljust(1, b"\0")[0] % len(spans)]
    edited = bytearray(elf)
    for offset, byte in patches(data[1:]):
        edited[(start + offset % (size or 1)) % len(elf)] = byte
    return bytes(edited)


class ScenarioTarget:
    def __init__(self, folder):
        self.folder = Path(shutil.copytree(ROOT / "scenarios", folder / "scenarios"))
        self.texts = [path.read_bytes() for path in sorted(self.folder.glob("*.toml"))]

    def seeds(self):
        return self.texts

    def __call__(self, data):
        data = data.replace(b"/", b"-").replace(b"\\u", b"u")  # or a pattern could walk the host
        (self.folder / "edited.toml").write_bytes(data)
        with suppress(RingprintError):
            first = next(iter(Grid(load_scenario(self.folder / "edited.toml"))))
            assert first.title
            assert first.scenario.to_toml()


class StoredTarget:
    """A token, a soak's journal, a story, a command's archive, and a compiled unit."""

    def __init__(self, folder):
        self.folder, self.key = folder, PrivateKey.from_private_bytes(bytes(32))
        self.readers = self._token, self._journal, self._story, self._archive, self._units

    def seeds(self):
        kinds = archive.EntryKind
        entries = [archive.Entry(kind, "/a", b"b=c\0") for kind in kinds]
        empty = zstandard.compress(b"")
        yield b"\0" + Envelope.decode((GOLDENS / "any.token").read_bytes()).payload
        yield b"\1" + (GOLDENS / "night" / "soak.json").read_bytes()
        yield (
            b"\2" + Story((StoryLine(0, "reads"), StoryLine(1, "writes", conflicts=(0,)))).encode()
        )
        yield b"\3" + zstandard.decompress(archive.pack(entries))
        yield b"\4" + Unit("a.c", 2, ["a"], ["b"], [], {"a.c": 0}, False, empty, empty).encode()

    def __call__(self, data):
        with suppress(RingprintError):
            self.readers[data.ljust(1, b"\0")[0] % len(self.readers)](data[1:])

    def _token(self, payload):
        token = Envelope.sign(tokens.PAYLOAD_TYPE, payload, self.key).encode().decode()
        with suppress(ValueError):
            assert not tokens.check_token(token, ()).is_trusted

    def _journal(self, data):
        (self.folder / "soak.json").write_bytes(resealed(data) or data)
        assert digests_in(self.folder)

    def _story(self, data):
        with suppress(ValueError):
            story = Story.decode(data)
            assert Story.decode(story.encode()) == story

    def _archive(self, data):
        read = archive.Archive(zstandard.compress(data))
        assert zstandard.decompress(archive.pack(read.entries)) == data
        assert isinstance((read.argv, read.env, read.stdin, read.program, read.memory), tuple)

    def _units(self, data):
        for unit in decode_units(data, "a.o"):
            assert sorted({*unit.defined, *unit.needed, *unit.variables, *unit.files}) is not None
            assert next(decode_units(unit.encode(), "a.o")).module == unit.module


class KernelTarget:
    def __init__(self, folder):
        self.kernel = tiny_images.ticker()

    def seeds(self):
        yield b"\0" + b"ffffffff81000000 T _text\nffffffff81000010 d pid_max\n"
        yield from (bytes([1, number]) + b"\0\0\7" for number in range(12))

    def __call__(self, data):
        is_elf, rest = data.ljust(1, b"\0")[0] % 2, data[1:]
        kernel = patched(self.kernel, rest) if is_elf else rest
        symbols = KernelSymbols(kernel)
        for name in symbols.names()[:20]:
            for address in symbols.addresses(name):
                symbols.name(address), symbols.names_in(symbols.physical(address), 4096)
        with suppress(RingprintError):
            multiboot_of(kernel), is_linux(kernel), embeds_recorder({"kernel": kernel})


class ExecutableTarget:
    def __init__(self, folder):
        self.path = folder / "executable"
        linux.cc(PROGRAMS / "bugs" / "lost_update.c", self.path, "-g")
        self.elf = self.path.read_bytes()
        table = ELFFile(io.BytesIO(self.elf)).get_section_by_name(".symtab")
        self.addresses = [table.get_symbol_by_name(n)[0]["st_value"] for n in ("main", "hits")]

    def seeds(self):
        return [bytes([number]) + b"\0\0\7" for number in range(0, 40, 3)]

    def __call__(self, data):
        elf = patched(self.elf, data)
        self.path.write_bytes(elf)
        with suppress(Unloadable):
            read_linking(self.path)
        module = Module(elf, Budget(1_000_000))
        for address in self.addresses:
            module.function(address), module.variable(address), module.users_place(address + 8)
            if datum := module.datum(address, 4):
                assert isinstance(datum.show(7, 4), str)


class PassTarget:
    """clang writes the IR, so only what a source can put between its quotes is varied."""

    SOURCE = """
        extern int shared __asm__("@1@"), callee(const char *) __asm__("@2@");
        __attribute__((section("@3@"))) int function(int *p) {
            __asm__ volatile("@0@" : "+m"(*p) : : "memory");
            for (*p = shared; callee("@4@");) shared++;
            return *p;
        }
    """

    def __init__(self, folder):
        (folder / "a.c").write_text(self.SOURCE)
        with open_runtime(CURRENT) as self.runtime:
            self.module = emit_ir("a.c", ["-O1", "-g"], folder, self.runtime)
        self.hooks = self._hooks(self.module)

    def seeds(self):
        assembly = b"1: lock btsl $0, %0; jnc 2f; pause; jmp 1b; 2:", b"movq 8(%rdi,%rsi,4), %rax"
        yield from (b"\0" + text for text in assembly)
        names = b"a = load i32, ptr %0", b"call void @llvm.memcpy(", b"), !dbg !1 ; }\n"
        yield from (bytes([place]) + name for place in range(1, 5) for name in names)

    def _hooks(self, module):
        hooked = instrument(module, "memory", self.runtime, is_program=True)
        return len(re.findall(r"^  .*call .*asm sideeffect", hooked, re.MULTILINE))

    def __call__(self, data):
        place, text = data.ljust(1, b"\0")[0] % 5, os.fsdecode(data[1:].replace(b"\0", b""))
        text = text.replace("$", "$$").replace("%0", "$0")  # clang refuses any other operand
        module = self.module.replace(f"@{place}@", " " + ir.quote(text))
        if place:
            assert self._hooks(module) == self.hooks
        else:
            with suppress(RingprintError):
                self._hooks(module)


class TraceTarget:
    """The kernel of a stranger's recording may send anything to the race detector, which is C."""

    def __init__(self, folder):
        made = record(PROGRAMS / "bugs" / "lost_update.c", folder / "rec", "--scheduler", "seeded")
        self.recording, pieces = load_recording(made["recording"]), []
        engine_of(self.recording.context).trace(self.recording, pieces.append, None)
        self.trace = b"".join(pieces)

    def seeds(self):
        return [b"", struct.pack("<HB", 40, 255)]

    def __call__(self, data):
        trace = bytearray(self.trace)
        for offset, byte in patches(data):
            trace[offset % len(trace)] = byte
        with suppress(RingprintError), open_detector(self.recording) as detector:
            detector.feed(bytes(trace))
            assert data or detector.report.races
