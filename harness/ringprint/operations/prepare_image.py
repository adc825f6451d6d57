"""Turns a scenario's [image] into what the machine boots, by the route that its kernel allows."""

from dataclasses import dataclass

from ringprint import context
from ringprint.build import toolchain
from ringprint.context import Context, ImagePart, Route
from ringprint.errors import BadInput
from ringprint.machine import Boot, find_qemu
from ringprint.machine.kernels import is_elf, route_of
from ringprint.recording.files import read_regular
from ringprint.recording.manifest import MAX_ATTACHED_BYTES
from ringprint.scenario import Scenario
from ringprint.scenario.model import Image

# The keys that a route has no use for, and why. Those that neither has are in the scenario's model.
_UNUSED: dict[Route, dict[str, str]] = {
    "embedded": {
        "image.until": "it ends the run itself, with rp_finish",
        "image.disk": "what it read from a disk would bypass the recorder; pass the data as initrd",
        "record.clock": "it reads the clock itself, and records that with rp_input",
    },
    "unmodified": {
        "machine.ring": "it has no rings",
        "record.transport": "it has no rings",
        "record.guest_hash": "it hashes nothing itself",
    },
}
_DESCRIBED = {
    "embedded": "a kernel that embeds the recorder",
    "unmodified": "an image without the recorder",
}


@dataclass(frozen=True)
class LoadedImage:
    image: context.Image
    files: dict[ImagePart, bytes]
    sources: dict[str, bytes]


def load_image(scenario: Scenario, table: Image) -> LoadedImage:
    """Reads or builds the image's files, and finds its route. It needs no QEMU."""
    files: dict[ImagePart, bytes] = {}
    sources: dict[str, bytes] = {}
    if table.sources and table.linker_script:
        from ringprint.build.image import build_image

        built = build_image(scenario.folder, table.sources, table.flags, table.linker_script)
        files["kernel"], sources = built.elf, built.sources
    for part in context.IMAGE_PARTS:
        if name := getattr(table, part):
            files[part] = _read(scenario, part, name, sum(map(len, files.values())))
    route = _route(scenario, table, files)
    _check_keys(scenario, route)
    image = context.Image(
        route=route,
        machine=table.machine,
        parts=tuple(files),
        append=table.append,
        until=table.until,
    )
    return LoadedImage(image, files, sources)


def image_boot(scenario: Scenario, table: Image, loaded: LoadedImage, epoch_ns: int) -> Boot:
    machine, options = scenario.machine, scenario.record
    is_embedded = loaded.image.route == "embedded"
    made = Context(
        name=scenario.name,
        image=loaded.image,
        args=(),
        stdin=context.NO_INPUT,
        files=(),
        cflags=table.flags,
        cpus=machine.cpus if is_embedded else 1,
        memory=machine.memory,
        ring=machine.ring,
        order=None,
        scheduler=None,
        seed=0,
        epoch_ns=0 if is_embedded else epoch_ns,
        entropy=None,
        timeout_ms=round(options.timeout * 1000),
        hash=options.hash,
        guest_hash=options.guest_hash,
        transport=options.transport,
        toolchain=toolchain.NAME if table.sources else "",
        qemu=find_qemu().version,
    )
    return Boot(loaded.files.get("kernel", b""), b"", made, image=loaded.files)


def _read(scenario: Scenario, part: ImagePart, name: str, used: int) -> bytes:
    path = scenario.folder / name
    try:
        if used + path.stat().st_size > MAX_ATTACHED_BYTES:
            raise ValueError(f"an image's files may take {MAX_ATTACHED_BYTES >> 20} MiB in all")
        data = read_regular(path, MAX_ATTACHED_BYTES, follow_links=True)
        if not data:
            raise ValueError("it is empty")
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise BadInput(f"{scenario.path}: image.{part}: cannot use {path}: {why}.") from None
    return data


def _route(scenario: Scenario, table: Image, files: dict[ImagePart, bytes]) -> Route:
    if "symbols" in files and not is_elf(files["symbols"]):
        raise BadInput(
            f"{scenario.path}: image.symbols: {table.symbols} is not an ELF file. "
            "Name the kernel as the linker wrote it."
        )
    if "kernel" not in files:
        return "unmodified"
    try:
        return route_of(files["kernel"], files.get("symbols"))
    except BadInput as error:
        kernel = table.kernel or "the kernel built from image.sources"
        raise BadInput(f"{scenario.path}: {kernel} {error}") from None


def _check_keys(scenario: Scenario, route: Route) -> None:
    for key, why in _UNUSED[route].items():
        if scenario.sets(key):
            raise BadInput(
                f"{scenario.path}: {key} does not apply to {_DESCRIBED[route]}: {why}. Remove it."
            )
    if route == "unmodified" and scenario.sets("machine.cpus") and scenario.machine.cpus > 1:
        raise BadInput(
            f"{scenario.path}: an image without the recorder runs on one vCPU, since QEMU's own "
            f"record and replay cannot order {scenario.machine.cpus}. Remove machine.cpus, or "
            "embed the recorder in the kernel, as docs/porting.md describes."
        )
