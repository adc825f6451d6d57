"""What a search asks of a Linux command or an image, which have no hooks."""

from ringprint.base.errors import BadInput
from ringprint.elf.kernels import multiboot_of
from ringprint.engines import Boot
from ringprint.engines.images import check_symbol, resolve_marker
from ringprint.engines.searching import (
    COMMAND_STRATEGIES,
    IMAGE_STRATEGIES,
    needs_hooks,
)
from ringprint.scenario import Scenario
from ringprint.scenario.model import Explore

COMMAND_SLICE = 20_000  # its threads take turns at points, so only the kernel's work is sliced
IMAGE_SLICE = 20_000  # so that what goes wrong is due to a hold, which a story can name


def _refuse_hooks(asked: Explore) -> None:
    hooked = {
        "--check": bool(asked.check),
        "--memory-model": asked.memory_model not in (None, "sc"),
        f"--strategy {asked.strategy}": asked.strategy not in (None, *COMMAND_STRATEGIES),
    }
    for option, is_asked in hooked.items():
        if is_asked:
            raise needs_hooks(option)


def for_image(scenario: Scenario, asked: Explore) -> Scenario:
    _refuse_hooks(asked)
    if asked.strategy not in (None, *IMAGE_STRATEGIES):
        raise BadInput(
            f"The strategy {asked.strategy} chooses among threads, and of an image only the vCPUs "
            f"are seen. Choose from {', '.join(IMAGE_STRATEGIES)}."
        )
    if scenario.machine.cpus == 1:
        raise BadInput("One vCPU has only one interleaving. Give the image more, as with --cpus 2.")
    record = scenario.record
    return scenario.with_options(seed=record.seed, slice=record.slice or IMAGE_SLICE)


def start_of(scenario: Scenario, boot: Boot, asked: Explore) -> str | None:
    """Where an image's schedules begin to differ, unless that is at its kernel's entry."""
    if not scenario.image or (not asked.start and multiboot_of(boot.kernel)):
        return None
    if not asked.start:
        raise BadInput(
            f"{scenario.path}: say where the search begins, so that the image boots only once: "
            'add from = { serial = "TEXT" } or from = { symbol = "NAME" } under [explore].'
        )
    start = resolve_marker(asked.start, boot.image, scenario.image.append)
    if start.startswith("symbol:"):
        check_symbol(scenario, "explore.from", start.removeprefix("symbol:"), boot.image)
    return start


def for_command(scenario: Scenario, asked: Explore) -> Scenario:
    """Leaves nothing to chance but the schedule."""
    _refuse_hooks(asked)
    record = scenario.record
    if scenario.sets("record.entropy") and record.entropy != "seeded":
        raise BadInput("A search gives every schedule the same entropy. Leave out --entropy.")
    return scenario.with_options(
        seed=record.seed, slice=record.slice or COMMAND_SLICE, entropy="seeded"
    )
