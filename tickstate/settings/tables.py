"""The tables of the settings file, typed."""

import os
import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field
from yarl import URL

from tickstate.connectors.dex.settings import PoolSettings
from tickstate.connectors.venues import find_venue
from tickstate.errors import SettingsError
from tickstate.settings.convert import path_from
from tickstate.strategies.base import Strategy, StrategySettings, about
from tickstate.strategies.terms import Fees, Terms
from tickstate.ticks import Instrument

_TOKEN = re.compile(r"[!-~]{16,256}")


def _is_url(text: str) -> bool:
    try:
        return bool(URL(text).host)
    except ValueError:
        return False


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
            raise SettingsError(
                "a token (http.token or TICKSTATE_TOKEN) is 16 to 256 ASCII characters; "
                "try `openssl rand -hex 24`"
            )
        if not re.fullmatch(r"[^/\s]*:\d+", self.listen) or self.port > 65535:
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
        if not _is_url(self.url):
            raise ValueError("url must be like mqtt://host:1883; give a password its own key")
        if (self.ca_file or self.cert_file) and not self.url.startswith("mqtts:"):
            raise ValueError("certificates are of use only with an mqtts:// url")

    def within(self, folder: Path) -> "MqttSettings":
        """With files found from `folder`, and the account inside the URL."""
        url = URL(self.url)
        url = url.with_user(self.username or url.user).with_password(self.password or url.password)
        named = {key: getattr(self, key) for key in ("ca_file", "cert_file", "key_file")}
        files = {key: str(path_from(folder, name)) for key, name in named.items() if name}
        for key, name in files.items():
            if not Path(name).is_file():
                raise SettingsError(f"mqtt.{key}: there is no file {name}")
        return MqttSettings(url=str(url), **files)


class VenueSettings(_Table, frozen=True):
    ws_url: Annotated[
        Annotated[str, Meta(pattern="^wss?://.")] | None, about("Scheme, host and port of the feed")
    ] = None
    rest_url: Annotated[
        Annotated[str, Meta(pattern="^https?://.")] | None, about("Likewise of the REST API")
    ] = None
    spot: Fees = Fees()
    perp: Fees = Fees()

    def __post_init__(self) -> None:
        for key in ("ws_url", "rest_url"):
            if (url := getattr(self, key)) and not _is_url(url):
                raise ValueError(f"{key} must be like {url.partition(':')[0]}://host:9001")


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
    http: HttpSettings = field(default_factory=HttpSettings)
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
