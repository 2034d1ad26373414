"""The errors that a user can cause and cure."""


class TickstateError(Exception):
    """Root of tickstate's errors. The message is meant for the user, without a traceback."""


class SettingsError(TickstateError, ValueError):
    """The settings cannot be used."""


class InputError(TickstateError, ValueError):
    """A file, an argument or an input from a bot cannot be used."""


def needs_extra(extra: str) -> str:
    """The end of a message. The package's name on PyPI is not ours, so it installs from a clone."""
    return f"needs the {extra} extra: in tickstate's folder, run pip install '.[{extra}]'"
