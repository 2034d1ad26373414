"""Online estimators in constant memory. Each module's estimator is found here by its name."""

from typing import Any

from tickstate.discovery import classes_in
from tickstate.estimators.base import Estimator


def all_estimators() -> dict[str, type[Estimator]]:
    return {cls.__name__: cls for cls in classes_in(__name__, Estimator)}


def __getattr__(name: str) -> Any:
    if name[0].isupper() and name in all_estimators():
        return all_estimators()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return ["Estimator", *all_estimators()]
