"""The settings file, typed. Every mistake is reported with its file, its key and a likely fix."""

import difflib
import math
import os
import re
import tomllib
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, field
from yarl import URL

from tickstate.connectors.dex.settings import PoolSettings
from tickstate.connectors.venues import find_venue
from tickstate.errors import InputError, SettingsError
from tickstate.strategies import all_strategies, find_strategy
from tickstate.strategies.base import Strategy, StrategySettings, about
from tickstate.strategies.feed import FeeBps, Terms
from tickstate.ticks import Instrument

_T = TypeVar("_T", bound=Struct)
_STRATEGY_NAME = re.compile(r"\w[\w.-]{0,63}")
_TOKEN = re.compile(r"[!-~]{16,256}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class HttpSettings(_Table, frozen=True):
    listen: Annotated[str, about("host:port of the page, the API and /metrics")] = "127.0.0.1:9464"
    token: Annotated[
        str | None, about("What clients must send; needed off loopback. Default: TICKSTATE_TOKEN")
    ] = field(default_factory=lambda: os.environ.get("TICKSTATE_TOKEN") or None)

    def __repr__(self) -> str:
        return f"HttpSettings(listen={self.listen!r})"

    def __post_init__(self) -> None:
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ValueError("a token is 16 to 256 ASCII characters; try `openssl rand -hex 24`")
        port = self.listen.rpartition(":")[2]
        if ":" not in self.listen or not port.isdecimal() or int(port) > 65535:
            raise ValueError(f'listen must be like "127.0.0.1:9464", not {self.listen!r}')

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]") or "127.0.0.1"

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class MqttSettings(_Table, frozen=True):
    url: Annotated[str, Meta(pattern="^mqtts?://."), about("mqtt://host:port, or mqtts:// for TLS")]
    username: Annotated[str | None, about("Account at the broker")] = None
    password: Annotated[str | None, about('Its password, as "${VARIABLE}"')] = None
    ca_file: Annotated[str | None, about("Authority to trust in place of the system's")] = None
    cert_file: Annotated[str | None, about("Client certificate")] = None
    key_file: Annotated[str | None, about("Its key, if not in the same file")] = None

    def __repr__(self) -> str:
        return f"MqttSettings(host={URL(self.url).host!r})"

    def __post_init__(self) -> None:
        try:
            URL(self.url)
        except ValueError:
            raise ValueError(
                "url must be like mqtt://host:1883; give a password its own key"
            ) from None
        if (self.ca_file or self.cert_file) and not self.url.startswith("mqtts:"):
            raise ValueError("certificates are of use only with an mqtts:// url")

    def within(self, folder: Path) -> "MqttSettings":
        """With files found from `folder`, and the account inside the URL."""
        url = URL(self.url)
        url = url.with_user(self.username or url.user).with_password(self.password or url.password)
        named = {key: getattr(self, key) for key in ("ca_file", "cert_file", "key_file")}
        files = {key: str(folder / Path(name).expanduser()) for key, name in named.items() if name}
        for key, name in files.items():
            if not Path(name).is_file():
                raise SettingsError(f"mqtt.{key}: there is no file {name}")
        return MqttSettings(url=str(url), **files)


class Fees(_Table, frozen=True):
    maker_fee_bps: Annotated[FeeBps | None, about("Fee of a resting order; a rebate is < 0")] = None
    taker_fee_bps: Annotated[FeeBps | None, about("Fee of an order that crosses")] = None


class VenueSettings(_Table, frozen=True):
    ws_url: Annotated[
        Annotated[str, Meta(pattern="^wss?://.")] | None, about("Scheme, host and port of the feed")
    ] = None
    rest_url: Annotated[
        Annotated[str, Meta(pattern="^https?://.")] | None, about("Likewise of the REST API")
    ] = None
    spot: Fees = Fees()
    perp: Fees = Fees()


class StrategyEntry(Struct, frozen=True):
    cls: type[Strategy]
    settings: StrategySettings

    def legs(self) -> list[str]:
        return [Instrument.parse(name).id for name in self.settings.instruments()]

    def required_legs(self) -> list[str]:
        optional = {Instrument.parse(name).id for name in self.settings.optional_instruments()}
        return [leg for leg in self.legs() if leg not in optional]


class Settings(_Table, frozen=True):
    state_dir: Annotated[str, about("Folder of learned state, relative to this file")] = "state"
    watch: Annotated[list[str], about("Instruments beyond those that strategies name")] = []
    http: HttpSettings = HttpSettings()
    mqtt: MqttSettings | None = None
    venues: dict[str, VenueSettings] = {}
    instruments: dict[str, Terms] = {}
    pools: dict[str, PoolSettings] = {}
    strategies: dict[str, StrategyEntry] = {}

    def all_instruments(self) -> list[Instrument]:
        legs = [leg for entry in self.strategies.values() for leg in entry.legs()]
        return list(dict.fromkeys(map(Instrument.parse, [*self.watch, *legs])))

    def terms(self, instrument: Instrument) -> Terms:
        """The instrument's table, over its venue's, over the venue's base tier."""
        layers = [
            find_venue(instrument),
            getattr(self.venues.get(instrument.venue), instrument.market, None),
            self.instruments.get(instrument.id),
        ]
        given = ((k, getattr(layer, k, None)) for layer in layers for k in Terms.__struct_fields__)
        return Terms(**{key: value for key, value in given if value is not None})


def load_settings(path: str | Path) -> Settings:
    try:
        return parse_settings(tomllib.loads(Path(path).read_text("utf-8-sig")), Path(path).parent)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}") from None
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None


def parse_settings(table: Mapping[str, Any], folder: Path = Path()) -> Settings:
    """Settings from the tables of a TOML file that lies in `folder`."""
    table = _expand(dict(table), "")
    strategies = _tables(table.pop("strategies", {}), "strategies")
    settings = _convert(table, Settings, "")
    return msgspec.structs.replace(
        settings,
        state_dir=str(folder / Path(settings.state_dir).expanduser()),
        mqtt=settings.mqtt and settings.mqtt.within(folder),
        watch=[_instrument(name, "watch") for name in settings.watch],
        venues={name.lower(): venue for name, venue in settings.venues.items()},
        instruments={_instrument(k, "instruments"): v for k, v in settings.instruments.items()},
        strategies={name: _strategy(name, entry) for name, entry in strategies.items()},
    )


def _strategy(name: str, table: dict[str, Any]) -> StrategyEntry:
    key = _join("strategies", name)
    if not _STRATEGY_NAME.fullmatch(name):
        raise SettingsError(f"{key}: a name is up to 64 letters, digits, '_', '-' and '.'")
    kind = str(table.get("kind", "")).strip().lower()
    cls = find_strategy(kind) if kind != "market" else None
    if cls is None:
        kinds = all_strategies().keys() - {"market"}
        problem = f"there is no kind {kind!r}" if kind else "it is missing"
        raise SettingsError(f"{key}.kind: {problem}; {_suggest(kind, kinds)}")
    settings = _convert({k: v for k, v in table.items() if k != "kind"}, cls.Settings, key)
    legs = [_instrument(leg, key) for leg in settings.instruments()]
    if repeated := {leg for leg in legs if legs.count(leg) > 1}:
        raise SettingsError(f"{key}: {repeated.pop()} is named twice; the legs must differ")
    return StrategyEntry(cls, settings)


def _convert(table: dict[str, Any], cls: type[_T], key: str) -> _T:
    """Convert inner tables first, because msgspec's errors leave out the keys of a dict."""
    hints, converted = typing.get_type_hints(cls), {}
    for name, value in table.items():
        inner_key = _join(key, name)
        if name not in cls.__struct_fields__:
            raise SettingsError(
                f"{inner_key}: unknown key; {_suggest(name, cls.__struct_fields__)}"
            )
        options = (hints[name], *typing.get_args(hints[name]))
        inner = next((o for o in options if isinstance(o, type) and issubclass(o, Struct)), None)
        if inner and typing.get_origin(hints[name]) is dict:
            tables = _tables(value, inner_key).items()
            value = {k: _convert(v, inner, _join(inner_key, k)) for k, v in tables}
        elif inner and isinstance(value, dict):
            value = _convert(value, inner, inner_key)
        converted[name] = value
    try:
        return msgspec.convert(converted, cls)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        problem = problem.replace("Object missing required field", "add the key")
        problem = problem.replace(" | null", "").replace("`object`", "a table")
        raise SettingsError(f"{(key + where.rstrip('`')).lstrip('.')}: {problem}") from None


def _tables(value: Any, key: str) -> dict[str, dict[str, Any]]:
    if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
        raise SettingsError(f"{key}: each entry needs a name of its own, as in [{key}.NAME]")
    return value


def _expand(value: Any, key: str) -> Any:
    """Fill in `${NAME}` from the environment, and refuse numbers that are not finite."""
    if isinstance(value, dict):
        return {name: _expand(item, _join(key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, key) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise SettingsError(f"{key}: must be a finite number")
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE.sub(lambda match: os.environ[match[1]], value)
    except KeyError as error:
        raise SettingsError(f"{key}: the environment variable {error} is not set") from None


def _instrument(name: str, key: str) -> str:
    try:
        return Instrument.parse(name).id
    except InputError as error:
        raise SettingsError(f"{key}: {error}") from None


def _join(key: str, name: str) -> str:
    quoted = name if re.fullmatch(r"[\w-]+", name) else f'"{name}"'
    return f"{key}.{quoted}" if key else quoted


def _suggest(word: str, choices: Iterable[str]) -> str:
    choices = sorted(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(choices)}"
