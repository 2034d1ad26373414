"""What a way to the daemon must offer."""

from abc import ABC, abstractmethod

from tickstate.client.board import Board
from tickstate.signals import AnyInput

RETRY_S = 0.25


class Link(ABC):
    """Both methods raise OSError when the other side cannot be reached, and are then retried."""

    @abstractmethod
    async def follow(self, board: Board) -> None:
        """Put signals on the board for as long as one connection lasts."""

    @abstractmethod
    async def deliver(self, name: str, message: AnyInput) -> None:
        """Return once the daemon has stored the input; raise InputError if it refuses."""
