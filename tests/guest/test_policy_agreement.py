"""The kernel and the Python evaluator decide generated requests under generated policies alike.

RINGPRINT_POLICY_REQUESTS=10000 sets how many requests, at about 30 to a policy.
"""

import errno
import itertools
import os
import random
import shutil
from collections import Counter

from ringprint.policy.evaluate import Evaluator
from ringprint.policy.requests import outward_calls
from ringprint.recording.layout import GUARD_SHIFT, Ruling
from support import answer
from support.policies import FILES, after, edit_claim, make_token, record_requests

SAMPLE = 900
REQUESTS = int(os.environ.get("RINGPRINT_POLICY_REQUESTS", SAMPLE))
SIZES = (0, 1, 63, 64, 65, 4096, 4097, 1 << 40)
FOLDERS = (".", "data", "data/", "./data/deep", "dat", "..", "/", "data/../data-secret")
PIECES = ("data", "data-secret", "deep", "a", "b", "top", "..", ".", "", "...", "~", "outside")
RESOURCES = {
    "write": ["stdout", "stderr", "./stdout"],
    "read": ["stdin", "./*", "data/*", *FILES],
    "open": [*(f"{folder}/*" for folder in FOLDERS), *FILES, "./stdout"],
    "clock": ["realtime", "monotonic"],
    "entropy": ["*"],
    "spawn": ["*"],
    "*": ["*", "stdout", "data/*", "./*"],
}


def some_terms(rng):
    syscall = rng.choice([*RESOURCES, "*", "*", "open"])
    first, last = sorted(rng.sample(range(3000), 2))
    optional = {
        "resource": rng.choice(RESOURCES[syscall]),
        "thread": rng.randrange(3),
        "not_before": after(first),
        "expires_at": after(last),
        "budget": rng.randrange(5),
    }
    return {"syscall": syscall} | {k: v for k, v in optional.items() if rng.random() < 0.3}


def some_token(rng, path):
    key = path.parent / rng.choice(["ca.key", "ca.key", "stranger.key"])
    make_token(path, key, some_terms(rng))
    if rng.random() < 0.3:
        edit_claim(path, lambda claim: claim["terms"].update(budget="99"))
    return str(path)


def some_guard(rng):
    if rng.random() < 0.5:
        return {"kind": "max-bytes", "limit": rng.choice(SIZES)}
    return {"kind": "path-roots", "roots": rng.sample(FOLDERS, rng.randrange(4))}


def some_policy(rng, folder):
    return {
        "trusted_issuers": [str(folder / "ca.pub")] * (rng.random() < 0.9),
        "tokens": [some_token(rng, folder / f"{n}.token") for n in range(rng.randrange(4))],
        "grant": [some_terms(rng) for _ in range(rng.randrange(6))]
        + [{"syscall": "spawn"}] * (rng.random() < 0.7),
        "guard": [some_guard(rng) for _ in range(rng.randrange(4))],
    }


def some_request(rng):
    odd_path = "/".join(rng.choices(PIECES, k=rng.randint(1, 4)))
    return rng.choice(
        [
            f"w{rng.choice([0, 1, 1, 2, 3])},{rng.choice(SIZES)}",
            f"r{rng.choice([0, 1, 3, 3, 4, 999])},{rng.choice(SIZES)}",
            f"o{rng.choice(['', './', '././'])}{rng.choice(FILES)}",
            f"o{odd_path}",
            f"c{rng.randrange(2)}",
            f"e{rng.choice(SIZES)}",
            rng.choice(["O", "o", "odata/" + "x" * 250, "odata/" + "x" * 251]),
        ]
    )


def some_words(rng):
    words = []
    for _ in range(28):
        words.append(some_request(rng))
        words += rng.choices([[], [f"s{rng.randrange(600)}"], ["x3"]], [6, 3, 1])[0]
    for _ in range(2):
        words.insert(rng.randrange(len(words)), "|")
    return words


def test_the_kernel_and_the_evaluator_agree(tmp_path):
    for name in ("ca", "stranger"):
        answer("keygen", tmp_path / name)
    seen = Counter()
    for seed in itertools.count():
        rng = random.Random(seed)
        policy, words = some_policy(rng, tmp_path), some_words(rng)
        scheduler = "parallel" if seed % 4 == 3 else "seeded"
        recording = record_requests(tmp_path, policy, words, scheduler)
        evaluator = Evaluator(recording.context.policy)
        calls = list(outward_calls(recording))
        assert len(calls) == sum(word[0] not in "sx" for word in words)
        for _, entry, request in calls:
            expected = evaluator.decide(request)
            guard, ruling = divmod(entry.decision, 1 << GUARD_SHIFT)
            assert (ruling, guard, entry.grant, entry.result != -errno.EACCES) == (
                expected.ruling,
                expected.guard,
                expected.grant,
                expected.allowed,
            ), f"seed {seed}: {request}"
            seen[expected.ruling] += 1
        shutil.rmtree(recording.path)
        if seen.total() >= REQUESTS:
            break
    print(f"{seen.total()} requests, {seed + 1} policies:", {r.label: seen[r] for r in Ruling})
    rare = {Ruling.NO_GRANT} if REQUESTS <= SAMPLE else set()
    assert set(seen) >= set(Ruling) - {Ruling.NONE} - rare
