"""The two halves of a run. Each needs only its arguments, so it can run anywhere."""

from dataclasses import dataclass, replace

from ringprint.base.scratch import scratch_folder
from ringprint.build.cache import key_of
from ringprint.engines import Boot, engine_of
from ringprint.engines.runs import record, replay
from ringprint.pool import CheckCancelled
from ringprint.qemu.find import find_qemu
from ringprint.recording import Recording
from ringprint.recording.parcel import Parcel, pack, unpack
from ringprint.scenario import Scenario

# What changes from host to host, and keys that the first release lacked and the scenario decides.
_NOT_IN_DIGEST = {"epoch_ns", "qemu", "qemu_build", "runtime", "slice", "command", "env"}
_NOT_IN_DIGEST |= {"checks", "memory_model", "direct", "sites", "variation"}


@dataclass(frozen=True)
class Subject:
    """A scenario, built once."""

    scenario: Scenario
    boot: Boot

    @property
    def digest(self) -> str:
        """Changes with the kernel, the program, the inputs and every setting.

        Released journals hold it, so a key that is added must leave theirs as they are.
        """
        boot = self.boot
        seeded = boot.context.model_copy(update={"seed": self.scenario.record.seed})  # not drawn
        context = seeded.model_dump_json(exclude=_NOT_IN_DIGEST)
        images = boot.kernel, boot.program, *boot.image.values()
        return key_of(*images, context, self.scenario.to_toml())

    def seed_of(self, turn: int) -> int:
        """A seed that decides anything is a new one in each of the scenario's runs."""
        record = self.scenario.record
        is_seeded = "seeded" in (record.scheduler, record.entropy) or bool(self.boot.context.slice)
        return (record.seed + turn * is_seeded) % (1 << 64)

    def made(self, recording: Recording, seed: int) -> bool:
        """Whether the recording is of this scenario, with this seed."""
        boot, context = self.boot, recording.context
        came = recording.kernel, recording.program, recording.image, context.name, context.seed
        return came == (boot.kernel, boot.program, boot.image, boot.context.name, seed)

    def record(self, seed: int, check_cancelled: CheckCancelled) -> Parcel:
        scenario, boot = self.scenario, self.boot
        changes: dict[str, object] = {"seed": seed}
        if boot.context.epoch_ns:
            changes["epoch_ns"] = scenario.record.epoch_ns()
        if seed != scenario.record.seed or boot.context.slice:
            scenario = scenario.with_options(seed=seed)
        here = engine_of(boot.context).on_this_host(boot.context)
        boot = replace(boot, context=here.model_copy(update=changes))
        with scratch_folder() as folder:
            record(boot, scenario, folder / "recorded", progress=check_cancelled)
            return pack(folder / "recorded")


@dataclass(frozen=True)
class Replays:
    """What the last replay of a recording came to. Any before it matched."""

    qemu: str
    parallel: bool
    fingerprint: str
    diverged: Parcel | None  # the replay's own recording


def replay_both_ways(parcel: Parcel, check_cancelled: CheckCancelled) -> Replays:
    """Replays with the CPUs taking turns and then in parallel, unless the first diverges."""
    with scratch_folder() as folder:
        recording = unpack(parcel, folder / "recorded")
        has_both = engine_of(recording.context).replays_in_parallel
        for parallel in (False, True) if has_both else (False,):
            path = folder / ("parallel" if parallel else "in-turns")
            replayed = replay(recording, path, parallel=parallel, progress=check_cancelled)
            if replayed.verdict != "match":
                break
        diverged = None if replayed.verdict == "match" else pack(path)
    return Replays(find_qemu().version, parallel, replayed.execution.fingerprint, diverged)
