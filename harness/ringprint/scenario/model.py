"""The tables and keys of a scenario, with their defaults and limits."""

import glob
import os
import posixpath
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    model_validator,
)

from ringprint.base.errors import BadInput
from ringprint.recording import context
from ringprint.scenario import values
from ringprint.scenario.measures import COLUMNS, Cost, Plot, check_measure
from ringprint.scenario.perturbation import Perturbation, parse_perturbation
from ringprint.scenario.policy_tables import Policy
from ringprint.scenario.problems import validated
from ringprint.scenario.table import Table
from ringprint.scenario.values import AnyCase, Integer, Many, PathText, Text, Words

Component = Literal["event", "syscall", "lock", "context", "memory", "registers", "io"]
Verdict = Literal["match", "diverged"]
Outcome = Literal["exit", "assert", "fault", "deadlock", "timeout", "any"]


_SEEDED_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


class _Compiled(Table):
    cflags: Words = ()
    defines: values.Defines = ()
    include_dirs: Many[PathText] = ()

    @property
    def flags(self) -> tuple[str, ...]:
        """Everything that the compiler is told."""
        defines = (f"-D{define}" for define in self.defines)
        return (*self.cflags, *defines, *(f"-I{folder}" for folder in self.include_dirs))


class Program(_Compiled):
    sources: Many[PathText] = ()
    executable: PathText | None = None  # that ringprint-cc linked
    args: Words = ()
    env: values.Environment | None = None
    stdin: PathText | None = None
    files: Many[PathText] = Field((), max_length=context.MAX_FILES)
    runtime: Integer | None = Field(None, ge=1, lt=1 << 32)

    @model_validator(mode="after")
    def _has_code(self) -> Self:
        if self.executable and (self.sources or self.flags):
            raise ValueError(
                "a linked program is compiled already; give sources and flags to ringprint-cc"
            )
        if "sources" in self.model_fields_set and not (self.sources or self.executable):
            raise ValueError("list at least 1 file in program.sources")
        return self


def _until(value: object) -> object:
    """Spells it "symbol:NAME" or "serial:TEXT". A name alone stays, since it may be either."""
    if isinstance(value, dict) and len(value) == 1:
        ((kind, text),) = value.items()
        kind = kind.lower()
    elif isinstance(value, str) and value.startswith(("symbol:", "serial:")):
        kind, _, text = value.partition(":")
    elif isinstance(value, str) and re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII):
        return value
    else:
        kind, text = "serial", value
    if kind not in ("symbol", "serial") or not (isinstance(text, str) and text):
        raise ValueError('write { symbol = "NAME" } or { serial = "TEXT" }')
    return f"{kind}:{text}"


Marker = Annotated[context.Until, BeforeValidator(_until)]


class Image(_Compiled):
    kernel: PathText | None = None
    sources: Many[PathText] = ()  # to build the kernel from
    linker_script: PathText | None = None
    initrd: PathText | None = None
    disk: PathText | None = None
    symbols: PathText | None = None
    append: context.Line = ""
    until: Marker | None = None
    checkpoint_every: Integer | None = Field(None, ge=1, lt=1 << 53)
    machine: Annotated[context.Board, AnyCase] = "pc"
    made_by: context.Line = ""  # a command that makes the files, which is only ever shown

    def is_unmade(self, folder: Path) -> bool:
        names = filter(None, (getattr(self, part) for part in context.IMAGE_PARTS))
        return bool(self.made_by) and not all((folder / name).exists() for name in names)

    @model_validator(mode="after")
    def _can_boot(self) -> Self:
        if self.kernel and self.sources:
            raise ValueError("give either a kernel or the sources to build one from, not both")
        if not (self.kernel or self.sources or self.disk):
            raise ValueError('name what boots, as in kernel = "bzImage"')
        if not (self.kernel or self.sources) and (self.initrd or self.append):
            raise ValueError("initrd and append go to a kernel; name one, or remove them")
        if self.sources and not self.linker_script:
            raise ValueError('sources need a script, as in linker_script = "kernel.ld"')
        if not self.sources and (self.flags or self.linker_script):
            raise ValueError("without sources nothing is built; remove the keys for the compiler")
        return self


class Command(Table):
    argv: Words = Field(min_length=1)
    include: Many[PathText] = ()
    env: values.Environment = Field(default_factory=dict)
    stdin: PathText | None = None
    kernel: PathText | None = None


class _Arguments(Table):
    args: Words


class Machine(Table):
    cpus: Integer = Field(4, ge=1, le=context.MAX_CPUS)
    memory: Annotated[
        values.Size, values.size_within(context.MIN_MEMORY, context.MAX_MEMORY, 1 << 20)
    ] = 512 << 20
    ring: Annotated[
        values.Size, values.size_within(context.MIN_RING, context.MAX_RING, 8 << 10)
    ] = 2 << 20

    @model_validator(mode="after")
    def _rings_fit(self) -> Self:
        rings = self.cpus * self.ring
        if rings > self.memory // 2:
            raise ValueError(
                f"{self.cpus} rings of {values.format_size(self.ring)} take more than half of the "
                f"{values.format_size(self.memory)} of memory; raise memory or lower ring"
            )
        return self


class Record(Table):
    order: Annotated[context.Order, AnyCase] = "memory"
    scheduler: Annotated[context.Scheduler, AnyCase] = "parallel"
    seed: Integer = Field(0, ge=0, lt=1 << 64)
    slice: Integer | None = Field(None, ge=1, le=context.MAX_SLICE)
    clock: values.Clock = "real"
    entropy: Annotated[Literal["real", "seeded"], AnyCase] = "real"
    hash: Annotated[context.Algorithm, values.AnySpelling] = "blake3"
    guest_hash: bool = False
    transport: Annotated[context.Transport, AnyCase] = "shared"
    timeout: values.Seconds = Field(60, ge=0.001, le=context.MAX_TIMEOUT_S)

    @property
    def has_real_clock(self) -> bool:
        return self.clock == "real" and self.scheduler != "seeded"

    def epoch_ns(self) -> int:
        """The time at which a run that starts now begins."""
        if self.has_real_clock:
            return time.time_ns()
        return values.nanoseconds(_SEEDED_EPOCH if self.clock == "real" else self.clock)


class Expect(Table):
    outcome: Annotated[Outcome, AnyCase] = "exit"
    status: Integer | None = None  # 0, if the outcome is "exit"
    output: Text | None = None
    output_contains: values.Phrases | None = None
    output_lacks: values.Phrases | None = None
    fingerprint: Annotated[context.Digest, AnyCase] | None = None

    @property
    def wanted_status(self) -> int | None:
        """None if any will do."""
        return 0 if self.status is None and self.outcome == "exit" else self.status

    @property
    def phrases(self) -> list[tuple[str, bool]]:
        """Each with whether the output has to have it."""
        wanted, unwanted = self.output_contains or (), self.output_lacks or ()
        return [*((text, True) for text in wanted), *((text, False) for text in unwanted)]

    def allows(self, kind: str, status: int | None) -> bool:
        return self.outcome in ("any", kind) and self.wanted_status in (None, status)


def _listed(value: object) -> object:
    """Takes "heap,sync" for ["heap", "sync"]."""
    items = value if isinstance(value, list | tuple) else [value]
    return [word for item in items for word in re.findall(r"[^,\s]+", str(item)) or [""]]


def _checks(names: tuple[str, ...]) -> tuple[str, ...]:
    if "none" in names and set(names) != {"none"}:
        raise ValueError('write "none" alone, or leave it out')
    return tuple(name for name in context.CHECKS if name in names or "all" in names)


Checks = Annotated[
    tuple[Annotated[Literal[context.CheckName, "all", "none"], AnyCase], ...],
    BeforeValidator(_listed),
    AfterValidator(_checks),
]


class Explore(Table):
    """How `explore` searches. None leaves a key to its default."""

    check: Checks | None = None
    memory_model: Annotated[context.MemoryModel, AnyCase] | None = None
    strategy: Annotated[Text, AnyCase] | None = None
    schedules: Integer | None = None
    preemptions: Integer | None = None
    time_limit: values.Seconds | None = Field(None, alias="for", gt=0, le=values.MAX_DURATION_S)
    start: Marker | None = Field(None, alias="from")

    def replaced(self, **options: object) -> "Explore":
        """A copy with some keys replaced. None changes nothing."""
        given = {key: value for key, value in options.items() if value is not None}
        own = self.model_dump(exclude_none=True, by_alias=True)
        return validated(Explore, own | given, "Wrong option")


def _perturbation(value: object) -> object:
    if isinstance(value, dict):
        if "kind" not in (keys := {key.lower(): each for key, each in value.items()}):
            raise ValueError('add the kind, as in { kind = "lock-address" }')
        value = f"{keys.pop('kind')}:" + ",".join(f"{key}={each}" for key, each in keys.items())
    try:
        return parse_perturbation(value) if isinstance(value, str) else value
    except BadInput as error:
        raise ValueError(str(error).partition(" is wrong: ")[2] or str(error)) from None


class Case(Table):
    name: Text = ""
    perturb: Annotated[Perturbation | None, BeforeValidator(_perturbation)] = None
    parallel: bool = False
    verdict: Annotated[Verdict, AnyCase] | None = None
    differs: Many[Annotated[Component, AnyCase]] = ()
    same: Many[Annotated[Component, AnyCase]] = ()

    @property
    def title(self) -> str:
        plain = "parallel replay" if self.parallel else "replay"
        return self.name or (self.perturb.kind if self.perturb else plain)

    @property
    def expected(self) -> Verdict:
        return self.verdict or ("diverged" if self.perturb or self.differs else "match")

    @property
    def replay_options(self) -> list[str]:
        """The options that make `ringprint replay` do as this case does."""
        options = ["--parallel"] if self.parallel else []
        if self.perturb:
            keys = self.perturb.model_dump(exclude_defaults=True, by_alias=True, exclude={"kind"})
            listed = ",".join(f"{key}={value}" for key, value in keys.items())
            options += ["--perturb", f"{self.perturb.kind}:{listed}".removesuffix(":")]
        return options

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        if both := [name for name in self.differs if name in self.same]:
            raise ValueError(f"{both[0]} is in both differs and same; remove it from one")
        if self.differs and self.verdict == "match":
            raise ValueError('nothing differs in a match; remove differs or write "diverged"')
        return self


# What only ringprint's own kernel acts on.
_FOR_PROGRAMS = ("record.order", "record.scheduler", "policy")
SUBJECTS = ("program", "image", "command")
WITH_ENTRIES = ("env", "defines")  # of which a sweep may set one, as in "program.env.THREADS"
_SWEEP_TABLES = ("sweep", "measure", "plot")


class Tables(Table):
    """What a scenario's file holds."""

    name: Text = ""
    program: Program | None = None
    machine: Machine = Field(default_factory=Machine)
    record: Record = Field(default_factory=Record)
    expect: Expect = Field(default_factory=Expect)
    explore: Explore | None = None
    case: Many[Case] = ()
    policy: Policy | None = None
    image: Image | None = None
    command: Command | None = None
    sweep: values.Axes = Field(default_factory=dict)
    measure: dict[str, Annotated[str | Cost, PlainValidator(check_measure)]] = Field(
        default_factory=dict
    )
    plot: Plot | None = None

    @property
    def is_sweep(self) -> bool:
        return bool(self.sweep or self.measure)

    @model_validator(mode="after")
    def _columns_exist(self) -> Self:
        for name in self.measure:
            if name in (*COLUMNS, *self.sweep) or not name.strip():
                raise ValueError(f"the table cannot have a measure named {name!r}; rename it")
        costs = {how.seconds for how in self.measure.values() if isinstance(how, Cost)}
        if "dump" in costs and (self.image or self.command):
            raise ValueError('the measure seconds = "dump" is only for a [program]; remove it')
        numbers = [*self.measure, "events"]
        x, y = (self.plot.x, self.plot.y) if self.plot else ("", ())
        for name, known in [(x, [*self.sweep, *numbers])] * bool(x) + [(n, numbers) for n in y]:
            if name not in known:
                raise ValueError(f"[plot] names {name!r}; choose from {', '.join(known)}")
        return self

    @property
    def subject(self) -> str:
        """The name of the table that says what runs."""
        return next(filter(self.sets, SUBJECTS))

    def sets(self, key: str) -> bool:
        """Whether a table, or a key such as "record.order", was given and is no mere default."""
        name, _, inner = key.partition(".")
        table: Table | None = getattr(self, name)
        return table is not None and (not inner or inner in table.model_fields_set)

    def check_subject(self, source: str) -> None:
        """Raises BadInput unless there is one thing to run, with only the keys that apply to it."""
        first, *others = [*filter(self.sets, SUBJECTS)] or [""]
        if others:
            raise BadInput(
                f"{source}: [{others[0]}] takes the place of [{first}]. Remove one of them."
            )
        if not first or (self.program and not (self.program.sources or self.program.executable)):
            raise BadInput(
                f'{source}: program.sources is missing. Add sources = ["main.c"] under [program], '
                'argv = ["./my-test"] under [command], or a kernel under [image].'
            )
        refused = {"image": (*_FOR_PROGRAMS, "record.entropy"), "command": _FOR_PROGRAMS}
        for key in filter(self.sets, refused.get(first, ())):
            raise BadInput(
                f"{source}: {key} is for a [program] on ringprint's own kernel, and "
                f"{'an [image] brings another' if self.image else 'a [command] runs on Linux'}. "
                "Remove it."
            )
        if self.program and self.sets("record.slice"):
            raise BadInput(
                f"{source}: record.slice is for a [command] or an [image], whose vCPUs take turns. "
                'Remove it, or write scheduler = "seeded" for a program that repeats.'
            )


class Scenario(Tables):
    """A scenario, and where it came from."""

    path: Path = Field(exclude=True)
    workplace: Path | None = Field(None, exclude=True)  # where a bare executable was named from
    # Files for the program to read besides program.files, by the names that it opens them under.
    more_files: dict[str, Path] = Field({}, exclude=True)

    @property
    def folder(self) -> Path:
        """What the scenario's paths are relative to."""
        return self.workplace or self.path.parent

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.case or (Case(),)

    @property
    def sources(self) -> list[str]:
        """A program's, with the files that each pattern matches in its place."""
        patterns = self.program.sources if self.program else ()
        found = (name for each in patterns for name in matching(self.folder, each) or [each])
        return list(dict.fromkeys(found) if any(map(glob.has_magic, patterns)) else found)

    @property
    def files(self) -> dict[str, Path]:
        """Where each file that the program may open is."""
        listed = self.program.files if self.program else ()
        named = {name: self.folder / name for name in listed} | self.more_files
        return {posixpath.normpath(name): path for name, path in named.items()}

    def to_toml(self) -> str:
        """The scenario as it is run, with the defaults and options filled in."""
        # Some defaults are of keys that an image or a command refuses.
        tables = self.model_dump(
            exclude_none=True,
            exclude_unset=not self.program,
            exclude={"case", *_SWEEP_TABLES},
            by_alias=True,
        )
        cases = [case.model_dump(exclude_defaults=True, by_alias=True) for case in self.case]
        if self.program:
            tables["program"]["files"] = list(self.files)
        return tomli_w.dumps({**tables, "case": cases} if cases else tables)

    def with_files(self, files: Mapping[str, Path]) -> "Scenario":
        if self.image:
            raise BadInput("An [image] has no files to open. Put them in its initrd.")
        if self.command:
            raise BadInput("--file is for a C or C++ program. For a Linux command, use --include.")
        return self.model_copy(update={"more_files": {**self.more_files, **files}})

    def with_options(self, **options: object) -> "Scenario":
        """A copy with keys of its tables replaced. None changes nothing."""
        given = {key: value for key, value in options.items() if value is not None}
        sweep = dict(self.sweep)  # in which an option leaves its key a single value
        changed: dict[str, Any] = {"sweep": sweep}
        subject = self.subject
        if self.command and "args" in given:
            args = validated(_Arguments, {"args": given.pop("args")}, "Wrong option").args
            given["argv"] = (self.command.argv[0], *args)
        for name in (subject, "machine", "record"):
            table: Table = getattr(self, name)
            own = {key: given.pop(key) for key in type(table).model_fields if key in given}
            changed[name] = _replaced(table, own)
            for key in (key for key in own if f"{name}.{key}" in sweep):
                sweep[f"{name}.{key}"] = (getattr(changed[name], key),)
            for key in own.keys() & WITH_ENTRIES:
                for entry, value in entries_of(key, getattr(changed[name], key)).items():
                    if f"{name}.{key}.{entry}" in sweep:
                        sweep[f"{name}.{key}.{entry}"] = (value,)
        if given:
            raise _unknown_option(next(iter(given)), subject)
        scenario = self.model_copy(update=changed)
        scenario.check_subject("Wrong option")
        return scenario


def _unknown_option(key: str, subject: str) -> BadInput:
    tables: dict[str, type[Table]] = {
        "a [program]": Program,
        "a [command]": Command,
        "an [image]": Image,
    }
    advice = f"The options are the keys of [{subject}], [machine] and [record]."
    owners = [name for name, table in tables.items() if key in table.model_fields]
    if owners:
        advice = f"It is for {' or '.join(owners)}, so leave it out."
    article = "an" if subject == "image" else "a"
    return BadInput(f"There is no option {key!r} for {article} {subject}. {advice}")


def entries_of(key: str, listed: object) -> dict[str, str]:
    """However they were written. A macro without a value is 1, as it is to a compiler."""
    given = getattr(validated(Program, {key: listed}, "[sweep]"), key)
    if isinstance(given, dict):
        return given
    pairs = (each.partition("=") for each in given)
    return {name: value if equals else "1" for name, equals, value in pairs}


def matching(folder: Path, pattern: str) -> list[str]:
    """A file that has that very name is meant, whatever else it would match."""
    if os.path.lexists(folder / pattern) or "\0" in pattern:
        return [pattern]
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 - it may be absolute
    return sorted(name for name in names if (folder / name).is_file())


def _replaced(table: Table, options: Mapping[str, object]) -> Table:
    given = {key: getattr(table, key) for key in table.model_fields_set}
    return validated(type(table), {**given, **options}, "Wrong option") if options else table
