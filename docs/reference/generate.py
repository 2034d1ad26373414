"""Writes the reference pages and JSON Schemas beside this file, from the code's own types."""

import asyncio
import json
import tempfile
import typing
from pathlib import Path

import msgspec

from tickstate.daemon import Daemon
from tickstate.engine.channel import value_fields
from tickstate.engine.metric_names import value_metric
from tickstate.settings import Settings, parse_settings
from tickstate.signals import AnyInput, Signal
from tickstate.simulator.demo import demo_venues
from tickstate.strategies import all_strategies

KINDS = all_strategies()
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
NOTICE = "Written by `python docs/reference/generate.py`; a test fails if it differs from the code."
BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}


def inline(cls):
    """A type's schema with every reference filled in."""
    schema = msgspec.json.schema(cls)
    definitions = schema.pop("$defs", {})

    def fill(node):
        if isinstance(node, list):
            return [fill(item) for item in node]
        if not isinstance(node, dict):
            return node
        named = definitions.get(node.get("$ref", "").rpartition("/")[2], {})
        return {k: fill(v) for k, v in (named | node).items() if k not in ("$ref", "discriminator")}

    return fill(schema)


def with_kind(kind, schema):
    return {"if": {"properties": {"kind": {"const": kind}}}, "then": schema}


def settings_schema():
    fields = [f for f in msgspec.structs.fields(Settings) if f.name != "strategies"]
    specs = [(f.name, f.type, getattr(Settings(), f.name)) for f in fields]
    schema = inline(msgspec.defstruct("Settings", specs, forbid_unknown_fields=True))
    schema["properties"]["http"].pop("default", None)  # it could hold the environment's token
    built_in = {kind: inline(cls.Settings) for kind, cls in KINDS.items() if kind != "market"}
    for table in built_in.values():
        table["properties"] = {"kind": {"type": "string"}} | table["properties"]
    kind = {"anyOf": [{"enum": list(built_in)}, {"type": "string", "pattern": r"\.py:\w+$"}]}
    strategy = {"type": "object", "required": ["kind"], "properties": {"kind": kind}}
    strategy["allOf"] = [with_kind(kind, table) for kind, table in built_in.items()]
    schema["properties"]["strategies"] = {"type": "object", "additionalProperties": strategy}
    return schema


def values_schema(cls):
    """Every value is there in every signal, and any may be null."""
    declared = inline(cls.Values)["properties"]
    properties = {name: {"anyOf": [value, {"type": "null"}]} for name, value in declared.items()}
    return {"type": "object", "properties": properties, "required": list(declared)}


def signal_schema():
    by_kind = {kind: {"properties": {"values": values_schema(cls)}} for kind, cls in KINDS.items()}
    return inline(Signal) | {"allOf": [with_kind(*item) for item in by_kind.items()]}


def type_text(node):
    if "anyOf" in node:
        return " or ".join(type_text(part) for part in node["anyOf"] if part != {"type": "null"})
    if "enum" in node:
        return ", ".join(f"`{choice}`" for choice in node["enum"])
    if node.get("type") == "array":
        return f"list of {type_text(node.get('items') or node.get('prefixItems', [{}])[0])}"
    limits = [f"{sign} {node[key]:g}" for key, sign in BOUNDS.items() if key in node]
    names = {"string": "text", "object": "table", "boolean": "true or false", None: "any"}
    return f"{names.get(node.get('type'), node.get('type'))} {' and '.join(limits)}".strip()


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '∣') for c in line)} |" for line in lines)


def keys_table(schema, leave_out=()):
    rows = []
    for name, node in schema["properties"].items():
        default = "" if node.get("default") is None else f"`{json.dumps(node['default'])}`"
        default = "**required**" if name in schema.get("required", ()) else default
        if name not in leave_out:
            rows.append([f"`{name}`", type_text(node), default, node.get("description", "")])
    return table(["Key", "Type", "Default", "Meaning"], rows)


def settings_page():
    schema = settings_schema()
    top = schema["properties"]
    venue = top["venues"]["additionalProperties"]
    tables = {
        "[http]": keys_table(top["http"]),
        "[mqtt]": keys_table(next(part for part in top["mqtt"]["anyOf"] if "properties" in part)),
        "[venues.NAME]": keys_table(venue, leave_out=("spot", "perp")),
        "[venues.NAME.spot], [venues.NAME.perp]": keys_table(venue["properties"]["spot"]),
        '[instruments."ID"]': keys_table(top["instruments"]["additionalProperties"]),
        "[pools.NAME]": keys_table(top["pools"]["additionalProperties"]),
    }
    for kind, cls in KINDS.items():
        if kind != "market":
            tables[f'[strategies.NAME] with kind = "{kind}"'] = keys_table(inline(cls.Settings))
    return [
        "# Settings",
        f"{NOTICE} [JSON Schema](settings.schema.json).",
        "The file is TOML. `${NAME}` in any text is taken from the environment, and paths count "
        "from the file's folder. An instrument is `venue:SYMBOL` in ccxt's spelling "
        "(`binance:BTC/USDT` is spot and `bybit:BTC/USDT:USDT` the perpetual), `pool:NAME` or "
        "`series:NAME`. An instrument's fees override its venue's, which override the base tier.",
        keys_table(schema, leave_out=top.keys() - {"state_dir", "watch"}),
        *(f"## `{title}`\n\n{text}" for title, text in tables.items()),
    ]


def signals_page():
    parts = [
        "# Signals and inputs",
        f"{NOTICE} JSON Schemas: [signal](signal.schema.json), [input](input.schema.json). "
        "[Bots](../guides/bots.md) says how to receive and send them.",
        table(
            ["Field", "Type", "Meaning"],
            [
                [f"`{name}`", type_text(node), node.get("description", "")]
                for name, node in inline(Signal)["properties"].items()
            ],
        ),
        "A value that is not known is `null`. One marked † is `null`, or `none`, unless the signal "
        "is `live`.",
    ]
    for kind, cls in KINDS.items():
        nodes = inline(cls.Values)["properties"]
        rows = [
            [f"`{f.name}`{' †' * f.is_live_only}", type_text(nodes[f.name]), f.description]
            for f in value_fields(cls.Values)
        ]
        parts += [f"## `{kind}`", table(["Value", "Type", "Meaning"], rows)]
    inputs = {cls.__struct_config__.tag: inline(cls) for cls in typing.get_args(AnyInput)}
    shared = ("type", "id", "ts_ns")
    some = next(iter(inputs.values()))
    parts += ["## Inputs", "Each is a JSON object with its `type`, and may have:"]
    parts.append(keys_table(some, leave_out=some["properties"].keys() - {"id", "ts_ns"}))
    for tag, schema in inputs.items():
        parts += [f"### `{tag}`", schema["description"], keys_table(schema, leave_out=shared)]
    return parts


async def daemon_measures():
    with tempfile.TemporaryDirectory() as folder:
        async with demo_venues() as settings:
            settings |= {"http": {"listen": "127.0.0.1:0"}}
            async with Daemon(parse_settings(settings, Path(folder))).running() as daemon:
                return list(daemon.measures())


def metrics_page():
    of_values = {
        kind: {
            value_metric(kind, field.name, field.is_counter).name: field.name
            for field in value_fields(cls.Values)
            if not field.is_word
        }
        for kind, cls in KINDS.items()
    }
    taken = {name for names in of_values.values() for name in names}
    rows = []
    for measure in asyncio.run(daemon_measures()):
        name = measure.name.removesuffix("_total") + "_total" * (measure.type == "counter")
        if name not in taken:
            rows.append([f"`{name}`", ", ".join(measure.labels), measure.help])
    return [
        "# Metrics",
        f"{NOTICE} [Monitoring](../guides/monitoring.md) has the alerts and dashboards.",
        table(["Metric", "Labels", "Meaning"], sorted(rows)),
        "`--record` adds [its own](../replay.md), and so does [`--ray`](../scaling.md).",
        "Each number of a [signal](signals.md) is also a metric, `tickstate_KIND_VALUE`, labelled "
        "by `strategy` or, for `market`, by `instrument`. These are spelled otherwise:",
        table(
            ["Kind", "Value", "Metric"],
            [
                [f"`{kind}`", f"`{value}`", f"`{name}`"]
                for kind, names in of_values.items()
                for name, value in names.items()
                if name != f"tickstate_{kind}_{value}"
            ],
        ),
    ]


def files():
    pages = {"settings": settings_page(), "signals": signals_page(), "metrics": metrics_page()}
    schemas = {"settings": settings_schema(), "signal": signal_schema(), "input": inline(AnyInput)}
    return {f"{name}.md": "\n\n".join(parts) + "\n" for name, parts in pages.items()} | {
        f"{name}.schema.json": json.dumps(DIALECT | schema, indent=1, ensure_ascii=False) + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for name, text in files().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
