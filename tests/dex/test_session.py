"""Reorgs, outages and bad nodes, on the scripted node."""

import dataclasses
import math
import random

import msgspec
import pytest

from tests.dex.scripted import CurvePool, Wire
from tickstate.connectors.protocol import VenueError
from tickstate.simulator.node import RefusalError, SimulatedNode
from tickstate.simulator.pool import SimulatedPool

GAP = 0.9988


def with_a_buy():
    wire = Wire()
    wire.block()
    orphans = [wire.block(GAP), wire.block(), wire.block()]
    assert wire.signal.values["action"] == "buy"
    return wire, orphans


def wait(wire, seconds, is_answering=True):
    for _ in range(round(2 * seconds)):
        wire.now_ns += 10**9 // 2
        wire.session.expire(wire.now_ns)
        if is_answering:
            wire.answer()


def test_it_finds_the_tokens_their_decimals_and_the_fee():
    wire = Wire(SimulatedPool(1.0002, 10**22, 500, (("DAI", 18), ("USD₮0\n<b>", 6))))
    [state] = wire.states
    assert state.symbols == ("DAI", "USDT0B")
    assert (state.price, *state.fees) == pytest.approx((1.0002, 5e-4, 5e-4), rel=1e-12)
    assert state.swap_gas_cost == pytest.approx(180_000 * 1e-9)


def test_a_state_survives_being_recorded_as_json():
    [state] = Wire().states
    assert msgspec.json.decode(msgspec.json.encode(state), type=type(state)) == state


def test_a_quiet_pool_is_alive_and_a_stopped_head_is_stale():
    wire = Wire()
    for _ in range(50):
        last = wire.block()
    assert {signal.status for signal in wire.signals[1:]} == {"live"}
    assert wire.signal.values["block"] == last.number
    for _ in range(4):
        wire.now_ns += 12 * 10**9
        wire.push(last.header)
        wire.answer()
    wire.connect()
    wire.engine.advance(wire.now_ns)
    assert wire.signal.status == "stale"


def test_a_quiet_block_costs_two_requests():
    wire = Wire()
    wire.requests.clear()
    wire.block()
    assert [request["method"] for request in wire.requests] == ["eth_getLogs", "eth_gasPrice"]


def test_a_node_that_is_catching_up_is_not_believed():
    wire = Wire(table={"max_head_age_s": 120})
    wire.block(GAP, age_s=600)
    assert "the node is behind" in wire.signal.reason
    assert len(wire.states) == 1


@pytest.mark.parametrize("cap", [1, 5, 10_000])
def test_an_outage_is_backfilled_once_and_in_order(cap):
    wire, prices = Wire(most_log_blocks=cap), [1 + n * 1e-6 for n in range(1, 130)]
    wire.block(prices[0])
    for first, second in zip(prices[1::2], prices[2::2], strict=True):
        wire.node.mine([first, second])
    wire.connect()
    middles = [math.sqrt(a * b) for a, b in zip([1.0, *prices], prices, strict=False)]
    assert [price for price, _, _ in wire.trades] == pytest.approx(middles, abs=1e-8)
    # The blocks between are past, and must not be traded on.
    assert [state.price for state in wire.states] == pytest.approx([1, prices[0], prices[-1]])


def test_a_removed_log_withdraws_the_action_at_once():
    wire, orphans = with_a_buy()
    wire.remove(orphans[0])
    shown = len(wire.signals)
    assert (wire.signal.status, wire.signal.values["action"]) == ("stale", "none")
    # The node goes on serving the old fork for a moment.
    wire.answer()
    assert wire.signal.status == "stale"
    wire.node.undo(3)
    wire.block()
    assert (wire.signal.status, wire.signal.values["price"]) == ("live", 1.0)
    assert {signal.values["action"] for signal in wire.signals[shown:]} == {"none"}


def test_a_head_of_another_fork_withdraws_the_action_before_any_reply():
    wire, _ = with_a_buy()
    wire.node.undo(3)
    wire.push([wire.node.mine() for _ in range(4)][-1].header)
    assert wire.signal.values["action"] == "none"


def test_a_block_orphaned_while_it_is_read_is_never_shown():
    wire = Wire()
    wire.push(wire.node.mine([0.95]).header)
    wire.answer(most=4)
    wire.node.undo(1)
    wire.block()
    assert [state.price for state in wire.states] == [1.0, 1.0]


def test_a_late_removal_changes_nothing():
    wire = Wire()
    orphan = wire.block(GAP)
    wire.node.undo(1)
    wire.block()
    wire.remove(orphan)
    assert wire.signal.status == "live"


def test_a_swap_that_is_mined_again_counts_once():
    wire = Wire()
    orphan = wire.block(GAP)
    wire.node.undo(1)
    wire.block()
    wire.block(GAP, transactions=[orphan.logs[0]["transactionHash"]])
    assert len(wire.trades) == 1
    assert wire.signal.values["price"] == pytest.approx(GAP)


@pytest.mark.parametrize("seed", range(30))
def test_any_order_of_events_ends_on_the_chain_with_each_swap_once(seed):
    wire, chance, mined = Wire(), random.Random(seed), {}
    sizes = iter(range(1, 10**6))

    def mine():
        # Each swap has a size of its own, by which its trade is known.
        step = next(sizes) * 1e-7 * (1 if wire.node.chain[-1].pool.price < 1 else -1)
        block = wire.node.mine([(wire.node.chain[-1].pool.price ** -0.5 - step) ** -2])
        mined[block.header["hash"]] = round(abs(step) * 5e10)
        return block

    wire.block()
    for _ in range(60):
        event = chance.choice(["block", "block", "unannounced", "reorg", "reconnect"])
        if event == "reorg":
            depth = min(chance.randint(1, 4), len(wire.node.chain) - 2)
            for orphan in wire.node.undo(depth) if chance.random() < 0.7 else []:
                if chance.random() < 0.5:
                    wire.remove(orphan)
        block = mine()
        if event == "reconnect":
            wire.connect()
        elif event != "unannounced":
            wire.push(block.header)
        wire.answer(most=chance.choice([0, 2, 5, 100]))
    wire.answer()
    wire.block()
    taken = [round(size) for _, size, _ in wire.trades]
    canonical = [mined[b.header["hash"]] for b in wire.node.chain if b.header["hash"] in mined]
    assert taken == sorted(set(taken))
    assert [size for size in taken if size in canonical] == canonical
    assert wire.signal.values["price"] == pytest.approx(wire.node.chain[-1].pool.price, rel=1e-12)


def test_one_refused_block_is_made_up_for_and_many_end_the_connection(monkeypatch):
    def refuse(*request):
        raise RefusalError("header not found")

    wire = Wire()
    with monkeypatch.context() as patch:
        patch.setattr(wire.node, "answer", refuse)
        wire.block(1.0001)
    assert "header not found" in wire.signal.reason
    wire.block()
    assert (wire.signal.status, len(wire.trades)) == ("live", 1)
    monkeypatch.setattr(wire.node, "answer", refuse)
    for _ in range(4):
        wire.block()
    with pytest.raises(VenueError, match="header not found"):
        wire.block()


@pytest.mark.parametrize("result", [None, "0x", "0xzz", 5, [], [{}], {}, "0x" + "f" * 64])
@pytest.mark.parametrize("method", ["eth_call", "eth_getLogs", "eth_getBlockByNumber"])
def test_a_senseless_answer_gives_no_price_and_no_crash(monkeypatch, method, result):
    wire, answer = Wire(), SimulatedNode.answer
    monkeypatch.setattr(
        wire.node, "answer", lambda m, *p: result if m == method else answer(wire.node, m, *p)
    )
    wire.node.mine([GAP])
    try:
        wire.connect()
    except VenueError:
        assert len(wire.states) == 1
    else:
        assert [state.price for state in wire.states[1:]] in ([], [1.0], [pytest.approx(GAP)])


def test_a_silent_node_is_given_up():
    wire = Wire()
    wire.push(wire.node.mine().header)
    with pytest.raises(VenueError, match="has not answered"):
        wait(wire, 16, is_answering=False)


def test_a_subscription_that_dies_on_a_sound_socket_is_made_anew():
    wire = Wire()
    for _ in range(20):
        wire.block()
    wait(wire, 10)
    assert wire.requests[-1]["method"] == "eth_getBlockByNumber", "a resting chain is only asked"
    wire.node.mine([GAP])
    with pytest.raises(VenueError, match="no longer announces"):
        wait(wire, 3.5)
    wire.connect()
    assert (wire.states[-1].price, len(wire.trades)) == (pytest.approx(GAP), 1)


def test_a_node_at_its_usual_pace_is_not_polled_and_a_stuck_one_is_left():
    wire = Wire(table={"max_head_age_s": 120})
    wire.requests.clear()
    for _ in range(20):
        wait(wire, 12)
        wire.block()
    assert "eth_getBlockByNumber" not in {request["method"] for request in wire.requests}
    wait(wire, 120)
    with pytest.raises(VenueError, match="no new block"):
        wait(wire, 60)


def refusing_hashes(monkeypatch, methods):
    answer = SimulatedNode.answer

    def answer_numbers(node, method, *params):
        if method in methods and "blockHash" in str(params):
            raise RefusalError("invalid params")
        return answer(node, method, *params)

    monkeypatch.setattr(SimulatedNode, "answer", answer_numbers)


@pytest.mark.parametrize("methods", [["eth_getLogs"], ["eth_call", "eth_getLogs"]])
def test_a_node_that_takes_no_block_hash_is_asked_by_number(monkeypatch, methods):
    refusing_hashes(monkeypatch, methods)
    with monkeypatch.context() as patch:
        patch.setattr(Wire, "connect", lambda wire: None)
        wire = Wire()
    if "eth_call" in methods:
        with pytest.raises(VenueError, match="eth_call: invalid params"):
            wire.connect()
    wire.connect()
    wire.block(GAP)
    assert (wire.signal.status, len(wire.trades)) == ("live", 1)
    # The block is replaced while it is read, so its number now means another.
    wire.push(wire.node.mine([1.0]).header)
    wire.node.undo(1)
    wire.node.mine([0.95])
    wire.answer()
    assert wire.signal.status == "stale"
    assert [state.price for state in wire.states] == pytest.approx([1.0, GAP])


@pytest.mark.parametrize(("pair", "i", "j"), [("USDC/USDT", 1, 2), ("usdt/dai", 2, 0)])
def test_curve_is_priced_by_asking_it(pair, i, j):
    pool = CurvePool()
    wire = Wire(pool, table={"protocol": "curve", "pair": pair})
    values = wire.signal.values
    assert values["sell_price"] * 1e5 == pytest.approx(pool.output(i, j, 1e5), rel=1e-9)
    assert 1e5 <= pool.output(j, i, values["buy_price"] * 1e5) < 1e5 * (1 + 1e-6)
    assert wire.states[0].fees[0] == pytest.approx(1e-4, rel=0.01)
    # A lopsided deposit moves the price with no swap.
    deposited = dataclasses.replace(pool, balances=(30e6, 42e6, 30e6))
    wire.node.chain[-1] = dataclasses.replace(wire.node.chain[-1], pool=deposited)
    wire.block()
    mid = math.sqrt(deposited.output(i, j, 1.0) / deposited.output(j, i, 1.0))
    assert wire.signal.values["price"] == pytest.approx(mid, rel=1e-6)


def test_a_pool_of_three_coins_needs_a_pair():
    with pytest.raises(VenueError, match="holds DAI, USDC, USDT; choose two"):
        Wire(CurvePool(), table={"protocol": "curve"})
