"""An unmodified image's checkpoints, and where two runs of it part."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from ringprint.base.text import printable
from ringprint.cli.views.parts import QUIET, Parts, count, facts, grid, indented, place, text
from ringprint.compare.narrowing import Change, Changes, Instruction, Narrowing
from ringprint.recording.checkpoints import Checkpoint

_ROWS, _REGISTER_ROWS = 8, 24
_DIGITS = 16


def checkpoint_listing(checkpoints: Iterable[Checkpoint]) -> Iterator[str]:
    yield f"\n{'checkpoint':>10} {'instructions':>15} {'new pages':>9} {'output':>7}  where"
    for each in checkpoints:
        yield printable(
            f"{each.id:>10} {each.instructions:>15,} {each.changed_pages:>9,} "
            f"{each.output_bytes:>7,}  {_where(each)}"
        )


def narrowing_view(narrowing: Narrowing, sides: tuple[str, str], *, is_first: bool) -> Parts:
    last, first = narrowing.last_matching, narrowing.first_differing
    title = "  First divergence" if is_first else "  The machines differ"
    label = "not reached" if narrowing.is_missing else "differs"
    view: Parts = [
        Text.assemble((title, "bold"), f" at checkpoint {first.id}"),
        *facts([("last match", _checkpoint(last) if last else text("none"))]),
        *facts([(label, _checkpoint(first))]),
        *_changes(narrowing.changes, sides, "page"),
    ]
    if instruction := narrowing.instruction:
        view += ["", *_instruction(instruction), *_changes(instruction.changes, sides, "byte")]
    return view


def _instruction(instruction: Instruction) -> Parts:
    rows = [("where", text(_where(instruction)))]
    if instruction.file:
        rows.append(("source", text(place(instruction.file, instruction.line), "cyan")))
    if instruction.stalled:
        rows.append(("effect", text("the perturbed replay left QEMU's log here")))
    title = ("  First instruction that differs", "bold")
    return [Text.assemble(title, f", after {instruction.instructions:,} others"), *facts(rows)]


def _changes(changes: Changes, sides: tuple[str, str], unit: str) -> Parts:
    if changes == Changes():
        return []
    table = grid("", *sides, "")

    def add(what: str, change: Change, digits: int | None = None) -> None:
        values = text(change.recorded[:digits], "green"), text(change.replayed[:digits], "red")
        table.add_row(text(what), *values, text(", ".join(change.symbols)))

    for change in changes.registers[:_REGISTER_ROWS]:
        add(change.label, change)
    for change in changes.memory[:_ROWS]:
        add(f"{unit} {change.what}", change, _DIGITS)
    if changes.io:
        add(changes.io.what, changes.io)
    more = [text(f"  {count(changes.pages, 'page')} in all", QUIET)]
    more = more if len(changes.memory) > _ROWS else []
    if len(changes.registers) > _REGISTER_ROWS:
        more.append(text(f"  {count(len(changes.registers), 'register')} in all", QUIET))
    return ["", indented(table), *more]


def _checkpoint(checkpoint: Checkpoint) -> Text:
    executed = count(checkpoint.instructions, "instruction")
    return text(f"checkpoint {checkpoint.id}, after {executed}, at {_where(checkpoint)}")


def _where(at: Checkpoint | Instruction) -> str:
    where = f"{at.pc} {at.symbol}" if at.symbol else at.pc
    return f"{where} on CPU {at.cpu}" if at.cpu else where
