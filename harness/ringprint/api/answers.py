"""Results as the JSON objects that docs/reference/commands.md describes."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ringprint.api.scenarios import CaseResult, ScenarioResult
from ringprint.base.errors import RingprintError
from ringprint.compare import Comparison
from ringprint.engines.runs import Execution, Replayed
from ringprint.recording import Recording, Summary
from ringprint.recording.context import PlantedFault

if TYPE_CHECKING:
    from ringprint.api.blind import Answered

_DIVERGENCE_KEYS = ("cpu", "id", "thread", "field", "recorded", "replayed", "file", "line")


def recording_json(recording: Recording) -> dict[str, Any]:
    fault = recording.manifest.fault
    return {
        **_run_json(recording, recording.summary),
        "replay_of": recording.manifest.replay_of,
        "perturbation": _fault_json(fault),
    }


def execution_json(execution: Execution) -> dict[str, Any]:
    return {
        **_run_json(execution, execution),
        "guest_seconds": execution.guest_seconds,
        "note": execution.note,
        "warnings": execution.warnings,
    }


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    first = comparison.first_divergence
    return {
        "verdict": comparison.verdict,
        "coverage": comparison.coverage and asdict(comparison.coverage),
        "differs": comparison.differs,
        "first_divergence": first and {key: getattr(first, key) for key in _DIVERGENCE_KEYS},
        "narrowing": asdict(first.narrowing) if first and first.narrowing else None,
    }


def replayed_json(replayed: Replayed) -> dict[str, Any]:
    return {
        **execution_json(replayed.execution),
        **comparison_json(replayed.comparison),
        "perturbation": _fault_json(replayed.fault),
        "advice": replayed.advice,
    }


def answered_json(answered: "Answered") -> dict[str, Any]:
    return {
        **execution_json(answered.execution),
        "verdict": answered.verdict,
        "kit_digest": answered.kit_digest,
        "answer": answered.path and str(answered.path),
    }


def scenario_json(result: ScenarioResult) -> dict[str, Any]:
    recorded = execution_json(result.recorded) if result.recorded else {"recording": None}
    return {
        "name": result.scenario.name,
        "passed": result.passed,
        **recorded,
        "report": result.report and str(result.report),
        "expectations": [asdict(check) for check in result.checks],
        "cases": [_case_json(case) for case in result.cases],
        **error_json(result.error),
    }


def error_json(error: RingprintError | None) -> dict[str, Any]:
    return {"error": {"kind": error.kind, "message": str(error)}} if error else {}


def _fault_json(fault: PlantedFault | None) -> dict[str, Any] | None:
    return {"kind": fault.kind, "cpu": fault.cpu, "event": fault.event} if fault else None


def _case_json(result: CaseResult) -> dict[str, Any]:
    replayed = replayed_json(result.replayed)
    shown = ("fingerprint", "state", "components", "recording", "perturbation", "advice")
    return {
        "name": result.case.title,
        "expected": result.case.expected,
        **comparison_json(result.replayed.comparison),
        "passed": result.check.passed,
        "report": result.report and str(result.report),
        **{key: replayed[key] for key in shown},
    }


def _run_json(run: Recording | Execution, summary: Summary | Execution) -> dict[str, Any]:
    return {
        "recording": run.path and str(run.path),
        "fingerprint": run.fingerprint,
        "state": run.state,
        "components": run.components,
        "events": summary.events,
        "checkpoints": summary.checkpoints,
        "lock_events": summary.lock_events,
        "handoffs": summary.handoffs,
        "outcome": asdict(summary.outcome),
        "output": summary.output,
        "output_end": summary.output_end,
        "stderr": summary.stderr,
        "console": summary.console,
        "context": run.context.model_dump(mode="json"),
    }
