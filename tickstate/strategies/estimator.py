"""Any estimator, attached by settings alone to an instrument's field or to a pushed series."""

import difflib
import functools
import inspect
import pkgutil
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from tickstate.compiled import state
from tickstate.compiled.kinds import signature_of
from tickstate.errors import SettingsError
from tickstate.estimators import Estimator, all_estimators
from tickstate.strategies.base import (
    LIVE,
    WARMING,
    NonNegative,
    Strategy,
    StrategySettings,
    about,
)
from tickstate.strategies.market import Market
from tickstate.strategies.sampler import FIELDS, Input, Sampler, instruments_in
from tickstate.ticks import SECOND_NS, FeedStatus, Notice

_MOST_VALUES = 256


class EstimatorSettings(StrategySettings, frozen=True):
    instrument: Annotated[str, about("Whose ticks are the samples; series:NAME for pushed values")]
    estimator: Annotated[str, about("A class of tickstate.estimators, such as DecayedQuantile")]
    parameters: Annotated[
        dict[str, Any], about('The arguments of that class; a function is "module:name"')
    ] = msgspec.field(default_factory=dict)
    field: Annotated[str, about(f"What is measured: {', '.join(FIELDS)}")] = "price"
    inputs: Annotated[
        dict[str, Input],
        about('Other arguments of update: a number, a field, "INSTRUMENT [FIELD]" or a list'),
    ] = msgspec.field(default_factory=dict)
    every_s: Annotated[NonNegative, about("The least time between samples")] = 0.0
    warm_up: Annotated[int, Meta(ge=1), about("Samples needed before the signal is live")] = 10

    def instruments(self) -> list[str]:
        return instruments_in(self.instrument, self.inputs)


class EstimatorValues(Struct):
    """Each result of the estimator follows, under its name; an array's as NAME_0, NAME_1..."""

    samples: Annotated[int, about("Samples that the estimator took", counter=True)]
    refused: Annotated[int, about("Samples that the estimator refused", counter=True)]


@state
class EstimatorStrategy(Strategy):
    kind = "estimator"
    Settings = EstimatorSettings
    Values = EstimatorValues
    state_depends_on = ("subject",)

    estimator: Estimator
    samples: int
    refused: int
    sampled_ns: int

    def __init__(self, settings: EstimatorSettings, markets: Sequence[Market]) -> None:
        self.estimator, self._warm_up = _make(settings), settings.warm_up
        update = signature_of(self.estimator._layout.methods["update"])
        feeds = [market.feed for market in markets]
        self._sampler = Sampler(update, settings.field, settings.inputs, feeds)
        self._every_ns = round(settings.every_s * SECOND_NS)
        self._refusal: str | None = None
        self._unlearned = repr(self.estimator.save())
        self.subject = f"{type(self.estimator).__name__} of {self._sampler.subject}"
        # Looking it up compiles it, which the first tick should not wait for.
        self._update = getattr(self.estimator, "update")  # noqa: B009
        results = self.estimator._layout.results
        shapes = tuple((name, np.shape(getattr(self.estimator, name))) for name in results)
        vars(self)["Values"] = _values_of(type(self.estimator).__name__, shapes)

    def on_tick(self, leg: int, event: int, now_ns: int) -> bool:
        if leg != 0 or 0 <= now_ns - self.sampled_ns < self._every_ns:
            return False
        if not self._sampler.is_due(event, now_ns):
            return False
        elapsed_s = max(now_ns - (self.sampled_ns or now_ns), 0) / SECOND_NS
        self.sampled_ns = now_ns
        if (sample := self._sampler.take(now_ns, elapsed_s)) is None:
            return False
        try:
            self._update(**sample)
        except (TypeError, ValueError) as error:
            self.refused, self._refusal = self.refused + 1, str(error)
        else:
            self.samples, self._refusal = self.samples + 1, None
        self._set_status()
        return True

    def on_notice(self, leg: int, notice: Notice, now_ns: int) -> None:
        if isinstance(notice, FeedStatus) and notice.state != "open":
            self._sampler.interrupt()

    def on_restart(self, downtime_s: float, now_ns: int) -> None:
        # The estimator alone is reset when a parameter that it depends on has changed.
        if repr(self.estimator.save()) == self._unlearned:
            self.samples = 0
        self._set_status()

    def _set_status(self) -> None:
        self.status = LIVE if self.samples >= self._warm_up and not self._refusal else WARMING

    def values(self, now_ns: int) -> Struct:
        numbers: list[Any] = [self.samples, self.refused]
        for name in self.estimator._layout.results:
            value = getattr(self.estimator, name)
            if isinstance(value, np.ndarray):
                numbers += (value if value.ndim == 1 else value.diagonal()).tolist()
            else:
                numbers.append(value)
        return self.Values(*numbers)

    def reason(self, now_ns: int) -> str:
        if self._refusal:
            return f"the estimator refused the last sample: {self._refusal}"
        return f"learning: {self.samples} of {self._warm_up} samples"


def _make(settings: EstimatorSettings) -> Estimator:
    classes = {name.lower(): cls for name, cls in all_estimators().items()}
    wanted = "".join(filter(str.isalnum, settings.estimator)).lower()
    if wanted not in classes:
        near = difflib.get_close_matches(wanted, classes) or sorted(classes)
        names = ", ".join(classes[name].__name__ for name in near)
        raise SettingsError(f"there is no estimator {settings.estimator!r}; try {names}")
    cls = classes[wanted]
    try:
        return cls(**{key: _resolved(value) for key, value in settings.parameters.items()})
    except (TypeError, ValueError) as error:
        taken = ", ".join(list(inspect.signature(cls.__init__).parameters)[1:]) or "none"
        problem = str(error).rpartition("__init__() ")[2]
        raise SettingsError(f"parameters: {problem} ({cls.__name__} takes {taken})") from None


def _resolved(value: Any) -> Any:
    if not isinstance(value, str) or ":" not in value:
        return value
    try:
        return pkgutil.resolve_name(value)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{value} cannot be imported: {error}") from None


@functools.cache
def _values_of(estimator: str, shapes: tuple[tuple[str, tuple[int, ...]], ...]) -> type[Struct]:
    """A matrix shows its diagonal."""
    fields: list[Any] = []
    for name, shape in shapes:
        getter = all_estimators()[estimator]._layout.results[name]
        description = " ".join((getter.__doc__ or name).split("\n\n")[0].split())
        hint = Annotated[float, about(description, chart=name)]
        suffixes = [f"_{i}" * len(shape) for i in range(shape[0])] if shape else [""]
        # The estimator's own count of samples must not take the place of the strategy's.
        stem = f"own_{name}" if name in EstimatorValues.__struct_fields__ else name
        fields += [(stem + suffix, hint) for suffix in suffixes]
    if len(fields) > _MOST_VALUES:
        raise SettingsError(f"it would have {len(fields)} values; the limit is {_MOST_VALUES}")
    return msgspec.defstruct(f"{estimator}Values", fields, bases=(EstimatorValues,))
