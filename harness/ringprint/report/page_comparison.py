"""What the page says of two runs: where they first differ, in which bytes, and why."""

from collections.abc import Iterator, Sequence
from itertools import islice

from ringprint.compare import Comparison
from ringprint.compare.narrowing import Change, Narrowing
from ringprint.recording.checkpoints import Checkpoint
from ringprint.recording.layout import STDOUT
from ringprint.report.contrast import contrast
from ringprint.report.page_events import Json, bytes_of
from ringprint.report.picture import Subject, short
from ringprint.report.reasons import changes_in_words, reasons

_MOST_PAGES = 8
_MOST_CONTRASTS = 200
_DIGITS = 16  # of a page's digest


def comparison_data(subject: Subject, comparison: Comparison, sides: Sequence[Json]) -> Json:
    """`sides` is what the page has of each run."""
    first, (old, new) = comparison.first_divergence, subject.recordings
    outputs = (each.output(STDOUT) for each in (old, new))
    return {
        "verdict": comparison.verdict,
        "coverage": str(comparison.coverage),
        "differs": comparison.differs,
        "trees": [comparison.recorded.nodes, comparison.replayed.nodes],
        "changes": [list(map(short, row)) for row in changes_in_words(old, new, comparison)],
        "reasons": reasons(old, new, comparison),
        "output": contrast(*outputs) if "io" in comparison.differs else None,
        "bytes": dict(_differing_bytes(subject, sides)),
        "first": first
        and {
            "cpu": first.cpu,
            "id": first.id,
            "field": first.field,
            "narrowing": _narrowing(first.narrowing)
            if first.narrowing and first.is_checkpoint
            else None,
            "values": [each and short(each) for each in (first.recorded, first.replayed)],
        },
    }


def _differing_bytes(subject: Subject, sides: Sequence[Json]) -> Iterator[tuple[str, object]]:
    """For each CPU's first events that read or wrote something else in the two runs."""
    for cpu, lanes in enumerate(zip(*(side["lanes"] for side in sides), strict=False)):
        old, new = ({id: t.get("io.data") for id, t in each["texts"].items()} for each in lanes)
        differing = (id for id, text in old.items() if new.get(id, text) != text)
        for id in islice(differing, _MOST_CONTRASTS):
            data = ([bytes_of(each.event(cpu, id))] for each in subject.recordings)
            yield f"{cpu}:{id}", contrast(*data)


def _narrowing(narrowing: Narrowing) -> Json:
    def words(checkpoint: Checkpoint) -> str:
        where = " ".join(filter(None, (checkpoint.pc, checkpoint.symbol)))
        after = f"after {checkpoint.instructions:,} instructions"
        return short(f"checkpoint {checkpoint.id}, {after}, at {where}")

    last, changes = narrowing.last_matching, narrowing.changes
    pages = [
        Change(f"page {page.what}", page.recorded[:_DIGITS], page.replayed[:_DIGITS])
        for page in changes.memory[:_MOST_PAGES]
    ]
    listed = [*changes.registers, *pages, *filter(None, [changes.io])]
    return {
        "facts": [
            ("last match", words(last) if last else "none"),
            (
                "not reached" if narrowing.is_missing else "differs",
                words(narrowing.first_differing),
            ),
            ("pages that differ", f"{changes.pages:,}"),
        ],
        "changes": [(each.label, (short(each.recorded), short(each.replayed))) for each in listed],
    }
