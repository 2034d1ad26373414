"""The markets, strategies and router that one version of the settings asks for."""

from collections.abc import Callable, Collection, Sequence

from tickstate.engine.channel import Channel
from tickstate.engine.node import Node
from tickstate.engine.router import Lane, Router
from tickstate.errors import SettingsError
from tickstate.settings import Settings, StrategyEntry
from tickstate.strategies.feed import Feed
from tickstate.strategies.market import Market
from tickstate.strategies.terms import Terms
from tickstate.ticks import Instrument


class Wiring:
    """Shares with `before` every channel whose settings are the same, and changes none of them.

    `slots` only grows, so that a slot means one instrument for as long as the engine lives.
    The signals in `renewed` are made anew in any case, and so are those that rest on them.
    """

    def __init__(
        self,
        settings: Settings,
        slots: dict[str, int],
        publish: Callable[[int], None],
        repeats: bool,
        before: "Wiring | None" = None,
        renewed: Collection[str] = (),
    ) -> None:
        self.settings = settings
        self.markets: dict[str, Market] = {}
        self.channels: dict[str, Channel] = {}
        self._kept = (
            {n: c for n, c in before.channels.items() if n not in renewed} if before else {}
        )
        self._repeats = repeats
        routes: dict[str, list[tuple[Node, int]]] = {}
        for instrument in settings.all_instruments():
            channel = self.channels[instrument.id] = self._market_channel(instrument)
            self.markets[instrument.id], routes[instrument.id] = (
                channel.legs[0],
                [(channel.node, 0)],
            )
        for name, entry in settings.strategies.items():
            channel = self.channels[name] = self._strategy_channel(name, entry)
            for leg, market in enumerate(channel.legs):
                routes[market.feed.instrument.id].append((channel.node, leg))
        self.made = [c for name, c in self.channels.items() if c is not self._kept.get(name)]
        self._kept = {}

        for name in self.markets:
            slots.setdefault(name, len(slots))
        unused = Lane(Feed(Instrument("series", "removed"), Terms()), [])
        lanes = [Lane(self.markets[n].feed, routes[n]) if n in routes else unused for n in slots]
        self.router = Router(lanes, [channel.node for channel in self.channels.values()], publish)

    def warm_up(self) -> None:
        """Compile now what would otherwise stall the ticks when it is first used."""
        has_series = any(name.startswith("series:") for name in self.markets)
        for method in (
            "advance",
            "route",
            "tell",
            "review_all",
            "next_deadline_ns",
            *["value"] * has_series,
        ):
            getattr(self.router, method)
        by_make = {(type(c.strategy), *map(type, vars(c.strategy).values())): c for c in self.made}
        for channel in by_make.values():
            channel.warm_up()

    def _market_channel(self, instrument: Instrument) -> Channel:
        terms, kept = self.settings.terms(instrument), self._kept.get(instrument.id)
        subjects = self._subjects(Market.kind, [(instrument, terms)])
        if kept and (kept.recipe, kept.subjects) == (terms, subjects):
            return kept
        market = Market(Feed(instrument, terms))
        return Channel(
            instrument.id, market, [market], [market.feed], self._repeats, terms, subjects
        )

    def _strategy_channel(self, name: str, entry: StrategyEntry) -> Channel:
        legs, kept = [self.markets[leg] for leg in entry.legs()], self._kept.get(name)
        if kept and kept.recipe == entry and list(map(id, kept.legs)) == list(map(id, legs)):
            return kept
        try:
            strategy = entry.cls(entry.settings, legs)
        except ValueError as error:
            raise SettingsError(f"strategies.{name}: {error}") from None
        required = [self.markets[leg].feed for leg in entry.required_legs()]
        kind = " ".join([entry.cls.kind, *entry.settings.subject()])
        about = map(Instrument.parse, entry.settings.subject_instruments())
        subjects = self._subjects(kind, [(i, self.markets[i.id].feed.terms) for i in about])
        return Channel(name, strategy, legs, required, self._repeats, entry, subjects)

    def _subjects(self, kind: str, legs: Sequence[tuple[Instrument, Terms]]) -> list[str]:
        """What state is about; then the same without pools' addresses, which a replay may lack."""
        exact, loose = [], []
        for instrument, terms in legs:
            units = f" x{terms.multiplier:g}" if terms.multiplier not in (None, 1) else ""
            pool = (
                self.settings.pools.get(instrument.symbol) if instrument.venue == "pool" else None
            )
            where = f" at {pool.address} {getattr(pool, 'pair', '') or ''}" if pool else ""
            exact.append(instrument.id + units + where.lower().rstrip())
            loose.append(instrument.id + units)
        return [f"{kind} of {', '.join(names)}" if names else kind for names in (exact, loose)]
