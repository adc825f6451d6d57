"""The machine that an unmodified image gets, as QEMU's command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from ringprint.context import ImagePart
from ringprint.machine.boot import option_value
from ringprint.machine.kernels import Multiboot, multiboot_of
from ringprint.machine.qemu import Qemu

_SHIFT = 5  # the virtual clock advances by 2^5 ns an instruction
# The file is taken as raw and never probed, so it cannot name another. blkreplay logs when a read
# completes, but a host thread fills its buffer before that, at a time of its own. A quorum of one
# reads into a private buffer, and copies that to the guest's memory on completion.
_DISK = (
    *("-blockdev", "driver=file,node-name=file,filename=disk,locking=off"),
    *("-blockdev", "driver=blkreplay,node-name=logged,image=file"),
    *("-blockdev", "driver=quorum,node-name=disk,vote-threshold=1,children.0=logged"),
    *("-device", "ide-hd,drive=disk,bus=ide.0"),
)


@dataclass(frozen=True)
class Setup:
    """All that a boot depends on, besides QEMU and its firmware."""

    inputs: Mapping[ImagePart, bytes]  # kernel, initrd and disk, where there are any
    append: str
    memory: int
    epoch_ns: int

    @cached_property
    def multiboot(self) -> Multiboot | None:
        return multiboot_of(self.inputs.get("kernel", b""))


def write_inputs(setup: Setup, folder: Path) -> list[Path]:
    for name, data in setup.inputs.items():
        (folder / name).write_bytes(data)
    return [folder / name for name in setup.inputs]


def command(qemu: Qemu, setup: Setup, mode: str, log: str) -> list[str]:
    """To run in the inputs' folder: Multiboot puts their paths in memory, so those must not vary.

    `mode` is record or replay.
    """
    start = datetime.fromtimestamp(setup.epoch_ns // 10**9, UTC)
    # Skipping the time that the CPU sleeps is quicker, but QEMU then completes no disk request.
    sleep = "on" if "disk" in setup.inputs else "off"
    options = [
        qemu.path,
        *("-nodefaults", "-no-user-config", "-display", "none", "-nic", "none"),
        *(("-sandbox", "on") if qemu.has_sandbox else ()),
        # With ACPI a guest could power off, which QEMU logs too early for a replay to get there.
        *("-machine", "pc,acpi=off", "-accel", "tcg", "-cpu", "qemu64", "-smp", "1"),
        *("-m", f"{setup.memory >> 20}M", "-global", "apic-common.vapic=off"),
        *("-rtc", f"base={start:%Y-%m-%dT%H:%M:%S},clock=vm"),
        *("-icount", f"shift={_SHIFT},sleep={sleep},rr={mode},rrfile={option_value(log)}"),
    ]
    if "kernel" in setup.inputs:
        options += ["-kernel", "kernel", "-append", setup.append]
    if "initrd" in setup.inputs:
        options += ["-initrd", "initrd"]
    if "disk" in setup.inputs:
        options += _DISK
    return options
