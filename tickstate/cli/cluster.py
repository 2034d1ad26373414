"""The option that moves a command's work to a cluster."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tickstate.cluster.jobs import RayMap

Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a running Ray cluster: HOST:PORT, or auto."),
]


@contextlib.contextmanager
def cluster_map(address: str | None) -> Iterator["RayMap | None"]:
    """None without an address."""
    if address is None:
        yield None
        return
    from tickstate.cluster.connection import connected
    from tickstate.cluster.jobs import RayMap

    with connected(address) as ray:
        yield RayMap(ray)
