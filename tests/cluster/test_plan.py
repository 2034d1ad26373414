"""How settings are split, packed, and refused before Ray is reached."""

import pickle
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import free_port
from tickstate.cluster.connection import ClusterError, connected
from tickstate.cluster.parcel import pack
from tickstate.cluster.plan import make_plan, usual_shard_count
from tickstate.cluster.survey import survey
from tickstate.errors import InputError, SettingsError
from tickstate.settings import parse_settings


def coin(number):
    return f"binance:C{number}/USDT"


def makers(legs, **table):
    strategies = {
        name: {"kind": "market_making", "instrument": coin(own), "leader": coin(leader)}
        for name, (own, leader) in legs.items()
    }
    return parse_settings({"strategies": strategies, **table})


any_settings = st.builds(
    lambda legs, watched: makers(legs, watch=[coin(number) for number in watched]),
    st.dictionaries(
        st.sampled_from("abcdefghij"),
        st.lists(st.integers(0, 8), min_size=2, max_size=2, unique=True),
    ),
    st.sets(st.integers(0, 12)),
)


@given(any_settings, any_settings, st.integers(1, 5))
def test_one_shard_publishes_each_signal_and_a_reload_moves_none(first, second, count):
    before = make_plan(first, count)
    after = make_plan(second, count, before.homes)
    assert before.homes.items() <= after.homes.items()
    for settings, plan in ((first, before), (second, after)):
        published = []
        for index, part in enumerate(plan.parts):
            held = {i.id for i in part.settings.all_instruments()} | set(part.settings.strategies)
            assert held == {*part.settings.watch, *part.settings.strategies}
            assert all(index in plan.holders(name) for name in held)
            assert all(plan.holders(name)[-1] == index for name in held - part.borrowed)
            published += held - part.borrowed
        wanted = [*(i.id for i in settings.all_instruments()), *settings.strategies]
        assert Counter(published) == Counter(wanted)


def test_one_leader_does_not_make_one_shard():
    plan = make_plan(makers({f"s{n}": (n, 0) for n in range(1, 101)}), 4)
    assert [len(part.settings.strategies) for part in plan.parts] == [25] * 4
    assert [part.borrowed for part in plan.parts] == [set(), *[{coin(0)}] * 3]


def test_strategies_that_share_legs_stay_together_if_there_is_room():
    plan = make_plan(makers({"a": (1, 2), "b": (3, 4), "c": (4, 3), "d": (2, 1)}), 2)
    assert [list(part.settings.strategies) for part in plan.parts] == [["a", "d"], ["b", "c"]]


@pytest.mark.parametrize(("instruments", "nodes", "shards"), [(1, 8, 1), (9, 3, 3), (4001, 2, 3)])
def test_the_usual_number_of_shards(instruments, nodes, shards):
    settings = parse_settings({"watch": [coin(number) for number in range(instruments)]})
    assert usual_shard_count(settings, nodes) == shards


def test_a_shard_is_sent_only_the_secrets_that_it_needs(monkeypatch):
    monkeypatch.setenv("TICKSTATE_TOKEN", "a-token-of-the-front")
    pool = {"protocol": "uniswap_v3", "address": "0x" + "1" * 40}
    pools = {name: pool | {"rpc_url": f"ws://127.0.0.1:1/key-{name}"} for name in "pq"}
    table = {"watch": ["pool:p", "pool:q"], "pools": pools, "http": {}}
    table["mqtt"] = {"url": "mqtt://127.0.0.1:1", "username": "u", "password": "of-the-front"}
    parcel = survey(parse_settings(table), 2).parcels[0]
    assert [text in parcel for text in (b"key-p", b"key-q", b"of-the-front")] == [1, 0, 0]
    assert pickle.loads(parcel).settings.http.token is None


def test_bad_settings_are_refused_at_the_front():
    with pytest.raises(SettingsError, match=r"add a \[pools.p\] table"):
        survey(parse_settings({"watch": [coin(1), "pool:p"]}), 2)


def test_a_users_strategy_unpacks_where_its_file_is_not(tmp_path):
    source = tmp_path / "mine.py"
    source.write_text(
        "from tickstate.strategies import Strategy, StrategySettings\n"
        "class Knobs(StrategySettings, frozen=True):\n    width: int = 1\n"
        "class Mine(Strategy):\n    Settings = Knobs\n    def values(self, now_ns): ...\n"
    )
    settings = parse_settings({"strategies": {"a": {"kind": "mine.py:Mine", "width": 7}}}, tmp_path)
    parcel = pack(settings.strategies["a"])
    source.unlink()
    program = "import pickle, sys; e = pickle.load(sys.stdin.buffer); print(e.cls.kind, e.settings)"
    done = subprocess.run([sys.executable, "-c", program], input=parcel, capture_output=True)
    assert done.stdout == b"mine Knobs(width=7)\n"


@pytest.mark.parametrize("address", ["", "local", "127.0.0.1", "ray://127.0.0.1:1", "h:99999"])
def test_what_is_not_an_address_is_refused(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", object())
    with pytest.raises(InputError, match="HOST:PORT"), connected(address):
        pass


def test_a_closed_port_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", object())
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(ClusterError, match=f"no Ray cluster answers at {address}"):
        connected(address).__enter__()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(InputError, match=r"install '\.\[ray\]"), connected("auto"):
        pass
