"""Writing and reading recordings, as docs/internals/format.md defines them."""

from ringprint.recording.bootable import Bootable
from ringprint.recording.destinations import check_destination
from ringprint.recording.events import ContextEntry, Event, LockEntry, SyscallEntry
from ringprint.recording.manifest import Manifest
from ringprint.recording.outcome import Outcome, Wait
from ringprint.recording.reader import load_recording, open_recording
from ringprint.recording.recording import Recording
from ringprint.recording.summary import Summary
from ringprint.recording.writer import RecordingWriter

__all__ = [
    "Bootable",
    "ContextEntry",
    "Event",
    "LockEntry",
    "Manifest",
    "Outcome",
    "Recording",
    "RecordingWriter",
    "Summary",
    "SyscallEntry",
    "Wait",
    "check_destination",
    "load_recording",
    "open_recording",
]
