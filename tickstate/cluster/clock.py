"""A shard's time, which is the front's whatever its own node's clock says."""

from tickstate.daemon.clock import SteadyClock

# Twice as much as two working clocks run apart.
_DRIFT = 2e-4


class FollowingClock(SteadyClock):
    """It runs a little slow, and each message from the front moves it up to that message's time.

    So it is behind the front by about the quickest message's journey, and never ahead: a signal
    expires no later than it would on one machine.
    """

    def __init__(self, front_ns: int) -> None:
        super().__init__()
        self._offset_ns += front_ns - self.now_ns()
        self._followed_ns = front_ns

    def follow(self, front_ns: int) -> None:
        self._offset_ns -= int(_DRIFT * (self.now_ns() - self._followed_ns))
        self.skip_to(front_ns)
        self._followed_ns = self.now_ns()

    def from_wall(self, stamp_ns: int) -> int:
        """The front has translated it."""
        return stamp_ns
