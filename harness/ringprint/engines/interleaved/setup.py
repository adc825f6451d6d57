"""What a boot depends on, and the machine that it gets, as QEMU's command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, get_args

from ringprint.base.errors import BadInput
from ringprint.engines.whole_machine.boot_files import kernel_options
from ringprint.recording.context import MAX_CPUS, ImagePart

Board = Literal["pc", "q35"]

_SHIFT = 2  # the virtual clock advances by 2^2 ns for each instruction of any vCPU
# x86-64-v3, and a few more that programs ask for. Not ADX, which QEMU 7.2 gets wrong, nor RDRAND.
# Without xsaveopt, QEMU hangs when a guest enables xsave.
_FEATURES = """
    ssse3 sse4.1 sse4.2 popcnt avx avx2 bmi1 bmi2 f16c fma abm movbe xsave
    xsaveopt aes pclmulqdq rdtscp fsgsbase arat
"""
_CPU = ",".join(["qemu64", "svm=off", *(f"{name}=on" for name in _FEATURES.split())])
# The file is taken as raw and never probed, so it cannot name another. plugin/preload.c needs
# every request to go through one thread.
_DISK = (
    *("-object", "main-loop,id=main,thread-pool-min=1,thread-pool-max=1"),
    "-blockdev",
    "driver=file,node-name=disk,filename=disk,locking=off,aio=threads,cache.no-flush=on",
    *("-device", "ide-hd,drive=disk,bus=ide.0,werror=report"),
)


def counting_options() -> list[str]:
    """They make any machine's time a count of its instructions."""
    return [
        "-icount",
        f"shift={_SHIFT},sleep=off",
        "-seed",
        "1",
        "-global",
        "apic-common.vapic=off",
    ]


@dataclass(frozen=True)
class Setup:
    """All that a boot depends on, besides QEMU and its firmware."""

    inputs: Mapping[ImagePart, bytes]  # kernel, initrd and disk, where there are any
    append: str = ""
    cpus: int = 4
    memory: int = 512 << 20
    board: Board = "pc"
    epoch_ns: int = 0  # what the real-time clock says at power-on
    has_launcher: bool = False  # whether the guest's host calls are obeyed
    has_wire: bool = False  # whether a run stops at each byte that the serial port sends

    def __post_init__(self) -> None:
        if self.board not in get_args(Board) or not 1 <= self.cpus <= MAX_CPUS:
            raise BadInput(f"An interleaved machine is a pc or a q35, with 1 to {MAX_CPUS} vCPUs.")

    def options(self) -> list[str]:
        """To run in the inputs' folder."""
        start = datetime.fromtimestamp(self.epoch_ns // 10**9, UTC)
        options = [
            *("-machine", f"{self.board},vmport=off"),
            *("-cpu", _CPU, "-smp", str(self.cpus), "-m", f"{self.memory >> 20}M"),
            *counting_options(),
            *("-rtc", f"base={start:%Y-%m-%dT%H:%M:%S},clock=vm"),
            *kernel_options(self.inputs, self.append),
        ]
        if "disk" in self.inputs:
            options += _DISK
        return options

    def physical(self, offset: int) -> int:
        """The address of a byte of RAM. A large q35 has all but 2 GiB of it above 4 GiB."""
        is_split = self.board == "q35" and self.memory >= 0xB000_0000
        return offset + (2 << 30 if is_split and offset >= 2 << 30 else 0)
