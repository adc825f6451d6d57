"""The options that say where work is done: in local processes, or on a cluster."""

import click

from ringprint.cli.options import Function

POOL_KEYS = ("jobs", "cluster", "cluster_wait")
_OPTIONS = [
    click.option(
        "--jobs",
        "-j",
        type=int,
        metavar="N",
        help="QEMUs at a time. Default: 1, or a cluster's all.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Use the workers of this Dask scheduler."),
    click.option(
        "--cluster-wait",
        metavar="DURATION",
        help="How long to wait for the scheduler, or for a worker. Default: 20s.",
    ),
]


def pool_options(function: Function) -> Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function
