"""Everything besides kernel and program that a run depends on. A recording's manifest holds it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainSerializer

Order = Literal["sync", "memory"]
Scheduler = Literal["parallel", "seeded"]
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

MAX_CPUS = 16
MIN_MEMORY, MAX_MEMORY = 64 << 20, 3 << 30
MIN_RING, MAX_RING = 16 << 10, 64 << 20
MAX_TIMEOUT_S = 7 * 24 * 3600
MAX_FILES = 63
MAX_INPUT_BYTES = 1 << 30  # stdin and files together
MAX_ARGUMENT_BYTES = 64 << 10
MAX_PATH_BYTES = 255
MAX_SWITCHES = 1 << 16
MAX_GRANTS, MAX_GUARDS, MAX_ROOTS, MAX_ISSUERS = 64, 16, 16, 64
MAX_TOKEN_BYTES = 4096

# JSON numbers are exact only up to 2^53 − 1, so these are written as decimal strings.
U64 = Annotated[int, Field(ge=0, lt=1 << 64), PlainSerializer(str, when_used="json")]
Switch = tuple[Annotated[int, Field(ge=0, lt=1 << 53)], Annotated[int, Field(ge=0, lt=1 << 32)]]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class InputFile(Record):
    name: str = Field(max_length=MAX_PATH_BYTES)  # as the program opens it; empty for stdin
    size: int = Field(ge=0, le=MAX_INPUT_BYTES)
    blake3: Digest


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


class Context(Record):
    name: str  # the scenario's, and argv[0]
    args: tuple[str, ...]
    stdin: InputFile
    files: tuple[InputFile, ...] = Field(max_length=MAX_FILES)
    cflags: tuple[str, ...]  # with defines and include folders

    cpus: int = Field(ge=1, le=MAX_CPUS)
    memory: int = Field(ge=MIN_MEMORY, le=MAX_MEMORY, multiple_of=1 << 20)
    ring: int = Field(ge=MIN_RING, le=MAX_RING, multiple_of=8 << 10)

    order: Order
    scheduler: Scheduler
    seed: U64
    # From explore: in place of the seed's choices, the (turn, thread) of each switch that departs
    # from the rule in guest/kernel/search/plan.c.
    plan: tuple[Switch, ...] | None = Field(None, max_length=MAX_SWITCHES)
    epoch_ns: U64  # the real-time clock at the start
    entropy: Literal["real", "seeded"]
    timeout_ms: int = Field(ge=1, le=MAX_TIMEOUT_S * 1000)
    policy: Policy | None = None

    hash: Algorithm
    guest_hash: bool
    transport: Transport
    toolchain: str
    qemu: str  # its version


class Aim(Record):
    """A perturbation as the guest takes it: struct rp_perturbation in guest/recorder/layout.h."""

    kind: PerturbationKind
    cpu: int = Field(ge=0, lt=MAX_CPUS)
    event: int = Field(ge=0, lt=1 << 32)
    address: U64 = 0
    value: U64 = 0
    lasting: bool = False
