"""Reading a perturbation, and choosing the event that it strikes."""

import pytest
from ringprint.base.errors import BadInput
from ringprint.engines.rings.faults import place_fault
from ringprint.scenario.perturbation import Perturbation
from support.samples import golden, long_recording


def placed(recording, text):
    return place_fault(recording, Perturbation.parse(text))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "choose from swap-events"),
        ("lock-adress", "nearest is 'lock-address'"),
        ("lock-address:delat=4", "nearest is 'delta'"),
        ("io:delta=4", "not a key of io"),
        ("lock-address:delta=0", "change nothing"),
        ("lock-address:index=-1", "index"),
        ("lock-address:index=one", "index"),
        ("lock-address:index=1,index=2", "twice"),
        ("syscall-result:syscall=exit", "not a syscall that returns"),
        ("registers:register=rax", "callee-saved"),
        ("memory:bit=8", "0 to 7"),
    ],
)
def test_a_wrong_perturbation_says_why(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        Perturbation.parse(text)


@pytest.mark.parametrize(
    ("text", "is_eligible"),
    [
        ("lock-address:", lambda event: event.name in ("lock", "unlock")),
        ("syscall-result:", lambda event: event.kind == "syscall" and event.name == "yield"),
        ("syscall-result:syscall=write,", lambda event: event.name == "write"),
        ("context-switch:", lambda event: event.kind == "context"),
        ("io:", lambda event: event.io),
    ],
)
def test_the_index_counts_eligible_events_in_recorded_order(text, is_eligible):
    recording = long_recording()
    eligible = [(event.cpu, event.id) for event in recording.events() if is_eligible(event)]
    for index in (0, 1, len(eligible) // 2, len(eligible) - 1):
        found = placed(recording, f"{text}index={index}")
        assert (found.cpu, found.event) == eligible[index]
    with pytest.raises(BadInput, match=f"has {len(eligible)} eligible"):
        placed(recording, f"{text}index={len(eligible)}")


def test_the_keys_become_the_guests_operands():
    recording = golden()
    lock, counter = map(recording.symbols.address, ("lock", "counter"))
    for text, operands in {
        "lock-address": (lock, 0x1000, False),
        "lock-address:delta=-8": (lock, 2**64 - 8, False),
        "syscall-result": (0, 42, False),
        "syscall-result:value=-1": (0, 2**64 - 1, False),
        "memory:symbol=counter,address=1,bit=3,quiet": (counter + 1, 8, True),
        "registers:register=rbx,bit=63,lasting=true": (2, 2**63, True),
    }.items():
        found = placed(recording, text)
        assert (found.address, found.value, found.lasting) == operands, text
    with pytest.raises(BadInput, match="Did you mean 'counter'"):
        placed(recording, "memory:symbol=conter")


def test_a_swap_of_events_needs_a_next_one_on_that_cpu():
    recording = golden()
    first = placed(recording, "swap-events")
    assert (first.cpu, first.event) == (0, 0)
    with pytest.raises(BadInput, match=f"has {recording.summary.events - 4} eligible"):
        placed(recording, "swap-events:index=100000")


def test_a_swap_of_order_takes_an_acquisition_that_another_thread_follows():
    recording = golden()
    taken = [event for event in recording.events() if event.name == "lock"]
    places = [(event.cpu, event.id) for event in taken]
    chosen = [placed(recording, f"swap-order:index={index}") for index in range(5)]
    indexes = [places.index((each.cpu, each.event)) for each in chosen]
    assert indexes == sorted(set(indexes))
    assert all(taken[at].thread != taken[at + 1].thread for at in indexes)
