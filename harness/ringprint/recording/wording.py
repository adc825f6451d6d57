"""How a run was made, in the words that the terminal and the page share."""

from ringprint.recording.context import Context, PlantedFault
from ringprint.recording.layout import REGISTERS


def settings_in_words(context: Context) -> list[str]:
    """What ran, and what decided the order of its threads."""
    if context.contents.has_checkpoints:
        words = ["a Linux command" if context.command else "an unmodified image"]
        if context.slice:
            words += [f"seed {context.seed}", f"slices of {context.slice:,}"]
    elif context.image:
        words = ["its own kernel"]
    else:
        scheduler = f"seed {context.seed}" if context.scheduler == "seeded" else "parallel"
        words = [f"{context.order} order", scheduler]
    if context.plan is not None or context.variation:
        words.append("schedule from explore")
    return words


def fault_text(fault: PlantedFault, context: Context) -> str:
    if not context.contents.has_checkpoints:
        return f"{fault.kind} at event {fault.cpu}:{fault.event}"
    where = (
        f"the byte at {fault.address:#x}" if fault.kind == "memory" else REGISTERS[fault.address]
    )
    if fault.kind == "registers" and context.cpus > 1:
        where += f" on CPU {fault.cpu}"
    return f"bit {fault.value.bit_length() - 1} of {where}, just after checkpoint {fault.event}"
