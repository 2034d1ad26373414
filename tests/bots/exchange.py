"""As much of Binance's spot trading API as Hummingbot's connector needs, with one account."""

import itertools
import time
from decimal import Decimal
from urllib.parse import parse_qsl

from aiohttp import web

TICK = Decimal("0.001")
_SYMBOL = {
    "symbol": "SOLUSDT",
    "status": "TRADING",
    "baseAsset": "SOL",
    "quoteAsset": "USDT",
    "permissionSets": [["SPOT"]],
    "filters": [
        {"filterType": "PRICE_FILTER", "tickSize": str(TICK)},
        {"filterType": "LOT_SIZE", "minQty": "0.001", "stepSize": "0.001"},
        {"filterType": "NOTIONAL", "minNotional": "5"},
    ],
}


class Exchange:
    """Orders rest until a test fills them."""

    def __init__(self, mid, base_balance):
        self.mid, self.base_balance = Decimal(mid), Decimal(base_balance)
        self.open, self.placed = {}, []
        self._ids, self._account_stream = itertools.count(1), None

    def resting(self):
        return sorted((o["side"], float(o["price"]), float(o["left"])) for o in self.open.values())

    async def fill(self, side, amount):
        order = next(order for order in self.open.values() if order["side"] == side)
        order["left"] -= Decimal(amount)
        order["status"] = "PARTIALLY_FILLED" if order["left"] else "FILLED"
        if not order["left"]:
            del self.open[order["newClientOrderId"]]
        self.base_balance += Decimal(amount) * (1 if side == "BUY" else -1)
        report = {"e": "executionReport", "x": "TRADE", "X": order["status"], "n": "0", "N": "USDT"}
        report |= {"c": order["newClientOrderId"], "i": order["orderId"], "t": next(self._ids)}
        report |= {"l": amount, "L": order["price"], "T": _now_ms(), "E": _now_ms()}
        await self._account_stream.send_json(report)
        balance = {"a": "SOL", "f": str(self.base_balance), "l": "0"}
        await self._account_stream.send_json({"e": "outboundAccountPosition", "B": [balance]})

    async def answer(self, request):
        if request.path.startswith("/ws"):
            return await self._stream(request)
        fields = {**request.query, **dict(parse_qsl(await request.text()))}
        if request.path.endswith("/order"):
            return self._order(request.method, fields)
        held = {"SOL": str(self.base_balance), "USDT": "1000000"}
        book = {"bids": [[str(self.mid - TICK), "9"]], "asks": [[str(self.mid + TICK), "9"]]}
        replies = {
            "ping": {},
            "time": {"serverTime": _now_ms()},
            "exchangeInfo": {"symbols": [_SYMBOL]},
            "depth": {"lastUpdateId": 1, **book},
            "24hr": {"lastPrice": str(self.mid)},
            "myTrades": [],
            "account": {
                "balances": [{"asset": a, "free": n, "locked": 0} for a, n in held.items()]
            },
        }
        return web.json_response(replies[request.path.rpartition("/")[2]])

    def _order(self, method, fields):
        if method == "POST":
            order = fields | {"orderId": next(self._ids), "left": Decimal(fields["quantity"])}
            order["status"] = "NEW"
            self.open[order["newClientOrderId"]] = order
            self.placed.append(order)
        else:
            name = fields["origClientOrderId"]
            order = next(order for order in self.placed if order["newClientOrderId"] == name)
            if method == "DELETE":
                if not self.open.pop(name, None):
                    error = {"code": -2011, "msg": "Unknown order sent."}
                    return web.json_response(error, status=400)
                order["status"] = "CANCELED"
        times = {"transactTime": _now_ms(), "updateTime": _now_ms()}
        return web.json_response({"orderId": order["orderId"], "status": order["status"], **times})

    async def _stream(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            if request.path == "/ws-api":
                self._account_stream = socket
                await socket.send_json({"id": message.json()["id"], "status": 200})
        return socket


def _now_ms():
    return round(time.time() * 1000)
