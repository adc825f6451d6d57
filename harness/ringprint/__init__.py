"""Record a parallel program on QEMU, replay it, and verify the replay by Merkle fingerprint.

docs/python.md describes the names here. They are imported on first use, so that a command pays
only for what it needs.
"""

import importlib
from typing import TYPE_CHECKING

from ringprint.base.errors import BadEvidence, BadInput, NoAnswer, RingprintError

if TYPE_CHECKING:
    from ringprint.build.image import recorder_folder
    from ringprint.debug import Debugged, debug_replay
    from ringprint.operations.doctor import doctor
    from ringprint.operations.execution import Execution
    from ringprint.operations.images import build_images
    from ringprint.operations.reading import diff, load_recording, verify
    from ringprint.operations.record import record
    from ringprint.operations.replay import Replayed, replay
    from ringprint.operations.report import Report, write_report
    from ringprint.operations.run import ScenarioResult, run
    from ringprint.operations.table import events
    from ringprint.races import Races, find_races
    from ringprint.scenario import Scenario, load_scenario
    from ringprint.search import Exploration, explore
    from ringprint.soak import Soak, soak_scenarios

# No name here may also be that of a module of this package, which would replace it on import.
_HOMES = {
    "Debugged": "debug",
    "Execution": "operations.execution",
    "Exploration": "search",
    "Races": "races",
    "Replayed": "operations.replay",
    "Report": "operations.report",
    "Scenario": "scenario",
    "ScenarioResult": "operations.run",
    "Soak": "soak",
    "build_images": "operations.images",
    "debug_replay": "debug",
    "diff": "operations.reading",
    "doctor": "operations.doctor",
    "events": "operations.table",
    "explore": "search",
    "find_races": "races",
    "load_recording": "operations.reading",
    "load_scenario": "scenario",
    "record": "operations.record",
    "recorder_folder": "build.image",
    "replay": "operations.replay",
    "run": "operations.run",
    "soak_scenarios": "soak",
    "verify": "operations.reading",
    "write_report": "operations.report",
}

__all__ = [
    "BadEvidence",
    "BadInput",
    "Debugged",
    "Execution",
    "Exploration",
    "NoAnswer",
    "Races",
    "Replayed",
    "Report",
    "RingprintError",
    "Scenario",
    "ScenarioResult",
    "Soak",
    "build_images",
    "debug_replay",
    "diff",
    "doctor",
    "events",
    "explore",
    "find_races",
    "load_recording",
    "load_scenario",
    "record",
    "recorder_folder",
    "replay",
    "run",
    "soak_scenarios",
    "verify",
    "write_report",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'ringprint' has no attribute {name!r}")
        return getattr(importlib.import_module(f"ringprint.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
