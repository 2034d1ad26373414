"""Finds the compiled members that plain Python may call, so that none is compiled mid-stream."""

import inspect
import types
from collections.abc import Iterable
from typing import Any

from tickstate.compiled.fingerprint import global_names
from tickstate.compiled.state import State


def members_in_reach(root: State, entries: Iterable[str]) -> list[tuple[State, str]]:
    """Each (object, name) that the root's methods of these names may call or read.

    An attribute is matched by its name alone among all that the caller holds, so a few are spare.
    """
    wanted: list[tuple[State, str]] = [(root, name) for name in entries]
    found, seen = [], set()
    for part, name in wanted:  # it grows
        if (type(part), name) in seen:
            continue
        seen.add((type(part), name))
        member = inspect.getattr_static(type(part), name, None)
        function = member.fget if isinstance(member, property) else member
        if isinstance(function, types.FunctionType):
            names = global_names(function.__code__)[1]
            wanted += [(each, name) for each in _named_parts(part, names) for name in names]
        elif name in part._layout.methods or name in part._layout.results:
            found.append((part, name))
    return found


def _named_parts(owner: State, names: list[str]) -> list[State]:
    """The owner, and the objects to which attributes of these names lead from it."""
    parts = {id(owner): owner}
    pending: list[Any] = [owner]
    while pending:
        attributes = getattr(pending.pop(), "__dict__", {})
        for value in (attributes[name] for name in names if name in attributes):
            for item in value if isinstance(value, tuple | list) else [value]:
                if isinstance(item, State) and id(item) not in parts:
                    parts[id(item)] = item
                    pending.append(item)
    return list(parts.values())
