"""What a boot is given, as files and as QEMU's command line."""

import itertools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import get_args

from ringprint.base.errors import BadInput
from ringprint.engines.interface import Boot, Replay
from ringprint.engines.rings.launch import launch_file, own_data, policy_file
from ringprint.engines.rings.protocol import (
    LAYOUT_VERSION,
    Config,
    Extent,
    Mode,
    Perturbation,
    Settings,
    protocol_of,
)
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import option_value
from ringprint.recording.context import (
    CHECKS,
    MEMORY_MODELS,
    Algorithm,
    Context,
    Image,
    PerturbationKind,
)
from ringprint.recording.layout import FED

MAX_SCHEDULE_BYTES = (1 << 31) - 1  # of a fw_cfg file
_MICROVM = "microvm,acpi=off,pit=off,pic=off,rtc=off,isa-serial=off,auto-kernel-cmdline=off"
# An image gets all of its machine's devices, and no word on its command line but its own.
_BOARDS = {"pc": "pc", "q35": "q35", "microvm": "microvm,isa-serial=off,auto-kernel-cmdline=off"}

# Stores one of a boot's files under a name, and returns the path that QEMU can open it by.
Store = Callable[[str, Iterable[bytes]], str]
Files = Mapping[str, bytes]  # more fw_cfg files, by name
NO_FILES: Files = {}


def command_line(qemu: Qemu, boot: Boot, store: Store, more: Files = NO_FILES) -> list[str]:
    """Lacks the character devices `wire` and, for a recording or an image, `console`."""
    threads = "single" if _mode(boot) is Mode.REPLAY or vcpus_of(boot.context) == 1 else "multi"
    return [
        *(qemu.path, "-accel", f"tcg,thread={threads}"),
        *("-nodefaults", "-no-user-config", "-display", "none", "-no-reboot"),
        *(("-sandbox", "on") if qemu.has_sandbox else ()),
        *machine_options(boot, store, more),
    ]


def vcpus_of(context: Context) -> int:
    return 1 if context.scheduler == "seeded" else context.cpus


def machine_options(
    boot: Boot, store: Store, more: Files = NO_FILES, wire: str = "wire"
) -> list[str]:
    context = boot.context
    command = [
        *("-M", _BOARDS[context.image.machine] if context.image else _MICROVM),
        *("-cpu", "qemu64", "-smp", str(vcpus_of(context)), "-m", f"{context.memory >> 20}M"),
        *("-device", f"isa-serial,chardev={wire},index=1"),
        *("-kernel", store("kernel.elf", [boot.kernel])),
    ]
    if context.image:
        command += _image_options(context.image, boot, store)
    elif boot.replay is None:
        command += ["-global", "virtio-mmio.force-legacy=true"]
        command += ["-device", "virtio-serial-device,max_ports=1"]
        command += ["-device", "virtconsole,chardev=console"]
    for name, chunks in itertools.chain(boot_files(boot), ((n, [d]) for n, d in more.items())):
        path = option_value(store(name, chunks))
        command += ["-fw_cfg", f"name=opt/ringprint/{name},file={path}"]
    return command


def _mode(boot: Boot) -> Mode:
    if boot.replay is None:
        return Mode.RECORD
    # Once a replay has left the schedule, only taking turns keeps it repeatable.
    leaves_schedule = boot.replay.fault and boot.replay.fault.kind == "swap-order"
    return Mode.REPLAY_PARALLEL if boot.replay.parallel and not leaves_schedule else Mode.REPLAY


def _image_options(image: Image, boot: Boot, store: Store) -> list[str]:
    options = ["-device", "isa-serial,chardev=console,index=0"]
    if initrd := boot.image.get("initrd"):
        options += ["-initrd", store("initrd", [initrd])]
    if image.append:
        options += ["-append", image.append]  # QEMU takes this word as it is, commas and all
    return options


def boot_files(boot: Boot) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Each fw_cfg file's name and bytes. Read one to its end before asking for the next."""
    context = boot.context
    config = Config(
        version=LAYOUT_VERSION,
        mode=_mode(boot),
        cpus=context.cpus,
        ring_size=context.ring,
        serial_transport=context.transport == "serial",
        guest_hash=1 + get_args(Algorithm).index(context.hash) if context.guest_hash else 0,
    )
    if boot.replay:
        yield "schedule", _schedule(boot.replay, config)
        if fault := boot.replay.fault:
            kind = 1 + get_args(PerturbationKind).index(fault.kind)
            config.perturbation = Perturbation(
                kind, fault.cpu, fault.event, fault.lasting, fault.address, fault.value
            )
    elif boot.inputs:
        yield "disk", [boot.inputs]
    if context.policy:
        yield "policy", [policy_file(context.policy)]
    if context.plan is not None:
        words = (len(context.plan), *itertools.chain.from_iterable(context.plan))
        yield "plan", [struct.pack(f"<{len(words)}Q", *words)]
    if not context.image:
        yield "launch", [launch_file(boot.program, context)]
        if (protocol := protocol_of(boot.kernel)) > 1:
            yield "settings", [bytes(_settings(boot, protocol))]
    yield "config", [bytes(config)]


def _settings(boot: Boot, protocol: int) -> Settings:
    context = boot.context
    return Settings(
        protocol=protocol,
        any_waiter="spurious" in context.checks,
        checks=sum(1 << bit for bit, name in enumerate(CHECKS) if name in context.checks),
        memory_model=MEMORY_MODELS.index(context.memory_model),
        **own_data(boot.program, context),
        is_direct=context.direct is not None,
        lacks_stdin=bool(context.direct and context.direct.lacks_stdin),
    )


def _schedule(replay: Replay, config: Config) -> Iterator[bytes]:
    """Every CPU's schedule and inputs, end to end. Notes in `config` where each lies."""
    offset = 0
    for cpu, lane in itertools.product(range(config.cpus), FED):
        start = offset
        for chunk in replay.feed(cpu, lane):
            offset += len(chunk)
            if offset > MAX_SCHEDULE_BYTES:
                raise BadInput(
                    "The schedule and inputs are past a replay's limit of 2 GiB. "
                    "Record a shorter run."
                )
            yield chunk
        getattr(config, lane.label)[cpu] = Extent(start, offset - start)
