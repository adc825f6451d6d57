"""Runs tasks on workers: in this process, in local ones, or on a Dask cluster."""

from ringprint.pool.base import CheckCancelled, Pool, Task, Worker
from ringprint.pool.choice import PoolChoice, duration
from ringprint.pool.local import local_pool

__all__ = ["CheckCancelled", "Pool", "PoolChoice", "Task", "Worker", "duration", "local_pool"]
