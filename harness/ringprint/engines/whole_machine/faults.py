"""Where a perturbation strikes in a machine that is watched from outside, and planting it."""

from collections.abc import Iterator
from itertools import islice

from ringprint.base.errors import BadInput
from ringprint.elf.kernel_symbols import find_symbol
from ringprint.engines.whole_machine.checkpoints import Watched
from ringprint.recording import Recording, checkpoints
from ringprint.recording.contents import PAGE, ZERO_DIGEST
from ringprint.recording.context import PlantedFault
from ringprint.recording.layout import REGISTERS
from ringprint.scenario.perturbation import Perturbation

_LONG_MODE = 1 << 10  # in efer
_FIRMWARE = range(0xA0000 // PAGE, 0x100000 // PAGE)  # where the guest may be unable to write

Target = tuple[int, int]  # a checkpoint, and an address or a register's number


def place_fault(recording: Recording, perturbation: Perturbation) -> PlantedFault:
    """`index` counts the checkpoints at which it could take effect, and never the last."""
    kind, index = perturbation.kind, perturbation.index
    if kind not in ("memory", "registers"):
        raise BadInput(
            f"The perturbation {kind} needs a kernel that embeds the recorder. "
            "An unmodified image or a command takes memory and registers."
        )
    candidates = _candidates(recording)
    find = _memory if kind == "memory" else _register
    targets = list(islice(find(recording, perturbation, candidates), index + 1))
    if len(targets) <= index:
        fix = (
            f"Give an index below {len(targets)}."
            if targets
            else "Choose another bit, or record with a smaller image.checkpoint_every."
        )
        raise BadInput(
            f"The perturbation {kind} cannot take effect at index {index}: "
            f"the recording has {len(targets)} eligible checkpoints. {fix}"
        )
    event, address = targets[index]
    cpu = checkpoints.running_cpu(recording, event) if kind == "registers" else 0
    value = 1 << perturbation.bit
    return PlantedFault(kind=kind, cpu=cpu, event=event, address=address, value=value, lasting=True)


def plant(machine: Watched, fault: PlantedFault) -> None:
    if fault.kind == "registers":
        is_flipped = machine.flip_register(fault.cpu, REGISTERS[fault.address], fault.value)
    else:
        is_flipped = machine.flip_memory(fault.address, fault.value)
    if not is_flipped:
        raise BadInput(
            f"The perturbation {fault.kind} cannot take effect at checkpoint {fault.event}, "
            "where that bit cannot be written. Choose another."
        )


def _candidates(recording: Recording) -> range:
    """From the first that is known to be in the kernel: loading it would wipe a bit out."""
    numbers = range(checkpoints.checkpoint_count(recording) - 1)
    in_kernel = (at for at in numbers if checkpoints.read_checkpoint(recording, at).symbol)
    return numbers[next(in_kernel, 0) :]


def _memory(recording: Recording, asked: Perturbation, candidates: range) -> Iterator[Target]:
    if asked.symbol is None and "address" not in asked.model_fields_set:
        return _settled_pages(recording, candidates)
    address, symbols = asked.address, recording.kernel_symbols
    try:
        address += symbols.physical(find_symbol(symbols, asked.symbol)) if asked.symbol else 0
    except ValueError as error:
        raise BadInput(f"The perturbation memory cannot take effect: {error}.") from None
    if not 0 <= address < recording.context.memory:
        raise BadInput(
            f"The guest has no memory at the physical address {address:#x}. "
            f"Choose one below {recording.context.memory:#x}."
        )
    return ((at, address) for at in candidates)


def _settled_pages(recording: Recording, candidates: range) -> Iterator[Target]:
    """At each checkpoint, the page last written of those that stay as they are until the next."""
    in_use: dict[int, None] = {}
    for at in range(candidates.stop):
        for page, digest in checkpoints.changed_pages(recording, at).items():
            in_use.pop(page, None)
            if digest != ZERO_DIGEST and page not in _FIRMWARE:
                in_use[page] = None
        if at not in candidates:
            continue
        changing = checkpoints.changed_pages(recording, at + 1)
        for page in islice((page for page in reversed(in_use) if page not in changing), 1):
            yield at, page * PAGE


def _register(recording: Recording, asked: Perturbation, candidates: range) -> Iterator[Target]:
    wide = [at for at in candidates if checkpoints.cpu_state(recording, at)["efer"] & _LONG_MODE]
    name = asked.register_name if wide or "register_name" in asked.model_fields_set else "rbx"
    is_narrow = name in ("rbx", "rbp") and asked.bit < 32
    return ((at, REGISTERS.index(name)) for at in (candidates if is_narrow else wide))
