"""An unmodified image whose disk reads are under way while it runs, and while checkpoints are."""

from itertools import pairwise
from typing import NamedTuple

from ringprint.engines.qemu_log import recorder
from ringprint.engines.qemu_log.machine import Machine
from support import answer, record, replay, tiny_images

FIRST_WORD = int.from_bytes(tiny_images.disk()[1024:1028], "little")
WINDOW = 24  # instructions: a read completes well within these before the guest notices


class Read(NamedTuple):
    """A line that programs/images/disk_reader.c prints."""

    noticed: int  # about how many instructions after the kernel's entry
    before: int
    after: int
    checksum: int


def reads_in(output):
    return [Read(*(int(word, 16) for word in line.split())) for line in output.splitlines()]


def record_reader(folder, **keys):
    files = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
    made = record(tiny_images.scenario(folder, files=files, **keys), folder / "rec")
    assert made["outcome"]["kind"] == "exit"
    return made


def test_data_reaches_the_guest_only_when_its_read_completes(tmp_path):
    """Otherwise a host thread would deliver it, at another instruction in each replay."""
    made = record_reader(tmp_path)
    assert [(read.before, read.after) for read in reads_in(made["output"])] == [
        (0, FIRST_WORD)
    ] * 32
    assert replay(made)["output"] == made["output"]


def test_no_checkpoint_is_taken_where_a_read_completes(tmp_path, monkeypatch):
    """That instruction count stands for two states, and a replay may stop in either."""
    machines, completed = [], {}

    class Watched(Machine):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            machines.append(self)

        def cpu(self):
            completed[self.instructions()] = self.disk_requests()
            return super().cpu()

    def crowd_around_completions(plan, last, origin):
        """The run is over by now, so its output tells where they are."""
        serial = machines[0].serial
        ends = (origin + read.noticed for read in reads_in(serial.read(serial.size, 0).decode()))
        return next((max(last, end - WINDOW) for end in ends if last < end), 1 << 60)

    with monkeypatch.context() as patch:
        patch.setattr(recorder, "Machine", Watched)
        patch.setattr("ringprint.engines.qemu_log.replayer.Machine", Watched)
        patch.setattr(recorder.Plan, "next_after", crowd_around_completions)
        made = record_reader(tmp_path, append="s")

    listed = answer("show", made["recording"], "--events")["event_list"]
    checkpoints = {each["instructions"] for each in listed}
    steps = [(at, then) for at, then in pairwise(sorted(completed)) if then == at + 1]
    completions = {at for at, then in steps if completed[at] != completed[then]}
    assert len(completions) >= len(reads_in(made["output"])) == 12  # it stepped over each
    assert all(checkpoints & {*range(at - WINDOW, at + WINDOW)} for at in completions)
    assert not checkpoints & completions
    replay(made)
