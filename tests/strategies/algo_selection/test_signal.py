import numpy as np
import pytest

from tests.store.running import Process
from tests.support import SECOND, T0
from tickstate import Engine
from tickstate.errors import InputError, SettingsError
from tickstate.signals import Fill, Order, Reward, Summary

TABLE = {"kind": "algo_selection", "arms": ["a", "b"], "minimize": True}


def engine_with(**settings):
    engine = Engine({"strategies": {"s": TABLE | settings}})
    engine.advance(T0)
    return engine


def values(engine):
    return engine.signal("s").values


def test_a_bot_asks_for_each_order_and_reports_late_and_out_of_order():
    engine, rng, waiting, right = engine_with(context=["size"]), np.random.default_rng(0), [], []
    assert (engine.signal("s").status, values(engine)["best"]) == ("live", None)
    for i in range(300):
        size = rng.choice([10.0, 1000.0])
        engine.send("s", T0 + i, Order(id=str(i), symbol=f"S{i % 7}", context={"size": size}))
        right.append((values(engine)["choices"][str(i)] == "a") == (size > 100))
        waiting.append(Reward(order=str(i), value=rng.normal(5 if right[-1] else 9, 3)))
        if len(waiting) > 10:
            engine.send("s", T0 + i, waiting.pop(rng.integers(len(waiting))))
    assert np.mean(right[-100:]) > 0.95
    assert (values(engine)["results"], values(engine)["open_orders"]) == (290, 10)


def test_a_bot_may_just_read_the_arm_and_reading_changes_nothing():
    def run(reads):
        engine, rng, arms = engine_with(policy="thompson"), np.random.default_rng(1), []
        for i in range(80):
            [arm] = {values(engine)["arm"] for _ in range(reads)}
            arms.append(arm)
            engine.send("s", T0 + i, Reward(arm=arm, value=rng.normal(arm == "a")))
        return arms, engine.checkpoint("s"), values(engine)["best"]

    assert run(1) == run(3)
    assert run(1)[2] == "b"


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        (Order(), "needs an id"),
        (Order(id="2", context={"sise": 1.0}), "'sise' is not in `context`, which has size"),
        (Order(id="2", context={"size": 0.0}), "size must be positive"),
        (Reward(value=1.0), "needs the `order`"),
        (Reward(order="done", value=1.0), "no order 'done' is open"),
        (Reward(order="open", arm="z", value=1.0), "no arm is named 'z'"),
        (Reward(order="open", value=1.0, noise=2.0), "with every result or with none"),
        (Reward(arm="a", value=1.0), "lacks size"),
        (Summary(desks={"x": {"t": 1}}), "not a desk's export"),
        (Fill(side="buy", price=1.0, size=1.0), "takes no fill"),
    ],
)
def test_a_bad_input_is_refused_and_changes_nothing(message, complaint):
    engine = engine_with(context=["size"])
    for key in "done", "open":
        engine.send("s", T0, Order(id=key, context={"size": 5.0}))
    engine.send("s", T0, Reward(order="done", value=1.0))
    before = engine.checkpoint("s"), engine.signal("s")
    with pytest.raises(InputError, match=complaint):
        engine.send("s", T0, message)
    assert (engine.checkpoint("s"), engine.signal("s")) == before


def test_repeated_arms_are_a_settings_error():
    with pytest.raises(SettingsError, match="arms must be a list of 1 to 32 different names"):
        engine_with(arms=["a", "a"])


def test_confidence_fades_with_time_alone_and_a_halt_withholds_the_choices():
    engine = engine_with(half_life_s=100)
    for i in range(40):
        engine.send("s", T0, Reward(arm="ab"[i % 2], value=i % 2 + i % 5 / 5))
    assert values(engine)["confidence"] > 0.99
    engine.advance(T0 + 1500 * SECOND)
    assert max(values(engine)["probability_best"].values()) < 0.6
    engine.hold("s", engine.now_ns, "by hand")
    assert values(engine)["arm"] is values(engine)["choices"] is None


def test_one_daemons_summary_is_anothers_input():
    first, second = engine_with(desk="x"), engine_with(desk="y")
    for i in range(40):
        first.send("s", T0, Reward(arm="ab"[i % 2], value=i % 2 + i % 5 / 5))
    seen = []
    for _ in range(2):
        second.send("s", T0, Summary(desks=values(first)["summary"]["desks"]))
        seen.append(values(second))
    assert seen[0] == seen[1]
    assert (seen[0]["best"], seen[0]["desks"], seen[0]["results"]) == ("a", 1, 0)


async def test_open_orders_and_acknowledged_results_outlive_a_kill(tmp_path):
    process = Process(tmp_path, strategies={"s": TABLE | {"policy": "thompson"}})
    async with process.running():
        for i in range(8):
            status, signal = await process.post("s", type="order", id=f"o{i}", symbol="X")
            assert (status, signal["values"]["choices"][f"o{i}"] in "ab") == (200, True)
        for i in range(6):
            _, before = await process.post("s", type="reward", id=f"r{i}", order=f"o{i}", value=i)
    async with process.running():
        _, again = await process.post("s", type="reward", id="r5", order="o5", value=5)
        assert again["values"] == before["values"]
        assert (await process.post("s", type="reward", order="o5", value=5))[0] == 400
        _, after = await process.post("s", type="reward", order="o7", value=1)
        assert (after["values"]["results"], list(after["values"]["choices"])) == (7, ["o6"])
        async with process.http.get("/metrics") as reply:
            assert 'algo_selection_results_total{strategy="s"} 7' in await reply.text()
