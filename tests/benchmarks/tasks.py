"""What a task on a cluster costs the two that every task passes through: client and scheduler."""

import contextlib
import functools
import select
import socket
import socketserver
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
import search
from ringprint.base.progress import silent
from ringprint.pool import PoolChoice
from ringprint.search.sharing import _search_round
from ringprint.soak import soak_scenarios

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support.clusters import Cluster

FEW, MANY = 4, 104  # the difference leaves out what it costs to build and connect
IDLE_S = 5


class _Relayed(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.target) as far, contextlib.suppress(OSError):
            ways = {self.request: (far, 0), far: (self.request, 1)}
            while True:
                source = select.select(list(ways), [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                sink, direction = ways[source]
                sink.sendall(data)
                self.server.sizes[direction].append(len(data))


def _bytes(work, address, count):
    """Sent and received by the client, as a relay in front of the scheduler counts them."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Relayed) as relay:
        relay.daemon_threads, relay.sizes = True, ([], [])
        relay.target = "127.0.0.1", int(address.rpartition(":")[2])
        threading.Thread(target=relay.serve_forever).start()
        try:
            work(f"127.0.0.1:{relay.server_address[1]}", count)
        finally:
            relay.shutdown()
    return [sum(sizes) for sizes in relay.sizes]


def _clocks(cluster):
    """Seconds on the wall, and of processor time in the client, the scheduler and the workers."""
    scheduler, *workers = (
        sum(psutil.Process(each.pid).cpu_times()[:4]) for each in cluster.processes.values()
    )
    return [time.monotonic(), time.process_time(), scheduler, sum(workers)]


def _spent(cluster, work):
    before = _clocks(cluster)
    work()
    return _minus(_clocks(cluster), before)


def _minus(these, those):
    return [this - that for this, that in zip(these, those, strict=True)]


def _idle_shares(cluster):
    with PoolChoice(cluster=cluster.address).open(silent) as pool:
        wall, *used = _spent(cluster, lambda: [pool.wait() for _ in range(4 * IDLE_S)])
    return [seconds / wall for seconds in used]


def _soak(address, count):
    assert soak_scenarios("bank", runs=count, cluster=address).matched == count


def _explore(address, count):
    """A task costs client and scheduler the same however many schedules it has."""
    work = functools.partial(_search_round, search.searcher(search.TEN_THREADS), 1)
    with PoolChoice(cluster=address).open(silent) as pool:
        rounds = pool.map(work, [(0, None)] * count)
        assert sum(each.findings.schedules for each in rounds) == count


def costs(table):
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        cluster.add("one", "two")
        for unit, work in (("soak run", _soak), ("explore task", _explore)):
            _add_costs(table, cluster, unit, work)


def _add_costs(table, cluster, unit, work):
    address, count = cluster.address, MANY - FEW
    work(address, FEW)  # for the imports and the build
    idle = _idle_shares(cluster)
    few, many = (_spent(cluster, lambda n=n: work(address, n)) for n in (FEW, MANY))
    wall, *used = _minus(many, few)
    for who, seconds, share in zip(("client", "scheduler", "workers"), used, idle, strict=True):
        table.add(f"{unit}: CPU of the {who}", 1000 * (seconds - share * wall) / count, unit=" ms")
    sizes = _minus(_bytes(work, address, 6 * FEW), _bytes(work, address, FEW))
    for way, size in zip(("from", "to"), sizes, strict=True):
        table.add(f"{unit}: {way} the client", size / (5 * FEW) / 1000, unit=" kB")
