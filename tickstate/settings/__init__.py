"""The settings file. Every mistake is reported with its file, its key and a likely fix."""

from tickstate.settings.load import load_settings, parse_settings, require_signals, state_folder_of
from tickstate.settings.tables import (
    HttpSettings,
    MqttSettings,
    Settings,
    StrategyEntry,
    VenueSettings,
)

__all__ = [
    "HttpSettings",
    "MqttSettings",
    "Settings",
    "StrategyEntry",
    "VenueSettings",
    "load_settings",
    "parse_settings",
    "require_signals",
    "state_folder_of",
]
