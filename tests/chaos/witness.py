"""Judges signals by what the venues really sent and the bot was really told.

It reads nothing of the daemon's but the signals. All times are seconds of the wall clock.
"""

import bisect
import math
import time
from collections import Counter, defaultdict

# Data may arrive 1.5 s late, and then be the last for 1.5 s. The rest is for a busy machine.
MOST_AGE_S = 3.5
MOST_LOST_LEARNING_S = 5.0
_CLOCKS_DIFFER_S = 0.02
LEDGERS = "by-http", "by-mqtt"
HELD = "held"


class Witness:
    def __init__(self, legs, most_age_s=MOST_AGE_S):
        self.legs, self._most_age_s = legs, most_age_s
        self.wrongs, self.counts = [], Counter()
        self.oldest_s = 0.0
        self.latest = {"stream": {}, "broker": {}}
        self.halted_s = math.inf
        # Of each ledger's fills: when each was first sent, and when it was acknowledged.
        self.sent_s, self.acknowledged_s = defaultdict(list), defaultdict(list)
        self._mids_s, self._accused_s = {}, defaultdict(float)
        self._fresh_feed_s = defaultdict(float)
        self._delivered = defaultdict(lambda: [(0.0, 0.0)])
        self._learned, self._least_learned = [(0.0, 0)], (0, 0)

    def quoted(self, instrument, mid):
        self._mids_s[instrument, round(mid, 3)] = time.time()

    def delivered(self, instrument, kind, made_s, sent_s):
        self._delivered[instrument, kind].append((sent_s, made_s))

    def feed_is_new(self, leg):
        self._fresh_feed_s[leg] = time.time()

    def was_suspended(self, for_s):
        """Nothing is learned or saved meanwhile, so that time is not learning lost."""
        self._learned = [(at_s + for_s, ticks) for at_s, ticks in self._learned]

    def killed(self):
        now_s = time.time()
        index = bisect.bisect(self._learned, (now_s - MOST_LOST_LEARNING_S, 0)) - 1
        self._least_learned, self._learned = (now_s, self._learned[index][1]), [(0.0, 0)]

    def hear(self, route, signal):
        name, at_s = signal["name"], signal["ts_ns"] / 1e9
        self.latest[route][name] = signal
        self.counts["signals"] += 1
        if signal["status"] == "live":
            self.counts["live signals"] += 1
            self._check_data(signal, at_s)
        if name in LEDGERS:
            least = bisect.bisect(self.acknowledged_s[name], at_s)
            if not least <= signal["values"]["fills"] <= len(self.sent_s[name]):
                self.accuse("acknowledged", f"{least} fills were acknowledged", signal)
        if name == HELD:
            self._check_held(signal, at_s)

    def not_back(self, names, since_s):
        """The signals that are not live, on both routes, from data made after `since_s`."""
        now_ns = time.time_ns()
        return {
            name: f"{route}: {(signal['reason'] or 'live') if signal else 'unheard'}"
            for name in names
            for route, latest in self.latest.items()
            if not (signal := latest.get(name))
            or signal["status"] != "live"
            or signal["expires_ns"] < now_ns
            or signal["ts_ns"] / 1e9 < self._least_learned[0]
            or any(
                self._delivered[leg, kind][-1][1] < since_s
                for leg in self.legs[name]
                for kind in ("quotes", "trades")
            )
        }

    def accuse(self, rule, text, signal=None):
        self.counts[f"wrong: {rule}"] += 1
        subject = f"{signal['name']}: " if signal else ""
        # One line for a burst of the same.
        if time.time() - self._accused_s[rule, subject] > 2.0:
            self.wrongs.append(f"{time.time():.2f} {rule}: {subject}{text}")
        self._accused_s[rule, subject] = time.time()

    def _check_data(self, signal, at_s):
        made_s = [self._newest_s(leg, at_s) for leg in self.legs[signal["name"]]]
        if signal["kind"] == "market" and (mid := signal["values"]["mid"]):
            made_s.append(self._mids_s.get((signal["name"], round(mid, 3)), 0.0))
        age_s = signal["expires_ns"] / 1e9 - min(made_s)
        self.oldest_s = max(self.oldest_s, age_s)
        if age_s > self._most_age_s:
            text = f"its data is {at_s - min(made_s):.1f} s old, and {age_s:.1f} s when it expires"
            self.accuse("dead data", text, signal)

    def _newest_s(self, leg, at_s):
        """When the last quote sent by then was made.

        Before its first, a feed lives on trades, or on the top of Bybit's deeper book.
        """
        quote, trade, book = (
            sent[bisect.bisect(sent, (at_s + _CLOCKS_DIFFER_S, 0)) - 1]
            for sent in (self._delivered[leg, kind] for kind in ("quotes", "trades", "depth"))
        )
        return max(quote[1], trade[1], book[1]) if quote[0] < self._fresh_feed_s[leg] else quote[1]

    def _check_held(self, signal, at_s):
        if at_s > self.halted_s and signal["status"] != "halted":
            self.accuse("acknowledged", "the halt is lost", signal)
        killed_s, least = self._least_learned
        if at_s > killed_s:
            self._learned.append((time.time(), signal["values"]["ticks"]))
            if signal["values"]["ticks"] < least:
                self.accuse("learning", f"it had {least} ticks 5 s before the kill", signal)
