"""Writes the dashboards: `python deploy/grafana/generate.py`.

Those of instruments and strategies follow from the values that each kind declares.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from grafana_foundation_sdk.builders import common as options
from grafana_foundation_sdk.builders import dashboard, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as models

from tickstate.engine.describe import layout
from tickstate.engine.metric_names import value_metric
from tickstate.layout import Chart, Layout
from tickstate.strategies import all_strategies

FOLDER = Path(__file__).parent / "dashboards"
PROMETHEUS = common.DataSourceRef(type_val="prometheus", uid="tickstate-prometheus")
STATUS_COLOURS = {"live": "green", "warming": "blue", "stale": "orange", "halted": "red"}
MOST_LINES = 20
# Values that are worth a history although the live page has no chart of them.
SLOW_VALUES = ("peak_edge_bps", "markout_bps", "position")


class Query(NamedTuple):
    expr: str
    legend: str = ""
    overrides: dict[str, object] | None = None


def panel(builder, title, queries, about="", *, width=12, height=8, is_instant=False):
    builder.title(title).description(about).datasource(PROMETHEUS).span(width).height(height)
    for index, query in enumerate(queries):
        ref_id = chr(ord("A") + index)
        target = prometheus.Dataquery().ref_id(ref_id).datasource(PROMETHEUS).expr(query.expr)
        target.legend_format(query.legend)
        builder.with_target(target.instant() if is_instant else target.range())
        if query.overrides:
            properties = [models.DynamicConfigValue(*pair) for pair in query.overrides.items()]
            builder.override_by_query(ref_id, properties)
    return builder


def graph(title, queries, about="", unit="none"):
    legend = options.VizLegendOptions().show_legend(True)
    legend.display_mode(common.LegendDisplayMode.LIST).placement(common.LegendPlacement.BOTTOM)
    tooltip = options.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI)
    builder = timeseries.Panel().unit(unit).legend(legend).tooltip(tooltip).span_nulls(False)
    builder.line_interpolation(common.LineInterpolation.STEP_AFTER)
    return panel(builder, title, queries, about)


def tiles(title, queries, steps=((None, "text"),), unit="none", width=4, height=4):
    """Instant, so that a value that has stopped shows as missing."""
    thresholds = dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE)
    thresholds.steps([models.Threshold(*step) for step in steps])
    builder = stat.Panel().thresholds(thresholds).unit(unit).no_value("not current")
    builder.reduce_options(options.ReduceDataOptions().calcs(["last"]))
    builder.graph_mode(common.BigValueGraphMode.NONE)
    return panel(builder, title, queries, width=width, height=height, is_instant=True)


def status_timeline(title, selector, height):
    codes = dict(enumerate(STATUS_COLOURS, 1))
    terms = (
        f'{code} * max by (signal) (tickstate_signal_status{{{selector},status="{status}"}})'
        for code, status in codes.items()
    )
    names = {str(c): models.ValueMappingResult(s, STATUS_COLOURS[s]) for c, s in codes.items()}
    builder = statetimeline.Panel().mappings([models.ValueMap(names)]).merge_values(True)
    builder.color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED))
    builder.legend(options.VizLegendOptions().show_legend(False)).per_page(MOST_LINES)
    query = Query(" + ".join(terms), "{{signal}}")
    return panel(builder, title, [query], width=24, height=height)


def board(title, uid, panels):
    links = dashboard.DashboardLink("tickstate").type(models.DashboardLinkType.DASHBOARDS)
    builder = dashboard.Dashboard(f"tickstate: {title}").uid(f"tickstate-{uid}").tags(["tickstate"])
    builder.link(links.tags(["tickstate"]).keep_time(True)).timezone("utc")
    builder.time("now-1h", "now").refresh("10s").tooltip(models.DashboardCursorSync.CROSSHAIR)
    for number, item in enumerate(panels, 1):
        builder.with_panel(item.id(number))
    return builder


def overview():
    def count(status):
        return [Query(f'sum(tickstate_signal_status{{status="{status}"}})')]

    def worst(expr, label="instrument"):
        return [Query(f"topk({MOST_LINES}, {expr})", f"{{{{{label}}}}}")]

    def events(stem, legend):
        return Query(f"increase(tickstate_{stem}_total[$__rate_interval])", legend)

    def bad_from(value, colour):
        return (None, "green"), (value, colour)

    good_from_one = (None, "red"), (1, "green")
    ticks = [
        Query(f"sum(rate(tickstate_market_{name}_total[$__rate_interval]))", name)
        for name in ("quotes", "trades")
    ]
    rejected = "sum by (cause) (rate(tickstate_rejected_ticks_total[$__rate_interval]))"
    listening = Query('sum(tickstate_subscribers{role=~"bot|broker"})')
    checkpoints = [
        Query(f"tickstate_checkpoint_{name}_seconds", name) for name in ("age", "duration")
    ]
    faults = [
        events("checkpoint_failures", "checkpoints"),
        events("pauses", "pauses"),
        Query(f"sum({events('signal_failures', '').expr})", "strategies"),
    ]
    silence = "tickstate_data_age_seconds / tickstate_allowed_silence_seconds"
    panels = [
        tiles("Daemons up", [Query('sum(up{job="tickstate"})')], good_from_one),
        tiles("Live", count("live"), good_from_one),
        tiles("Warming", count("warming"), bad_from(1, "blue")),
        tiles("Stale", count("stale"), bad_from(1, "orange")),
        tiles("Halted", count("halted"), bad_from(1, "red")),
        tiles("Bots and brokers", [listening], good_from_one),
        status_timeline("Strategies", 'kind!="market"', 6),
        status_timeline("Instruments", 'kind="market"', 8),
        graph("Ticks a second", ticks),
        graph("Rejected ticks a second", [Query(rejected, "{{cause}}")]),
        graph("Silence", worst(silence), "At 100% the instrument is stale.", "percentunit"),
        graph("Lag", worst("tickstate_lag_seconds"), "Delay above its recent minimum.", "s"),
        graph("Connections lost", [events("reconnects", "{{venue}}")]),
        graph("Subscribers", [Query("tickstate_subscribers", "{{role}}")]),
        graph("Checkpoints", checkpoints, unit="s"),
        graph("Faults", faults),
    ]
    return board("overview and health", "overview", panels)


class Kind:
    """The dashboard of one kind of signal, showing one signal at a time."""

    def __init__(self, kind: str, values: Layout) -> None:
        self.kind, self.notes, self.charts = kind, values.values, values.charts
        self.label = value_metric(kind, "", False).label
        self.chosen = f'{self.label}="${self.label}"'

    def board(self):
        query = f'label_values(tickstate_signal_status{{kind="{self.kind}"}}, signal)'
        variable = dashboard.QueryVariable(self.label).datasource(PROMETHEUS).query(query)
        variable.refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        variable.sort(models.VariableSort.ALPHABETICAL_ASC)
        title = "instruments" if self.kind == "market" else self.kind.replace("_", " ")
        return board(title, self.kind.replace("_", "-"), self._panels()).with_variable(variable)

    def _panels(self) -> Iterator:
        yield status_timeline("Status", f'signal="${self.label}"', 3)
        prefix = f"tickstate_{self.kind}_"
        graphs = [self._chart(chart) for chart in self.charts]
        if not graphs:
            # Its values depend on its settings, so they are found by name.
            gauges = f'{{__name__=~"{prefix}.+",__name__!~".+_total",{self.chosen}}}'
            graphs.append(graph("Values", [_by_value(gauges, prefix)]))
        charted = {name for chart in self.charts for name in chart.names()}
        for name in SLOW_VALUES:
            if name in self.notes and name not in charted:
                graphs.append(graph(name, [self._line(name)], self._about([name]), _unit([name])))
        if counters := [name for name, note in self.notes.items() if note.type == "counter"]:
            rises = [Query(f"increase({self._series(n)}[$__rate_interval])", n) for n in counters]
            graphs.append(graph("Counts in each interval", rises, self._about(counters)))
        if "inventory" in self.notes:
            ages = Query('tickstate_input_age_seconds{signal="$strategy"}', "{{type}}")
            graphs.append(graph("Age of the bot's inventory and last fill", [ages], unit="s"))
        if self.kind == "market":
            stems = "data_age", "allowed_silence", "lag"
            times = [Query(f"tickstate_{stem}_seconds{{{self.chosen}}}", stem) for stem in stems]
            graphs.append(graph("Feed", times, unit="s"))
        if len(graphs) % 2:
            graphs[0].span(24)
        yield from graphs
        every = _by_value(f'{{__name__=~"{prefix}.+",{self.chosen}}}', prefix)
        yield tiles("Every value now", [every], width=24, height=9)

    def _chart(self, chart: Chart):
        queries = [self._line(name) for name in chart.lines]
        stacked = {"custom.stacking": {"mode": "normal", "group": "A"}, "custom.fillOpacity": 50}
        queries += [self._line(name)._replace(overrides=stacked) for name in chart.parts]
        for band in chart.bands:
            queries += _shaded(band.label, self._sum(band.low), self._sum(band.high), "blue")
        if chart.has_book:
            leg = f'and on (instance, instrument) tickstate_strategy_leg{{{self.chosen},leg="0"}}'
            low, high = (f"tickstate_market_best_{side} {leg}" for side in ("bid", "ask"))
            queries += _shaded("book", low, high, "gray")
        if "inventory" in chart.lines and "max_inventory" in self.notes:
            ends = (self._sum({"max_inventory": sign}) for sign in (-1, 1))
            queries += _shaded("limit", *ends, "gray")
        return graph(chart.title, queries, self._about(chart.names()), _unit(chart.names()))

    def _line(self, name: str) -> Query:
        has_keys = self.notes[name].type == "numbers"
        return Query(self._series(name), f"{name} {{{{key}}}}" if has_keys else name)

    def _sum(self, weights: dict[str, float]) -> str:
        terms = (f"{weight:g} * {self._series(name)}" for name, weight in weights.items())
        return " + ".join(term.removeprefix("1 * ") for term in terms).replace("+ -", "- ")

    def _series(self, name: str) -> str:
        metric = value_metric(self.kind, name, self.notes[name].type == "counter")
        return f"{metric.name}{{{self.chosen}}}"

    def _about(self, names: list[str]) -> str:
        return "\n".join(f"- `{name}`: {self.notes[name].description}" for name in names)


def _unit(names: list[str]) -> str:
    """Grafana's name for the unit that these values share."""
    for pattern, unit in [("sigma_bps", "suffix: bps/√s"), (".+_bps", "suffix: bps")]:
        if all(re.fullmatch(pattern, name) for name in names):
            return unit
    return "none"


def _by_value(selector: str, prefix: str) -> Query:
    named = f'label_replace({selector}, "value", "$1", "__name__", "{prefix}(.+)")'
    return Query(named, "{{value}} {{key}}")


def _shaded(label: str, low: str, high: str, colour: str) -> list[Query]:
    edge = {"color": {"mode": "fixed", "fixedColor": colour}, "custom.lineWidth": 0}
    fill = {"custom.fillBelowTo": f"{label} low", "custom.fillOpacity": 20}
    return [Query(low, f"{label} low", edge), Query(high, f"{label} high", edge | fill)]


def _known(fields: dict) -> dict:
    """Without the defaults that the SDK adds to links and variables, and Grafana 12.2 lacks."""
    unknown = {"dashboards": ["placement"], "query": ["auto", "auto_min", "auto_count"]}
    return {k: v for k, v in fields.items() if k not in unknown.get(fields.get("type"), ())}


def dashboards() -> dict[str, str]:
    """The text of each file, by its name."""
    boards = {"overview": overview()}
    boards |= {k: Kind(k, layout(cls.Values)).board() for k, cls in all_strategies().items()}
    texts = {name: JSONEncoder().encode(builder.build()) for name, builder in boards.items()}
    return {
        f"{name}.json": json.dumps(json.loads(text, object_hook=_known), indent=1, sort_keys=True)
        + "\n"
        for name, text in texts.items()
    }


if __name__ == "__main__":
    for name, text in dashboards().items():
        (FOLDER / name).write_text(text)
