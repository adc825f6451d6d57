"""A search: each failure with its story, or how much was searched in vain."""

import re

from rich.text import Text

from ringprint.cli.views.parts import (
    BAD,
    GOOD,
    QUIET,
    Parts,
    count,
    pasteable,
    text,
    warnings_view,
)
from ringprint.cli.views.story import story_view
from ringprint.compare.excerpt import outcome_lines
from ringprint.engines.searching import INSTRUCTIONS_PER_MS, STEPS_PER_MS
from ringprint.recording.context import CHECKS, MEMORY_MODELS
from ringprint.search import Exploration, Failure

_SHOWN_CHARACTERS = 200
# As Rust, Go, GoogleTest, Catch2 and Python begin the report of a failure, and two more lines.
_COMPLAINT = re.compile(
    r"^(.* panicked at |panic: |fatal error: |\s*--- FAIL|.*: (Failure|FAILED:)$|\w+Error\b)"
    r".*(\n.*){0,2}",
    re.MULTILINE,
)
_STOPS = {None: "", "time": ", when the time was up", "interrupt": ", when it was interrupted"}


def exploration_view(result: Exploration) -> Parts:
    settings = f"  strategy {result.strategy}, seed {result.seed}"
    parts: Parts = [Text.assemble(text(result.name, "bold"), (settings, QUIET))]
    size = f"{count(result.steps, 'step')}, up to {count(result.threads, 'thread')}"
    if result.is_image:
        size = f"{count(result.steps, 'instruction')}, {count(result.threads, 'vCPU')}"
    searched = f"{count(result.schedules, 'schedule')} ({size}, {result.seconds:.1f} s)"
    searched += _STOPS[result.stopped]
    if result.set_up_steps:
        steps = count(result.set_up_steps, "step")
        parts.append(
            Text(f"The set-up ran once, and each schedule began after its {steps}.", QUIET)
        )
    if result.strategy == "exhaustive" and not result.failures:
        verdict = _exhaustion_view(result, searched)
        return [*parts, *verdict, *_coverage_view(result), *warnings_view(result.warnings)]
    if not result.failures:
        more = "a longer --for" if result.stopped == "time" else "a larger --schedules"
        return [
            *parts,
            Text.assemble(("No failure", GOOD), f" in {searched}."),
            Text(f"That is no proof: {more} or another --seed tries others."),
            *_coverage_view(result),
            *warnings_view(result.warnings),
        ]
    parts.append(Text.assemble((count(len(result.failures), "failure"), BAD), f" in {searched}."))
    if result.complete_within_bound:
        parts.append(Text(f"There are no other schedules{_within(result)}."))
    for failure in result.failures:
        parts += ["", *_failure_view(failure)]
    return parts


def _within(result: Exploration) -> str:
    if result.complete or result.preemptions is None:
        return ""
    return f" with up to {count(result.preemptions, 'preemption')}"


def _exhaustion_view(result: Exploration, searched: str) -> Parts:
    if result.complete_within_bound:
        schedules = f"{result.schedules:,} schedules{_within(result)} pass"
        claim = f"All {schedules}"
        if result.schedules == 1:
            claim = f"The one schedule{_within(result)} passes"
        rest = (
            "Any other differs from one of these only in the order of steps that commute."
            if result.complete
            else "That says nothing of those with more: raise --preemptions, or leave it out."
        )
        return [Text.assemble((claim, GOOD), f" {searched[searched.index('(') :]}."), Text(rest)]
    more = "a longer --for" if result.stopped == "time" else "a larger --schedules or with --for"
    fewer = "--preemptions 2" if result.preemptions is None else "fewer --preemptions"
    advice = f"There are more. Search again with {more}, or narrow it with {fewer}."
    return [
        Text.assemble(("No failure", GOOD), f" in {searched}."),
        Text("That is no proof: the search is not complete."),
        *(text(f"  {reason}") for reason in result.gaps or (advice,)),
    ]


def _coverage_view(result: Exploration) -> Parts:
    """What a pass was checked for, and what it was not."""
    if result.is_image:
        return []
    if result.is_command:
        return [Text("Checks and weak memory models need a build by ringprint-cc.")]
    off = [name for name in CHECKS if name not in result.checks]
    others = [name for name in MEMORY_MODELS if name != result.memory_model]
    checks = f"Checks: {', '.join(result.checks) or 'none'}."
    checks += f" Not on: {', '.join(off)} (--check all)." if off else ""
    model = f"Memory model: {result.memory_model}. Not tried: {', '.join(others)} (--memory-model)."
    return [Text(checks), Text(model)]


def _failure_view(failure: Failure) -> Parts:
    headline, *waits = outcome_lines(failure.outcome)
    also = f", and {failure.count - 1:,} more" if failure.count > 1 else ""
    shrunk = count(failure.preemptions, "preemption")
    if failure.preemptions < failure.preemptions_before:
        shrunk += f", shrunk from {failure.preemptions_before:,}"
    unmet = [check.shortfall for check in failure.unmet if failure.outcome.kind == "exit"]
    if failure.is_at_limit:
        context = failure.recorded.context
        limit = count(context.timeout_ms * STEPS_PER_MS, "step")
        if context.image:
            limit = count(context.timeout_ms * INSTRUCTIONS_PER_MS, "instruction")
        unmet.append(f"The limit is {limit}. If the program needs more, raise --timeout.")
    said = _complaint(failure)
    return [
        Text.assemble(f"Schedule {failure.schedule:,}{also}: ", text(headline, BAD)),
        *(text(f"  {line}") for line in (*unmet, *waits, *(s[:_SHOWN_CHARACTERS] for s in said))),
        "",
        Text(f"How it happens, with {shrunk}:"),
        *story_view(failure),
        "",
        Text("To debug it, or to see it again:"),
        pasteable("debug", failure.recording),
        pasteable("replay", failure.recording),
    ]


def _complaint(failure: Failure) -> list[str]:
    """What the program said of it. A test harness only exits with a status, and says why before."""
    run = failure.recorded
    if failure.outcome.kind == "assert":
        return run.stderr.splitlines()[-1:]
    if not (run.context.command and failure.outcome.kind == "exit" and failure.outcome.status):
        return []
    for output in (run.stderr, run.output):
        if found := _COMPLAINT.search(output):
            return [line for line in found[0].splitlines() if line.strip()]
    return run.stderr.splitlines()[-1:]
