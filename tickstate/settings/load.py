"""Reads the settings file."""

import contextlib
import difflib
import logging
import re
import tomllib
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tickstate.errors import InputError, SettingsError
from tickstate.settings.convert import (
    convert_table,
    expand,
    join_key,
    named_tables,
    path_from,
    suggest,
)
from tickstate.settings.own_strategy import load_own_strategy
from tickstate.settings.tables import Settings, StrategyEntry
from tickstate.strategies import all_strategies, find_strategy
from tickstate.strategies.base import Strategy
from tickstate.ticks import Instrument

_T = TypeVar("_T")
_STRATEGY_NAME = re.compile(r"\w[\w.-]{0,63}")
_MOST_BYTES = 64 * 2**20
_MOST_TYPO_CHECKS = 20

log = logging.getLogger(__name__)


def load_settings(path: str | Path) -> Settings:
    with _reading(Path(path)) as table:
        return parse_settings(table, Path(path).parent)


def state_folder_of(path: Path) -> Path:
    """It needs none of the file's secrets, and is not put off by a mistake in another key."""
    with _reading(path) as table:
        own = {"state_dir": table["state_dir"]} if "state_dir" in table else {}
        return Path(parse_settings(own | {"http": {"token": None}}, path.parent).state_dir)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    """Gives the file's tables, and names the file in every error."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SettingsError(f"larger than {_MOST_BYTES // 2**20} MB, so not a settings file")
        yield _read_toml(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except RecursionError as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def require_signals(settings: Settings) -> Settings:
    """An empty file is more likely one that was cut short than a wish for an idle daemon."""
    if not (settings.watch or settings.strategies):
        raise SettingsError("there is nothing to follow; add `watch` or a [strategies.NAME] table")
    return settings


def _read_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Only the character is named, since the line may hold a secret.
        found, hint = "", ""
        if place := re.search(r"line (\d+), column (\d+)", str(error)):
            found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
        if found.startswith("```"):
            hint = "; remove the ``` lines, which are Markdown's"
        elif not found[:1].isascii():
            hint = f"; retype the {unicodedata.name(found[0], 'character').lower()} there"
        raise SettingsError(f"not valid TOML: {error}{hint}") from None


def parse_settings(table: Mapping[str, Any], folder: Path = Path()) -> Settings:
    """Settings from the tables of a TOML file that lies in `folder`."""
    table = expand(dict(table), "")
    strategies = named_tables(table.pop("strategies", {}), "strategies")
    settings = convert_table(table, Settings, "")
    settings = msgspec.structs.replace(
        settings,
        state_dir=str(path_from(folder, settings.state_dir)),
        mqtt=settings.mqtt and settings.mqtt.within(folder),
        watch=[_instrument(name, "watch") for name in settings.watch],
        venues=_respelled(settings.venues, "venues", lambda name, _: name.lower()),
        instruments=_respelled(settings.instruments, "instruments", _instrument),
        strategies={name: _strategy(name, entry, folder) for name, entry in strategies.items()},
    )
    used = settings.all_instruments()
    _warn_of_typos("instruments", settings.instruments.keys(), {i.id for i in used})
    _warn_of_typos("venues", settings.venues.keys(), {i.venue for i in used})
    return settings


def _respelled(tables: dict[str, _T], key: str, spell: Callable[[str, str], str]) -> dict[str, _T]:
    """Of two spellings of one name, the second would silently take the first one's place."""
    found: dict[str, _T] = {}
    for name, table in tables.items():
        if (proper := spell(name, key)) in found:
            raise SettingsError(f"{join_key(key, name)}: {proper} has a table already; merge them")
        found[proper] = table
    return found


def _warn_of_typos(key: str, tables: Set[str], used: Set[str]) -> None:
    """A mistyped table would leave its instrument on the default fees."""
    for unused in sorted(tables - used)[:_MOST_TYPO_CHECKS]:
        if nearest := difflib.get_close_matches(unused, used - tables, n=1, cutoff=0.85):
            log.warning("nothing uses [%s]; did you mean %s?", join_key(key, unused), nearest[0])


def _strategy(name: str, table: dict[str, Any], folder: Path) -> StrategyEntry:
    key = join_key("strategies", name)
    if not _STRATEGY_NAME.fullmatch(name):
        raise SettingsError(f"{key}: a name is up to 64 letters, digits, '_', '-' and '.'")
    try:
        cls = _strategy_class(str(table.get("kind", "")).strip(), folder)
    except SettingsError as error:
        raise SettingsError(f"{key}.kind: {error}") from None
    settings = convert_table({k: v for k, v in table.items() if k != "kind"}, cls.Settings, key)
    legs = [_instrument(leg, key) for leg in settings.instruments()]
    if repeated := {leg for leg in legs if legs.count(leg) > 1}:
        raise SettingsError(f"{key}: {repeated.pop()} is named twice; the legs must differ")
    return StrategyEntry(cls, settings.within(folder.absolute()))


def _strategy_class(kind: str, folder: Path) -> type[Strategy]:
    if ".py:" in kind:
        path, _, class_name = kind.rpartition(":")
        return load_own_strategy(path_from(folder, path), class_name)
    kind = re.sub(r"[ -]", "_", kind.lower())
    if kind != "market" and (cls := find_strategy(kind)):
        return cls
    if kind.endswith(".py"):
        raise SettingsError('name the class too, as in "my_file.py:MyStrategy"')
    problem = f"there is no kind {kind!r}" if kind else "it is missing"
    raise SettingsError(f"{problem}; {suggest(kind, all_strategies().keys() - {'market'})}")


def _instrument(name: str, key: str) -> str:
    try:
        return Instrument.parse(name).id
    except InputError as error:
        raise SettingsError(f"{key}: {error}") from None
