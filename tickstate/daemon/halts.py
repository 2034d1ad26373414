"""The halts that the user has set."""

from collections.abc import Iterable

from tickstate.store.desk import ALL, Request


class Halts:
    """`reasons` has a reason by name or for ALL; None is a name resumed while ALL is halted."""

    def __init__(self, reasons: dict[str, str | None]) -> None:
        self.reasons = reasons

    def obey(self, request: Request) -> None:
        """A halt or a resume."""
        name = request.name
        if request.verb == "halt":
            if name == ALL:
                self.reasons = {key: why for key, why in self.reasons.items() if why}
            note = f": {request.reason}" if request.reason else ""
            self.reasons[name] = f"halted by `{request.command}`{note}"
        elif name == ALL:
            self.reasons = {}
        elif ALL in self.reasons:
            self.reasons[name] = None
        else:
            self.reasons.pop(name, None)

    def reason(self, name: str, legs: Iterable[str]) -> str | None:
        """A halted instrument halts the strategies that have it as a leg."""
        own = self.reasons.get(name, self.reasons.get(ALL))
        return own or next(filter(None, map(self.reasons.get, legs)), None)
