"""Reads or builds the files of a scenario's [image], whichever engine is to boot them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import read_regular
from ringprint.build import toolchain
from ringprint.elf.kernel_symbols import KernelSymbols, find_symbol, is_system_map
from ringprint.elf.kernels import is_elf
from ringprint.recording import Bootable, context
from ringprint.recording.context import Context, ImagePart, Route
from ringprint.recording.manifest import MAX_ATTACHED_BYTES
from ringprint.scenario import Scenario
from ringprint.scenario.model import Image


@dataclass(frozen=True)
class ImageFiles:
    """Empty for a scenario that has no [image]."""

    files: dict[ImagePart, bytes] = field(default_factory=dict)
    sources: dict[str, bytes] = field(default_factory=dict)


def load_image(scenario: Scenario, table: Image) -> ImageFiles:
    if table.is_unmade(scenario.folder):
        raise BadInput(
            f"{scenario.path}: the image has not been made. Run `{table.made_by}` in the project "
            "that this scenario belongs to."
        )
    files: dict[ImagePart, bytes] = {}
    sources: dict[str, bytes] = {}
    if table.sources and table.linker_script:
        from ringprint.build.image import build_image

        built = build_image(scenario.folder, table.sources, table.flags, table.linker_script)
        files["kernel"], sources = built.elf, built.sources
    for part in context.IMAGE_PARTS:
        if name := getattr(table, part):
            files[part] = read_file(scenario, f"image.{part}", name, sum(map(len, files.values())))
    symbols = files.get("symbols")
    if symbols and not (is_elf(symbols) or is_system_map(symbols)):
        raise BadInput(
            f"{scenario.path}: image.symbols: {table.symbols} is not an ELF file or a System.map. "
            "Name the kernel as the linker wrote it."
        )
    return ImageFiles(files, sources)


def image_settings(scenario: Scenario, loaded: ImageFiles, route: Route) -> dict[str, object]:
    """The keys of a context that an [image] gives."""
    table, files = scenario.image, loaded.files
    assert table  # only such a scenario has these routes
    if "kernel" not in files:
        _check_disk(scenario, files["disk"])
    image = context.Image(
        route=route,
        machine=table.machine,
        parts=tuple(files),
        append=table.append,
        until=table.until and resolve_marker(table.until, files, table.append),
        checkpoint_every=table.checkpoint_every,
    )
    if image.end_symbol:
        check_symbol(scenario, "image.until", image.end_symbol, files)
    built_with = toolchain.NAME if table.sources else ""
    return {"image": image, "cflags": table.flags, "toolchain": built_with}


def check_same_image(recording: Bootable, own: Context, files: Mapping[ImagePart, bytes]) -> None:
    """All of an image runs with the kernel's powers or steers it, so all must be the replayer's."""
    settings = recording.context.image or ()
    differs = [
        *(k for k, value in settings if k != "parts" and value != getattr(own.image, k, None)),
        *(p for p in ("kernel", "initrd", "disk") if recording.image.get(p) != files.get(p)),
    ]
    if differs:
        raise NoAnswer(
            f"The image in {recording.path} differs from yours in: {', '.join(differs)}. So the "
            "replay cannot be signed. Build yours from the same sources with the same tools."
        )


def read_file(scenario: Scenario, key: str, name: str, used: int = 0) -> bytes:
    path = scenario.folder / name
    try:
        if used + path.stat().st_size > MAX_ATTACHED_BYTES:
            raise ValueError(f"an image's files may take {MAX_ATTACHED_BYTES >> 20} MiB in all")
        data = read_regular(path, MAX_ATTACHED_BYTES, follow_links=True)
        if not data:
            raise ValueError("it is empty")
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else error
        raise BadInput(
            f"{scenario.path}: {key}: cannot use {path}: {why}. Name another file."
        ) from None
    return data


def resolve_marker(given: str, files: Mapping[ImagePart, bytes], append: str) -> str:
    """A name alone is a marker only if it is no symbol, and looks like text the image may print."""
    if ":" in given:
        return given
    word = re.compile(rb"(?<!\w)%s(?!\w)" % given.encode())
    texts = (append.encode(), *(data for part, data in files.items() if part != "symbols"))
    is_marker = not _symbols(files).addresses(given) and (
        given.isupper() or any(given.encode() in text and word.search(text) for text in texts)
    )
    return f"{'serial' if is_marker else 'symbol'}:{given}"


def _symbols(files: Mapping[ImagePart, bytes]) -> KernelSymbols:
    return KernelSymbols(files.get("symbols") or files.get("kernel", b""))


def _check_disk(scenario: Scenario, disk: bytes) -> None:
    if disk.startswith(b"QFI\xfb"):
        fix = "it is in qcow2. Convert it with `qemu-img convert -O raw`"
    elif disk[510:512] != b"\x55\xaa":
        fix = "its first sector does not end in 55 AA. Name a raw disk that does, or add a kernel"
    else:
        return
    raise BadInput(f"{scenario.path}: image.disk cannot be booted: {fix}.")


def check_symbol(
    scenario: Scenario, key: str, symbol: str, files: Mapping[ImagePart, bytes]
) -> None:
    try:
        find_symbol(_symbols(files), symbol)
    except ValueError as error:
        raise BadInput(
            f"{scenario.path}: {key}: {error}. For text on the serial port, write "
            f'{key.partition(".")[2]} = {{ serial = "TEXT" }}.'
        ) from None
