"""The causality graph, in Graphviz's language."""

from collections.abc import Iterator
from itertools import pairwise

from ringprint.recording import Event
from ringprint.report.lanes import Key
from ringprint.report.picture import Picture, Side

_FILLS = {"syscall": "#e3edff", "lock": "#fff1d0", "context": "#f1f2f4"}
_DIFFERING = 'color="#cf222e", fillcolor="#ffe3e3", penwidth=2.5'
# Graphviz reads backslash escapes and HTML entities even in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def render(picture: Picture) -> bytes:
    lines = [
        "digraph ringprint {",
        f"  label={_label(picture.subject.title, picture.coverage)}; labelloc=t;",
        '  fontname="Helvetica"; newrank=true; ranksep=0.25; splines=line;',
        '  node [shape=box, style="filled,rounded", color="#8c959f", fontname="Helvetica",'
        " fontsize=10];",
        '  edge [color="#8c959f", arrowsize=0.6, fontname="Helvetica", fontsize=10];',
    ]
    for side in picture.sides:
        lines += _side(side, picture.subject.divergence)
    return "\n".join([*lines, "}", ""]).encode()


def _side(side: Side, divergence: Key | None) -> Iterator[str]:
    def node(key: Key) -> str:
        return f"{side.label}_{key[0]}_{key[1]}"

    for cpu in range(side.recording.context.cpus):
        keys = sorted(key for key in side.events if key[0] == cpu)
        yield f"  subgraph cluster_{side.label}_{cpu} {{"
        yield f'    label="{side.label}, CPU {cpu}"; color="#d0d7de"; style=rounded;'
        for key in keys:
            event = side.events[key]
            look = _DIFFERING if key == divergence else f'fillcolor="{_FILLS[event.kind]}"'
            yield f"    {node(key)} [label={_describe(side, event)}, {look}];"
        for earlier, later in pairwise(keys):
            skipped = later[1] - earlier[1] - 1
            gap = f', style=dashed, label=" {skipped:,} not shown"' if skipped else ""
            yield f"    {node(earlier)} -> {node(later)} [weight=100{gap}];"
        yield "  }"
    for cause, effect in side.arrows():
        yield f'  {node(cause)} -> {node(effect)} [color="#0969da"];'


def _describe(side: Side, event: Event) -> str:
    thread = "" if event.thread is None else f", thread {event.thread}"
    return _label(f"{event.cpu}:{event.id}{thread}", side.describe(event), side.place(event))


def _label(*lines: str) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines if line) + '"'
