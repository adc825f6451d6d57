"""Everything besides kernel and program that a run depends on. A recording's manifest holds it."""

from typing import Annotated, Literal, Self, get_args

from blake3 import blake3
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    field_validator,
    model_validator,
)

from ringprint.base.guest import Order as Order
from ringprint.recording.contents import CHECKPOINTS, EVENTS, SLICES, Contents
from ringprint.recording.layout import Syscall

Scheduler = Literal["parallel", "seeded"]
# Both are in the kernel's order: of enum check's bits, and of enum memory_model.
CheckName = Literal["heap", "sync", "races", "spurious"]
MemoryModel = Literal["sc", "tso", "c11"]
CHECKS: tuple[CheckName, ...] = get_args(CheckName)
MEMORY_MODELS: tuple[MemoryModel, ...] = get_args(MemoryModel)
Algorithm = Literal["blake3", "sha256", "fnv1a256"]
Transport = Literal["shared", "qmp", "serial"]
PerturbationKind = Literal[
    "swap-events",
    "swap-order",
    "lock-address",
    "syscall-result",
    "context-switch",
    "memory",
    "registers",
    "io",
]
Outward = Literal["*", "write", "read", "open", "clock", "entropy", "spawn"]
GuardKind = Literal["max-bytes", "path-roots"]
Route = Literal["embedded", "unmodified", "interleaved"]  # which engine boots an image
Board = Literal["pc", "q35", "microvm"]
ImagePart = Literal["kernel", "initrd", "disk", "symbols", "command"]
STORED_PARTS: tuple[ImagePart, ...] = get_args(ImagePart)
IMAGE_PARTS = STORED_PARTS[:-1]  # those that a scenario names. The last is a command's files

MAX_CPUS = 16
MIN_MEMORY, MAX_MEMORY = 64 << 20, 3 << 30
MIN_RING, MAX_RING = 16 << 10, 64 << 20
MAX_TIMEOUT_S = 7 * 24 * 3600
MAX_FILES = 4095  # and folders
MAX_INPUT_BYTES = 1 << 30  # stdin and files together
MAX_ARGUMENT_BYTES = 64 << 10
MAX_PATH_BYTES = 255
MAX_SLICE = 10**9
MAX_SWITCHES = 1 << 16
MAX_SITES, MAX_COMMAND_SWITCHES = 4096, 1000  # as the plugin's steering.h has them
MAX_HOLDS = 3  # as its holds.h has it
MAX_GRANTS, MAX_GUARDS, MAX_ROOTS, MAX_ISSUERS = 64, 16, 16, 64
MAX_TOKEN_BYTES = 4096
MAX_LINE_BYTES = 2047  # of a kernel's command line, as in Linux

# JSON numbers are exact only up to 2^53 − 1, so these are written as decimal strings.
U64 = Annotated[int, Field(ge=0, lt=1 << 64), PlainSerializer(str, when_used="json")]
Switch = tuple[Annotated[int, Field(ge=0, lt=1 << 53)], Annotated[int, Field(ge=0, lt=1 << 32)]]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
FirmwareName = Annotated[str, Field(pattern="^[a-z0-9_.-]{1,40}$")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def _check_unforgeable(algorithm: Algorithm) -> Algorithm:
    if algorithm == "fnv1a256":
        raise ValueError("anyone can forge an FNV hash")
    return algorithm


Unforgeable = Annotated[Algorithm, AfterValidator(_check_unforgeable)]


class InputFile(Record):
    name: str = Field(max_length=MAX_PATH_BYTES)  # empty for stdin; a folder's ends with /
    size: int = Field(ge=0, le=MAX_INPUT_BYTES)
    blake3: Digest


NO_INPUT = InputFile(name="", size=0, blake3=blake3().hexdigest())


def check_line(text: str) -> str:
    if not text.isprintable() or len(text.encode()) > MAX_LINE_BYTES:
        raise ValueError(f"write one line of printable text, of at most {MAX_LINE_BYTES} bytes")
    return text


def check_until(text: str) -> str:
    check_line(text.replace("\n", " ").replace("\r", " "))
    return text


Line = Annotated[str, AfterValidator(check_line)]
Until = Annotated[str, AfterValidator(check_until)]


class Image(Record):
    """What boots in place of ringprint's kernel and a program."""

    route: Route
    machine: Board
    parts: tuple[ImagePart, ...]  # the files that it has, in the order of STORED_PARTS
    append: Line
    until: Until | None  # "symbol:NAME" or "serial:TEXT"
    checkpoint_every: int | None = Field(None, ge=1, lt=1 << 53)  # instructions

    @property
    def end_symbol(self) -> str | None:
        kind, _, name = (self.until or "").partition(":")
        return name if kind == "symbol" else None

    @property
    def end_marker(self) -> bytes | None:
        kind, _, text = (self.until or "").partition(":")
        return text.encode() if kind == "serial" else None

    @model_validator(mode="after")
    def _can_boot(self) -> Self:
        if self.parts != tuple(part for part in STORED_PARTS if part in self.parts):
            raise ValueError("parts has a name twice, or out of order")
        if not {"kernel", "disk"} & set(self.parts):
            raise ValueError("it has neither a kernel nor a disk")
        if self.route == "embedded" and ("disk" in self.parts or self.until is not None):
            raise ValueError("a kernel that embeds the recorder has no disk and no until")
        if self.route == "unmodified" and not (self.end_symbol or self.end_marker):
            raise ValueError("an unmodified image ends at a symbol or a serial marker")
        if self.route == "interleaved" and self.machine == "microvm":
            raise ValueError("an interleaved machine is a pc or a q35")
        return self


def check_policy_path(path: str) -> str:
    """Leaves room for the slash that ends a folder's name."""
    if not 0 < len(path.encode()) < MAX_PATH_BYTES or not path.isprintable():
        raise ValueError(f"write from 1 to {MAX_PATH_BYTES - 1} bytes of printable text")
    return path


PolicyPath = Annotated[str, AfterValidator(check_policy_path)]


class Terms(Record):
    """What a grant allows. None sets no bound, and times are in nanoseconds since 1970."""

    syscall: Outward
    resource: PolicyPath
    thread: Annotated[int, Field(ge=0, lt=1 << 32)] | None
    not_before: U64 | None
    expires_at: U64 | None
    budget: U64 | None

    @field_validator("syscall", mode="before")
    @classmethod
    def _can_be_granted(cls, name: object) -> object:
        """A call that is known here is no sign of a later release, as an unknown one is."""
        if name in [call.label for call in Syscall] and name not in get_args(Outward):
            raise ValueError(f"{name} is never put to a policy")
        return name


class Grant(Record):
    terms: Terms
    token: str | None = Field(max_length=MAX_TOKEN_BYTES)  # None if it is written in the policy
    is_trusted: bool  # these two as they were checked before boot
    is_authentic: bool


class Guard(Record):
    kind: GuardKind
    limit: U64
    roots: tuple[PolicyPath, ...] = Field(max_length=MAX_ROOTS)


class Policy(Record):
    trusted_issuers: tuple[Digest, ...] = Field(max_length=MAX_ISSUERS)  # Ed25519 public keys
    grants: tuple[Grant, ...] = Field(max_length=MAX_GRANTS)
    guards: tuple[Guard, ...] = Field(max_length=MAX_GUARDS)


def _check_folder(path: str) -> str:
    if not path.startswith("/") or "\0" in path or len(path.encode()) >= MAX_PATH_BYTES:
        raise ValueError(f"write an absolute path of under {MAX_PATH_BYTES} bytes")
    return path


class Direct(Record):
    """How a linked program was started, if not by a ringprint command."""

    name: str  # argv[0]
    folder: Annotated[str, AfterValidator(_check_folder)]  # in which it starts
    lacks_stdin: bool  # so the first read of it ends the run


class Hold(Record):
    """A vCPU waits before an instruction of the kernel's, while the others go on."""

    site: int = Field(ge=1, lt=MAX_MEMORY)  # the instruction's offset in RAM
    skips: int = Field(ge=0, lt=1 << 32)  # how often it is executed first, since the hold before
    length: int = Field(ge=1, lt=1 << 32)  # in instructions, at most


class Variation(Record):
    """How `explore` changed the interleaving of an image."""

    start: int = Field(ge=1, lt=1 << 53)  # an instruction count
    seed: U64  # these two from there on
    slice: int = Field(ge=1, le=MAX_SLICE)
    holds: tuple[Hold, ...] = Field((), max_length=MAX_HOLDS)


class Context(Record):
    name: str  # the scenario's
    image: Image | None = None  # None for a program. An image has no arguments, stdin or files
    args: tuple[str, ...]
    env: tuple[str, ...] = ()  # a program's, each as NAME=VALUE
    stdin: InputFile
    files: tuple[InputFile, ...] = Field(max_length=MAX_FILES)
    cflags: tuple[str, ...]  # with defines and include folders
    direct: Direct | None = None

    cpus: int = Field(ge=1, le=MAX_CPUS)
    memory: int = Field(ge=MIN_MEMORY, le=MAX_MEMORY, multiple_of=1 << 20)
    ring: int = Field(ge=MIN_RING, le=MAX_RING, multiple_of=8 << 10)

    order: Order | None  # this, scheduler and entropy are None for an image
    scheduler: Scheduler | None
    seed: U64
    # From explore: in place of the seed's choices, the (turn, thread) of each switch that departs
    # from the rule in guest/search/planned.c, or for a command in the plugin's steering.c.
    plan: tuple[Switch, ...] | None = Field(None, max_length=MAX_SWITCHES)
    # Where else than at calls a command's plan may switch: instructions, by their offsets in RAM.
    sites: tuple[Annotated[int, Field(ge=0, lt=MAX_MEMORY)], ...] = Field((), max_length=MAX_SITES)
    variation: Variation | None = None  # what an image has in place of those two
    checks: tuple[CheckName, ...] = Field((), max_length=len(CHECKS))  # of the search that made it
    memory_model: MemoryModel = "sc"
    slice: int | None = Field(None, ge=1, le=MAX_SLICE)  # of an interleaved run, in instructions
    command: tuple[str, ...] | None = Field(None, min_length=1)  # a command's argv, for people
    epoch_ns: U64  # the real-time clock at the start
    entropy: Literal["real", "seeded"] | None
    timeout_ms: int = Field(ge=1, le=MAX_TIMEOUT_S * 1000)
    policy: Policy | None = None

    hash: Algorithm
    guest_hash: bool
    transport: Transport
    toolchain: str  # empty for an image that ringprint did not build
    # The kernel, libc and hooks that a program was built with. The first release wrote no number.
    runtime: int | None = Field(default_factory=lambda keys: None if keys.get("image") else 1, ge=1)
    qemu: str  # its version
    qemu_build: str | None = Field(None, max_length=200)  # its package, for an interleaved run
    firmware: dict[FirmwareName, Digest] = Field({}, max_length=8)  # for an unmodified image

    @property
    def route(self) -> Literal["program"] | Route:
        """Which engine ran it. Only engines/choice.py acts on this; readers ask `contents`."""
        return self.image.route if self.image else "program"

    @property
    def contents(self) -> Contents:
        return {"unmodified": CHECKPOINTS, "interleaved": SLICES}.get(self.route, EVENTS)

    @model_validator(mode="after")
    def _fits_its_route(self) -> Self:
        settings = self.order, self.scheduler, self.entropy
        if not self.image and None in settings:
            raise ValueError("a program has an order, a scheduler and entropy")
        is_command = self.image is not None and "command" in self.image.parts
        if is_command != (self.command is not None) or (is_command and not self.entropy):
            raise ValueError("a command has its files, its argv and entropy")
        if (self.route == "interleaved") != (self.slice is not None) or (
            is_command and not self.slice
        ):
            raise ValueError("only an interleaved run has slices, and a command is one")
        own = settings[:2] if is_command else (*settings, self.plan is not None)
        if self.image and any((*own, self.args, self.env, self.files, self.policy)):
            raise ValueError("an image has a setting that only a program can have")
        if self.sites and not (is_command and self.plan is not None):
            raise ValueError("only a command with a plan has sites")
        if self.variation and (is_command or self.route != "interleaved"):
            raise ValueError("only an interleaved image has a variation")
        if is_command and len(self.plan or ()) > MAX_COMMAND_SWITCHES:
            raise ValueError("a command's plan has more switches than any search makes")
        if (self.checks or self.memory_model != "sc") and self.scheduler != "seeded":
            raise ValueError("checks and memory models need threads that run one at a time")
        if self.direct and self.runtime in (None, 1):
            raise ValueError("only a program of run-time 2 or later is started directly")
        if self.route == "unmodified" and self.cpus > 1:
            raise ValueError("an unmodified image has one CPU")
        return self


class PlantedFault(Record):
    """A perturbation with its exact place, as struct rp_perturbation has it."""

    kind: PerturbationKind
    cpu: int = Field(ge=0, lt=MAX_CPUS)
    event: int = Field(ge=0, lt=1 << 32)
    address: U64 = 0
    value: U64 = 0
    lasting: bool = False
