"""Turns a scenario's [image] into what the machine boots, by the route that its kernel allows."""

import re
from dataclasses import dataclass

from ringprint.base.errors import BadInput
from ringprint.base.files import read_regular
from ringprint.build import toolchain
from ringprint.elf.kernel_symbols import ImageSymbols, find_symbol, is_system_map
from ringprint.elf.kernels import is_elf, route_of
from ringprint.engines.rings.boot import Boot
from ringprint.engines.whole_machine.pins import firmware
from ringprint.qemu.find import find_qemu
from ringprint.recording import context
from ringprint.recording.contents import absent_lanes
from ringprint.recording.context import Context, ImagePart, Route
from ringprint.recording.manifest import MAX_ATTACHED_BYTES
from ringprint.scenario import Scenario
from ringprint.scenario.load import is_unmade
from ringprint.scenario.model import Image

# The keys that a route has no use for, and why. Those that neither has are in the scenario's model.
_UNUSED: dict[Route, dict[str, str]] = {
    "embedded": {
        "image.until": "it ends the run itself, with rp_finish",
        "image.checkpoint_every": "it logs events, and has no checkpoints",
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
    if is_unmade(scenario.path):
        raise BadInput(
            f"{scenario.path}: the Linux image has not been made. Run `make linux-image` in "
            "ringprint's source folder, which fetches it with apt."
        )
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
    if route == "unmodified":
        _check_unmodified(scenario, table)
    if "kernel" not in files:
        _check_disk(scenario, files["disk"])
    image = context.Image(
        route=route,
        machine=table.machine,
        parts=tuple(files),
        append=table.append,
        until=table.until and _until(table.until, files, table.append),
        checkpoint_every=table.checkpoint_every,
    )
    if image.end_symbol:
        _check_end(scenario, image.end_symbol, files)
    return LoadedImage(image, files, sources)


def image_boot(scenario: Scenario, table: Image, loaded: LoadedImage, epoch_ns: int) -> Boot:
    machine, options = scenario.machine, scenario.record
    is_embedded, qemu = loaded.image.route == "embedded", find_qemu()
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
        qemu=qemu.version,
        firmware={} if is_embedded else firmware(qemu, has_kernel="kernel" in loaded.files),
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
    symbols = files.get("symbols")
    if symbols and not (is_elf(symbols) or is_system_map(symbols)):
        raise BadInput(
            f"{scenario.path}: image.symbols: {table.symbols} is not an ELF file or a System.map. "
            "Name the kernel as the linker wrote it."
        )
    if "kernel" not in files:
        return "unmodified"
    try:
        return route_of(files["kernel"], symbols if symbols and is_elf(symbols) else None)
    except BadInput as error:
        kernel = table.kernel or "the kernel built from image.sources"
        raise BadInput(f"{scenario.path}: {kernel} {error}") from None


def _check_keys(scenario: Scenario, route: Route) -> None:
    for key, why in _UNUSED[route].items():
        if scenario.sets(key):
            raise BadInput(
                f"{scenario.path}: {key} does not apply to {_DESCRIBED[route]}: {why}. Remove it."
            )


def _check_unmodified(scenario: Scenario, table: Image) -> None:
    if scenario.sets("machine.cpus") and scenario.machine.cpus > 1:
        raise BadInput(
            f"{scenario.path}: an image without the recorder runs on one vCPU, since QEMU's own "
            f"record and replay cannot order {scenario.machine.cpus}. Remove machine.cpus, or "
            "embed the recorder in the kernel, as docs/porting.md describes."
        )
    if table.machine != "pc":
        raise BadInput(
            f"{scenario.path}: image.machine: an image without the recorder runs on pc. Remove it."
        )
    if table.until is None:
        raise BadInput(
            f"{scenario.path}: image.until is missing, and an image without the recorder cannot "
            'say where it ends. Add until = { symbol = "NAME" } or until = { serial = "TEXT" }.'
        )
    absent = [lane.label for lane in absent_lanes("unmodified")]
    for case in scenario.case:
        where = f"{scenario.path}: the case {case.title!r}"
        if named := [name for name in (*case.differs, *case.same) if name in absent]:
            raise BadInput(
                f"{where} names {named[0]}, which is absent from an image without the recorder. "
                "It has only memory, registers and io."
            )
        if case.parallel:
            raise BadInput(f"{where} cannot be parallel, since the image has one vCPU. Remove it.")


def _until(given: str, files: dict[ImagePart, bytes], append: str) -> str:
    """A name alone is a marker only if it is no symbol, and looks like text the image may print."""
    if ":" in given:
        return given
    word = re.compile(rb"(?<!\w)%s(?!\w)" % given.encode())
    texts = (append.encode(), *(data for part, data in files.items() if part != "symbols"))
    is_marker = not _symbols(files).addresses(given) and (
        given.isupper() or any(given.encode() in text and word.search(text) for text in texts)
    )
    return f"{'serial' if is_marker else 'symbol'}:{given}"


def _symbols(files: dict[ImagePart, bytes]) -> ImageSymbols:
    return ImageSymbols(files.get("symbols") or files.get("kernel", b""))


def _check_disk(scenario: Scenario, disk: bytes) -> None:
    if disk.startswith(b"QFI\xfb"):
        fix = "it is in qcow2. Convert it with `qemu-img convert -O raw`"
    elif disk[510:512] != b"\x55\xaa":
        fix = "its first sector does not end in 55 AA. Name a raw disk that does, or add a kernel"
    else:
        return
    raise BadInput(f"{scenario.path}: image.disk cannot be booted: {fix}.")


def _check_end(scenario: Scenario, symbol: str, files: dict[ImagePart, bytes]) -> None:
    try:
        find_symbol(_symbols(files), symbol)
    except ValueError as error:
        raise BadInput(
            f"{scenario.path}: image.until: {error}. To end at text on the serial port, write "
            'until = { serial = "TEXT" }.'
        ) from None
