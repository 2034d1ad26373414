"""Notes each change of status and of action as its signal goes out."""

from collections.abc import Callable
from typing import Any

import msgspec

from tickstate.engine import Engine
from tickstate.engine.channel import Channel, value_fields
from tickstate.signals import STATUSES
from tickstate.store.desk import Entry, Kind
from tickstate.strategies.base import LIVE, WARMING

_MOST_CHARACTERS = 2000


class _Seen:
    def __init__(self, channel: Channel, status: int) -> None:
        self.channel, self.node, self.status = channel, channel.node, status
        # An action is a word, such as "buy", that only a live signal carries.
        fields = value_fields(channel.strategy.Values)
        self.action = {f.name: f.default for f in fields if f.is_live_only and f.is_word}
        self._mark: object = None

    def may_have_new_action(self) -> bool:
        try:
            mark = self.channel.strategy.action_mark()
        except Exception:  # making the signal then meets the fault
            return True
        before, self._mark = self._mark, (self.status, mark)
        return mark is None or self._mark != before


class Journal:
    def __init__(self, engine: Engine, append: Callable[[Entry], None]) -> None:
        self._engine, self._append = engine, append
        self._seen: dict[str, _Seen] = {}

    def follow(self, name: str) -> None:
        status = self._seen[name].status if name in self._seen else WARMING
        self._seen[name] = _Seen(self._engine.channels[name], status)

    def unfollow(self, name: str) -> None:
        self._seen.pop(name, None)

    def on_change(self, name: str) -> None:
        seen = self._seen.get(name)
        if seen is None:
            return
        if (status := seen.node.status) != seen.status:
            seen.status = status
            reason = "" if status == LIVE else f": {seen.channel.reason(self._engine.now_ns)}"
            self.note(name, "status", STATUSES[status] + reason)
        if seen.action and seen.may_have_new_action():
            values = self._engine.signal(name).values
            if (action := {key: values[key] for key in seen.action}) != seen.action:
                seen.action = action
                self.note_json(name, "action", action | values)

    def note(self, name: str, kind: Kind, text: str) -> None:
        printable = text[:_MOST_CHARACTERS].encode(errors="replace").decode()
        self._append(Entry(self._engine.now_ns, name, kind, printable))

    def note_json(self, name: str, kind: Kind, value: Any) -> None:
        self.note(name, kind, msgspec.json.encode(value, enc_hook=str).decode())
