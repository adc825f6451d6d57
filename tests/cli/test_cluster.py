"""`soak` and `explore` on a real Dask cluster, whose workers have only what they are sent."""

import datetime
import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import ringprint
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from ringprint.pool import cluster as pool
from ringprint.soak import soak_scenarios
from support import COMMAND, DEADLINE_S, ROOT, answer, cli, cli_process, tiny_images, write
from support.clusters import Cluster, is_gone, qemus_of, until
from support.racing import RACY_COUNTER
from support.sweeps import check_resuming, sweep_file

BUGS = ROOT / "tests/programs/bugs"
WORKERS = ("alpha", "beta")


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """With a scheduler and two workers, whichever the last test killed."""
    if "scheduler" not in shared_cluster.processes:
        shared_cluster.start_scheduler()
    shared_cluster.add(*(name for name in WORKERS if name not in shared_cluster.processes))
    yield shared_cluster
    shared_cluster.kill(*shared_cluster.processes.keys() - {"scheduler", *WORKERS})


@contextmanager
def killing_in_mid_run(cluster, *names):
    """Each of these workers is killed once the block has given it a guest to run."""

    def kill(name):
        qemu = cluster.snares[name].caught(cluster.processes[name])
        cluster.kill(name)
        until(lambda: is_gone(qemu) and not cluster.files_of(name))

    for name in names:
        cluster.snares[name].set()
    with ThreadPoolExecutor() as threads:
        killed = threads.map(kill, names)
        yield
        list(killed)


def comparable(exploration):
    for failure in exploration["failures"]:
        del failure["recording"]
    return {**exploration, "seconds": None}


def error_of(*arguments, status=3):
    finished = cli(*arguments, "--json")
    assert finished.status == status
    assert finished.stderr.count("error: ") == 1
    assert "Traceback" not in finished.stderr
    return finished.json["error"]["message"]


def test_a_soak_replays_on_the_other_worker_and_names_both(cluster, tmp_path):
    result = answer(
        *("soak", "wordcount", RACY_COUNTER, "--order", "sync", "--runs", 4),
        *("--cluster", cluster.address, "-o", tmp_path),
        status=1,
    )
    assert [(each["matched"], each["diverged"]) for each in result["scenarios"]] == [(2, 0), (0, 2)]
    assert result["replayed_on"] == {"another_host": 0, "another_worker": 4, "same_worker": 0}
    for kept in result["kept"]:
        places = kept["recorded_on"], kept["replayed_on"]
        assert sorted(place["worker"].split()[0] for place in places) == list(WORKERS)
        context = ringprint.load_recording(kept["replay"]).context
        assert {(each["host"], each["qemu"]) for each in places} == {
            (socket.gethostname(), context.qemu)
        }
        assert ringprint.diff(kept["recording"], kept["replay"]).verdict == "diverged"
    assert [cluster.files_of(name) for name in WORKERS] == [[], []]  # nor did they build


def test_a_sweep_that_is_killed_goes_on_to_the_table_of_one_job(cluster, tmp_path):
    check_resuming(tmp_path, "--cluster", cluster.address)


def test_a_sweep_s_failures_come_back_with_their_reports(cluster, tmp_path):
    cases = '[[case]]\nperturb = "io"\nverdict = "match"'
    path = sweep_file(tmp_path, '"machine.cpus" = [2]', cases)
    (row,) = answer("run", path, "--cluster", cluster.address, "-o", tmp_path / "kept", status=1)[
        "scenarios"
    ]
    (case,) = row["cases"]
    assert answer("diff", row["recording"], case["recording"], status=1)["differs"]
    assert Path(case["report"]).parent == Path(row["recording"]).parent


def test_images_soak_too(cluster, tmp_path):
    (tmp_path / "ticker").write_bytes(tiny_images.ticker())
    keys = 'image = { kernel = "ticker", until = "finished" }\nmachine.memory = "64M"'
    unmodified = write(tmp_path / "ticker.toml", keys)
    result = answer("soak", "relay", unmodified, "--runs", 2, "--cluster", cluster.address)
    assert [each["matched"] for each in result["scenarios"]] == [1, 1]


def test_explore_finds_what_it_finds_locally_though_a_worker_is_killed(cluster):
    search = ("explore", BUGS / "aba.c", "--seed", 5, "-k", "--schedules", 4007)
    local = answer(*search, status=1)
    with killing_in_mid_run(cluster, "beta"):
        remote = answer(*search, "--cluster", cluster.address, status=1)
    assert local["failures"][0]["count"] > 1
    assert comparable(remote) == comparable(local)


def test_killing_a_worker_loses_no_run_and_counts_none_twice(cluster, tmp_path):
    """Every run diverges, so each leaves a folder to be counted by."""
    with killing_in_mid_run(cluster, "alpha"):
        options = {"order": "sync", "entropy": "seeded", "runs": 5, "cluster": cluster.address}
        result = soak_scenarios(RACY_COUNTER, tmp_path, **options)
    assert (result.runs, result.diverged) == (5, 5)
    seeds = [ringprint.load_recording(kept.recording).context.seed for kept in result.kept]
    assert seeds == list(range(5))
    assert result.replayed_on.same_worker > 0


def test_the_workers_stop_when_the_client_is_killed(cluster, tmp_path):
    endless = "int main(void) { for (volatile int count = 0; count < 100000; count++); }"
    search = ["explore", write(tmp_path / "slow.c", endless), "--schedules", "1000000"]
    client = subprocess.Popen([*COMMAND, *search, "--cluster", cluster.address])
    try:
        qemus = [until(lambda: qemus_of(cluster.processes[name]))[0] for name in WORKERS]  # noqa: B023
    finally:
        client.kill()
        client.wait()
    until(lambda: all(map(is_gone, qemus)))
    assert not any(qemus_of(cluster.processes[name]) for name in WORKERS)


def another_version(folder):
    write(folder / "ringprint-9.9.dist-info/METADATA", "Name: ringprint\nVersion: 9.9\n")
    return {"PYTHONPATH": folder}, "has another version of ringprint: 9.9"


def other_guest_sources(folder):
    shutil.copytree(ROOT / "harness", folder / "harness")
    shutil.copytree(ROOT / "guest", folder / "guest")
    write(folder / "guest/kernel/more.h", "")
    return {"PYTHONPATH": folder / "harness"}, "has another version of ringprint"


def no_ringprint(folder):
    write(folder / "sitecustomize.py", "import sys; sys.modules['ringprint'] = None")
    return {"PYTHONPATH": folder}, "cannot load ringprint"


def no_qemu(folder):
    return {"RINGPRINT_QEMU": folder / "absent"}, "QEMU was not found"


@pytest.mark.parametrize("flaw", [another_version, other_guest_sources, no_ringprint, no_qemu])
def test_an_unfit_worker_is_named(cluster, flaw, tmp_path):
    env, said = flaw(tmp_path)
    cluster.add(flaw.__name__, env=env)
    for command in ("soak", "explore"):
        message = error_of(command, "paper", "--cluster", cluster.address)
        assert f"The worker {flaw.__name__} (tcp://127.0.0.1:" in message
        assert said in message


@pytest.mark.parametrize("who", ["scheduler", "worker"])
def test_another_dask_is_named_when_it_fails(who, tmp_path):
    """Each fails as 2025.1.0 does: the one refuses a client, and the other dies of a task."""
    other = """
        import os, distributed, distributed.versions
        distributed.versions.get_package_info = lambda _: {"distributed": "2025.1.0"}
        identity = distributed.Scheduler.identity
        distributed.Scheduler.identity = lambda self: identity(self)
        distributed.Worker.execute = lambda *_, **__: os._exit(1)
    """
    env = {"PYTHONPATH": write(tmp_path / "other" / "sitecustomize.py", other).parent}
    with Cluster(tmp_path, env if who == "scheduler" else None) as own:
        if who == "worker":
            own.add("old", env=env)
        message = error_of("soak", "paper", "--cluster", own.address, "--cluster-wait", "3s")
    assert message.startswith(f"The versions of Dask differ: the {who} ")
    assert "has 2025.1.0, and this machine has 20" in message


def test_losing_every_worker_and_then_the_scheduler_gives_no_answer(cluster, tmp_path, monkeypatch):
    """The wait is long, so that a slow host cannot use it up. Each loss is made to look older."""
    follow = pool.Cluster._follow_workers

    def long_after(self):
        if "scheduler" not in cluster.processes:
            self._called_at -= DEADLINE_S
        elif is_soaking and cluster.processes.keys().isdisjoint(WORKERS):
            self._staffed_at -= DEADLINE_S
        follow(self)

    monkeypatch.setattr(pool.Cluster, "_follow_workers", long_after)
    soak = ("soak", "paper", "--for", "1h", "-o", tmp_path, "--cluster", cluster.address)
    is_soaking = True
    with killing_in_mid_run(cluster, *WORKERS):
        message = error_of(*soak, "--cluster-wait", DEADLINE_S)
    is_soaking = False
    assert f"has had no worker to use for {DEADLINE_S} s" in message

    def kill_scheduler(message):
        if message.startswith("waiting for a worker") and "scheduler" in cluster.processes:
            cluster.kill("scheduler")

    options = {"cluster": cluster.address, "cluster_wait": DEADLINE_S, "progress": kill_scheduler}
    with pytest.raises(ringprint.NoAnswer, match="has stopped answering"):
        soak_scenarios("paper", **options)


@pytest.mark.parametrize("command", ["soak", "explore"])
def test_an_unreachable_cluster_gives_no_answer(command):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound.getsockname()[1]}"
        if command == "soak":
            bound.listen()  # so this one is let in, and meets silence
        message = error_of(command, "paper", "--cluster", address, "--cluster-wait", "200ms")
        assert f"Cannot reach a Dask scheduler at {address}" in message


@pytest.mark.parametrize("address", ["", "head", "http://head:8786", "head:0", "head:99999"])
def test_what_is_no_address_is_refused(address):
    assert "tcp://HOST:PORT" in error_of("soak", "paper", "--cluster", address, status=2)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "ringprint[cluster]" in error_of("explore", "paper", "--cluster", "127.0.0.1:1")


def tls_settings(path):
    """Dask's configuration for one self-signed certificate, as docs/reference/ci.md has."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=dask")
    day = datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    path.write_bytes(
        builder.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, pkcs8, serialization.NoEncryption())
    )
    keys = ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{each}": path for each in keys}
    return {**settings, "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": True}


def test_tls_comes_from_dasks_configuration_and_the_scheduler_needs_no_ringprint(tmp_path):
    settings = tls_settings(tmp_path / "dask.pem")
    with Cluster(tmp_path, env={**settings, **no_ringprint(tmp_path / "bare")[0]}) as cluster:
        cluster.add("only", env={"PYTHONPATH": os.environ.get("PYTHONPATH", "")})
        assert cluster.address.startswith("tls://")
        soak = ("soak", "paper", "--runs", 1, "--cluster", cluster.address)
        finished = cli_process(*soak, env=settings)
        assert finished.status == 0, finished.stderr
        assert "the worker that recorded, since it was the only one" in finished.stdout
        assert "certificates" in error_of(*soak, "--cluster-wait", "500ms")
