"""Finds the classes of a package, so that adding one needs no list to be kept."""

import functools
import importlib
import pkgutil
from typing import Any


@functools.cache
def classes_in(package: str, base: type) -> list[Any]:
    """The public subclasses of `base` that the package's modules define."""
    names = (
        module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    )
    return [
        member
        for module in (importlib.import_module(f"{package}.{name}") for name in names)
        for name, member in vars(module).items()
        if isinstance(member, type)
        and issubclass(member, base)
        and member is not base
        and member.__module__ == module.__name__
        and not name.startswith("_")
    ]
