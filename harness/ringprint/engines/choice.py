"""The one place that chooses an engine."""

import pkgutil
from functools import cache

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress, silent
from ringprint.engines.images import ImageFiles, load_image
from ringprint.engines.interface import Boot, Engine, Finding
from ringprint.engines.rings.protocol import embeds_recorder
from ringprint.engines.tape import Reel, Tape
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Recording
from ringprint.recording.context import Context
from ringprint.scenario import Scenario

# By the route that a recording stores. Each is imported on first use, since some take long to.
_ENGINES = {
    "program": "ringprint.engines.rings.program:ProgramEngine",
    "embedded": "ringprint.engines.rings.engine:EmbeddedEngine",
    "unmodified": "ringprint.engines.qemu_log.engine:QemuLogEngine",
    "interleaved": "ringprint.engines.interleaved.engine:InterleavedEngine",
}


def engine_of(context: Context) -> Engine:
    return _engine(context.route)


def prepare(
    scenario: Scenario, progress: Progress = silent, *, for_command: str | None = None
) -> Boot:
    """Turns a scenario into a boot. With `for_command`, only if its engine offers that."""
    image = load_image(scenario, scenario.image) if scenario.image else ImageFiles()
    engine = _engine(_route(scenario, image))
    if for_command:
        engine.check_offers(for_command)
    return engine.prepare(scenario, image, progress)


def tape_of(recording: Recording, process: QemuProcess, progress: Progress) -> Tape | Reel | None:
    """As Engine.tape. The deck is the interleaved engine's machine."""
    from ringprint.engines.interleaved.tape import find_deck

    return engine_of(recording.context).tape(recording, process, find_deck(), progress)


def examine_host() -> list[Finding]:
    return [finding for route in _ENGINES for finding in _engine(route).examine_host()]


def _route(scenario: Scenario, image: ImageFiles) -> str:
    if not scenario.image:
        return "interleaved" if scenario.command else "program"
    try:
        if embeds_recorder(image.files):
            return "embedded"
    except BadInput as error:
        kernel = scenario.image.kernel or "the kernel built from image.sources"
        raise BadInput(f"{scenario.path}: {kernel} {error}") from None
    has_several = scenario.sets("machine.cpus") and scenario.machine.cpus > 1
    is_seeded = scenario.sets("record.seed") or scenario.sets("record.slice")
    return "interleaved" if has_several or is_seeded else "unmodified"


@cache
def _engine(route: str) -> Engine:
    engine: Engine = pkgutil.resolve_name(_ENGINES[route])()
    return engine
