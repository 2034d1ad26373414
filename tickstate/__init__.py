"""Live market ticks in, online estimates and trading signals out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tickstate.engine import Engine

__all__ = ["Engine"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Lazy, so that a bot which imports only the client loads no mathematics.
    if name == "Engine":
        from tickstate.engine import Engine

        return Engine
    raise AttributeError(f"module 'tickstate' has no attribute {name!r}")
