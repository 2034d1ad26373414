"""A silent stream is asked for again; a quiet market is left alone."""

import copy
import gzip
import json

import pytest

from tests.support import SECOND, RecordingSink, data_file
from tickstate.connectors.protocol import Listing, VenueError
from tickstate.connectors.silence import LOOK_EVERY_S, Silence
from tickstate.connectors.venues.binance import MARKETS
from tickstate.ticks import Details


def alarms_s(silence, messages, duration_s):
    looks = range(1, round(duration_s / LOOK_EVERY_S) + 1)
    return [look * LOOK_EVERY_S for look in looks if silence.look(messages)]


def test_a_busy_stream_alarms_in_2_s_and_then_ever_more_rarely():
    silence = Silence(least_s=2.0)
    assert not any(silence.look(10 * look) for look in range(1, 101))
    assert alarms_s(silence, 1000, 60) == [2, 3, 5, 9, 17, 33]
    assert len(alarms_s(silence, 1000, 86_400)) < 86_400 / 600 + 6


def test_a_cured_fault_does_not_teach_that_silence_is_normal():
    silence = Silence(least_s=2.0)
    silence.look(1000)
    assert alarms_s(silence, 1000, 2) == [2]
    silence.look(1010)
    assert alarms_s(silence, 1010, 3) == [2.5]


@pytest.mark.parametrize(("looks_between", "first_alarms_s"), [(6, [2, 2, 2]), (1, [2, 2, 8])])
def test_outages_of_a_stream_in_full_flow_teach_nothing_but_pauses_do(
    looks_between, first_alarms_s
):
    silence, messages, found_s = Silence(least_s=2.0), 0, []
    for looks in (20, looks_between, looks_between):
        for _ in range(looks):
            silence.look(messages := messages + 10)
        found_s.append(alarms_s(silence, messages, 14)[0])
    assert found_s == first_alarms_s


def test_a_day_of_a_thin_market_brings_no_storm():
    [session] = MARKETS[0].sessions(RecordingSink())
    session.follow([Listing(Details("binance:NEXO/USDT"), "NEXOUSDT")], ())
    with gzip.open(data_file("ws/binance_spot_nexousdt_20240724.txt.gz")) as file:
        frames = [(int(line[:16]) * 1000, line[17:]) for line in file if b"@depth" not in line]
    session.open(frames[0][0])
    methods = []
    for now_ns, frame in frames:
        while session.deadline_ns <= now_ns:
            methods += [json.loads(request)["method"] for request in session.outgoing]
            session.outgoing.clear()
            # It would raise to have the socket replaced.
            session.expire(session.deadline_ns)
        session.receive(frame, now_ns)
    assert methods.count("UNSUBSCRIBE") <= 1


def test_a_socket_without_data_is_replaced_only_after_subscribing_again():
    [session] = MARKETS[0].sessions(RecordingSink())
    session.follow([Listing(Details("binance:BTC/USDT"), "BTCUSDT")], ())
    quote = b'{"stream":"btcusdt@bookTicker","data":{"b":"1","B":"1","a":"2","A":"1"}}'
    for _ in range(1000):
        session.receive(quote, 0)
    sent = []
    for look in range(6):
        session.outgoing.clear()
        session.expire(look * SECOND // 2)
        sent += [
            (request["method"], request["params"]) for request in map(json.loads, session.outgoing)
        ]
    assert sent == [(method, ["btcusdt@bookTicker"]) for method in ("UNSUBSCRIBE", "SUBSCRIBE")]
    with pytest.raises(VenueError, match="no data"):
        session.expire(3 * SECOND)


def test_a_busy_stream_that_dies_in_its_first_half_second_alarms_within_3_s():
    silence = Silence(least_s=2.0)
    silence.look(10)
    assert alarms_s(silence, 10, 3) == [3]


def test_one_pause_does_not_slow_the_next_alarm_but_two_do():
    silence = Silence(least_s=3.0)
    silence.look(1000)
    assert alarms_s(silence, 1000, 2.5) == []
    silence.look(1010)
    assert alarms_s(copy.copy(silence), 1010, 3) == [3]
    alarms_s(silence, 1010, 2.5)
    silence.look(1020)
    assert alarms_s(silence, 1020, 10) == [10]


def asks_for(stream, frames_a_look, looks):
    """At each look, whether a session that gets only these frames has asked for `stream` again."""
    [session] = MARKETS[0].sessions(RecordingSink())
    session.follow([Listing(Details("binance:BTC/USDT"), "BTCUSDT")], ())
    for look in range(1, looks + 1):
        session.outgoing.clear()
        session.receive_all(frames_a_look, 0)
        session.expire(look * SECOND // 2)
        yield any(stream in request for request in session.outgoing)


@pytest.mark.parametrize(("quotes_a_look", "alarms"), [(10, [3.0, 18.0]), (0, [])])
def test_trades_that_never_start_are_soon_asked_for_again_if_quotes_are_busy(quotes_a_look, alarms):
    quote = b'{"stream":"btcusdt@bookTicker","data":{"b":"1","B":"1","a":"2","A":"1"}}'
    asked = asks_for(b"@trade", [quote] * quotes_a_look, looks=49)
    asked_s = [look * LOOK_EVERY_S for look, is_asked in enumerate(asked, 1) if is_asked]
    assert asked_s == alarms


def test_quotes_that_never_start_are_soon_asked_for_again_if_trades_are_busy():
    trade = b'{"stream":"btcusdt@trade","data":{"p":"1","q":"1","m":true,"T":1}}'
    asked = list(asks_for(b"@bookTicker", [trade] * 10, looks=5))
    assert asked == [False, False, False, True, False]
