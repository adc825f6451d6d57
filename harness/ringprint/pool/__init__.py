"""Runs tasks on workers: in this process, in local ones, or on a Dask cluster."""

from ringprint.pool.base import Pool, Pulse, Task, Worker
from ringprint.pool.choice import PoolChoice, duration
from ringprint.pool.local import local_pool

__all__ = ["Pool", "PoolChoice", "Pulse", "Task", "Worker", "duration", "local_pool"]
