"""Converts TOML tables to structs, naming the key and a likely fix for each mistake."""

import difflib
import math
import os
import re
import typing
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from tickstate.errors import SettingsError

_T = TypeVar("_T", bound=Struct)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_TOP_KEYS = "state_dir", "watch"
_FIXES = {
    r"Expected `(float|int|bool)`, got `str`": "write it without quotes or a unit",
    r"Expected `str`, got `(float|int)`": "write it in quotes",
    r"Expected `array`, got `str`": 'write a list, as in ["a", "b"]',
}


def convert_table(table: dict[str, Any], cls: type[_T], key: str) -> _T:
    """Convert inner tables first, because msgspec's errors leave out the keys of a dict."""
    hints, converted = typing.get_type_hints(cls), {}
    for name, value in table.items():
        inner_key = join_key(key, name)
        if name not in cls.__struct_fields__:
            fix = suggest(name, cls.__struct_fields__)
            fix = "move it above the file's first [table]" if name in _TOP_KEYS else fix
            raise SettingsError(f"{inner_key}: unknown key; {fix}")
        options = (hints[name], *typing.get_args(hints[name]))
        inner = next((o for o in options if isinstance(o, type) and issubclass(o, Struct)), None)
        if inner and typing.get_origin(hints[name]) is dict:
            tables = named_tables(value, inner_key).items()
            value = {k: convert_table(v, inner, join_key(inner_key, k)) for k, v in tables}
        elif inner and isinstance(value, dict):
            value = convert_table(value, inner, inner_key)
        converted[name] = value
    try:
        return msgspec.convert(converted, cls)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        problem = problem.replace("Object missing required field", "add the key")
        problem = problem.replace(" | null", "").replace("`object`", "a table")
        problem = re.sub(
            r"Expected `str` matching regex '\^(\w+)s\?://\.'",
            r"must begin with \1:// or \1s://",
            problem,
        )
        problem += "".join(f"; {fix}" for kind, fix in _FIXES.items() if re.match(kind, problem))
        raise SettingsError(f"{(key + where.rstrip('`')).lstrip('.')}: {problem}") from None


def named_tables(value: Any, key: str) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
        raise SettingsError(f"{key}: each entry needs a name of its own, as in [{key}.NAME]")
    return value


def expand(value: Any, key: str) -> Any:
    """Fill in `${NAME}` from the environment, and refuse numbers that are not finite."""
    if isinstance(value, dict):
        return {name: expand(item, join_key(key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [expand(item, key) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise SettingsError(f"{key}: must be a finite number")
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)
    except KeyError as error:
        raise SettingsError(f"{key}: the environment variable {error} is not set") from None


def path_from(folder: Path, name: str) -> Path:
    """A file or folder that the settings name; they themselves lie in `folder`."""
    try:
        return folder / Path(name).expanduser()
    except RuntimeError:
        raise SettingsError(f"{name} begins with no known home folder; write ~/NAME") from None


def join_key(key: str, name: str) -> str:
    quoted = name if re.fullmatch(r"[\w-]+", name) else f'"{name}"'
    return f"{key}.{quoted}" if key else quoted


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(choices)}"
