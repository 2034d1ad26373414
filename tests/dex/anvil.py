"""A real EVM node, and the real pool contracts on it."""

import contextlib
import functools
import http.client
import json
import time
from pathlib import Path

import eth_abi
from eth_abi.grammar import parse
from eth_hash.auto import keccak

from tests.support import ROOT, free_port, server, unavailable

PACKAGES = ROOT / ".tools" / "evm" / "node_modules"
ZERO = "0x" + "00" * 20
LOWEST, HIGHEST = 4295128740, 1461446703485210103287273052203988822378723970341
V3_POOLS = {
    f"{maker}_v3": f"@{maker}/v3-core/artifacts/contracts/{name}.sol/{name}.json"
    for maker, name in [("uniswap", "UniswapV3Pool"), ("pancakeswap", "PancakeV3Pool")]
}
KEY = "(address,address,uint24,int24,address)"


@functools.cache
def bytecode(source):
    if str(source).endswith(".vy"):
        import vyper

        path = Path(__file__).parent / "contracts" / source
        return bytes.fromhex(vyper.compile_code(path.read_text())["bytecode"][2:])
    code = json.loads((PACKAGES / source).read_text())["bytecode"]
    return bytes.fromhex((code["object"] if isinstance(code, dict) else code).removeprefix("0x"))


def encoded(types, arguments):
    if types == "()":
        return b""
    return eth_abi.encode([part.to_type_str() for part in parse(types).components], arguments)


def calldata(signature, arguments):
    types = signature[signature.index("(") :]
    return "0x" + (keccak(signature.encode())[:4] + encoded(types, arguments)).hex()


@contextlib.contextmanager
def running_anvil():
    binary = next(PACKAGES.glob("@foundry-rs/anvil-*/bin/anvil"), None)
    if binary is None:
        unavailable("anvil is not installed; run .ci/setup/evm.sh")
    port = free_port()
    with server([binary, "--host", "127.0.0.1", "--port", str(port), "--quiet"], port):
        node = Anvil(port)
        with contextlib.closing(node.connection):
            yield node


class Anvil:
    def __init__(self, port):
        self.url = f"ws://127.0.0.1:{port}"
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.account = self.rpc("eth_accounts")[0]

    def rpc(self, method, *params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        self.connection.request("POST", "/", body, {"Content-Type": "application/json"})
        reply = json.load(self.connection.getresponse())
        assert "error" not in reply, reply
        return reply["result"]

    @property
    def height(self):
        return int(self.rpc("eth_blockNumber"), 16)

    def submit(self, to, data):
        message = {"from": self.account, "to": to, "data": data, "gas": hex(9_000_000)}
        return self.rpc("eth_sendTransaction", message)

    def receipt(self, transaction):
        deadline = time.monotonic() + 60
        while not (receipt := self.rpc("eth_getTransactionReceipt", transaction)):
            assert time.monotonic() < deadline
            time.sleep(0.002)
        assert receipt["status"] == "0x1"
        return receipt

    def send(self, to, signature, *arguments):
        return self.receipt(self.submit(to, calldata(signature, arguments)))

    def view(self, to, signature, *arguments, returns="int256"):
        data = self.rpc("eth_call", {"to": to, "data": calldata(signature, arguments)}, "latest")
        return eth_abi.decode([returns], bytes.fromhex(data[2:]))[0]

    def deploy(self, source, types="()", *arguments):
        data = "0x" + (bytecode(source) + encoded(types, arguments)).hex()
        return self.receipt(self.submit(None, data))["contractAddress"]


class RealPool:
    """A pool at par. `swap` pays in whole tokens and gives the whole tokens that came out."""

    def __init__(self, node, decimals):
        self.node = node
        made = [
            (node.deploy("Token.vy", "(string,uint8)", symbol, places), symbol, 10**places)
            for symbol, places in zip(("AAA", "BBB"), decimals, strict=True)
        ]
        self.tokens, self.symbols, self.units = zip(*sorted(made), strict=True)
        self.root = (self.units[1] / self.units[0]) ** 0.5

    def swap(self, place, amount):
        def balance():
            return self.node.view(self.tokens[1 - place], "balanceOf(address)", self.node.account)

        before = balance()
        self.pay(place, round(amount * self.units[place]))
        return (balance() - before) / self.units[1 - place]


class V2Pool(RealPool):
    def __init__(self, node, decimals):
        super().__init__(node, decimals)
        factory = node.deploy("@uniswap/v2-core/build/UniswapV2Factory.json", "(address)", ZERO)
        node.send(factory, "createPair(address,address)", *self.tokens)
        address = node.view(factory, "getPair(address,address)", *self.tokens, returns="address")
        for token, unit in zip(self.tokens, self.units, strict=True):
            node.send(token, "transfer(address,uint256)", address, 5_000_000 * unit)
        node.send(address, "mint(address)", node.account)
        self.table = {"protocol": "uniswap_v2", "address": address, "rpc_url": node.url}

    def pay(self, place, amount):
        """Takes the most that the pair itself allows: one unit more must revert."""
        node, pair = self.node, self.table["address"]
        reserves = node.view(pair, "getReserves()", returns="uint256[2]")
        most = 997 * amount * reserves[1 - place] // (1000 * reserves[place] + 997 * amount)
        node.send(self.tokens[place], "transfer(address,uint256)", pair, amount)

        def swap(out):
            outs = (out, 0) if place else (0, out)
            return calldata("swap(uint256,uint256,address,bytes)", (*outs, node.account, b""))

        try:
            node.rpc("eth_call", {"to": pair, "data": swap(most + 1)}, "latest")
        except AssertionError:
            node.receipt(node.submit(pair, swap(most)))
        else:
            raise AssertionError("the pair would have paid more")


class V3Pool(RealPool):
    def __init__(self, node, decimals, protocol="uniswap_v3", fee=100, spacing=1):
        super().__init__(node, decimals)
        self.hand, code = node.deploy("V3Hand.vy"), bytecode(V3_POOLS[protocol])
        create = "create(bytes,address,address,uint24,int24)"
        node.send(self.hand, create, code, *self.tokens, fee, spacing)
        address = node.view(self.hand, "pool()", returns="address")
        node.send(address, "initialize(uint160)", round(self.root * 2**96))
        self.table = {"protocol": protocol, "address": address, "rpc_url": node.url}

    def provide(self, lower, upper, liquidity):
        self.node.send(self.hand, "provide(int24,int24,int128)", lower, upper, liquidity)

    def swap_data(self, place, amount, limit=None):
        arguments = place == 0, amount, limit or (HIGHEST if place else LOWEST)
        return calldata("swap(bool,int256,uint160)", arguments)

    def pay(self, place, amount):
        self.node.receipt(self.node.submit(self.hand, self.swap_data(place, amount)))


class V4Pool(RealPool):
    def __init__(self, node, decimals, fee=100, spacing=1):
        super().__init__(node, decimals)

        def deploy(name, argument):
            return node.deploy(
                f"@uniswap/v4-core/out/{name}.sol/{name}.json", "(address)", argument
            )

        manager = deploy("PoolManager", node.account)
        self._provider = deploy("PoolModifyLiquidityTest", manager)
        self._swapper = deploy("PoolSwapTest", manager)
        self.key = (*self.tokens, fee, spacing, ZERO)
        node.send(manager, f"initialize({KEY},uint160)", self.key, round(self.root * 2**96))
        # A protocol fee that differs by direction: 2 bp on token 0, 0.5 bp on token 1.
        node.send(manager, "setProtocolFeeController(address)", node.account)
        node.send(manager, f"setProtocolFee({KEY},uint24)", self.key, 50 << 12 | 200)
        pool_id = "0x" + keccak(eth_abi.encode([KEY], [self.key])).hex()
        self.table = {"protocol": "uniswap_v4", "address": pool_id, "rpc_url": node.url}
        self.table["pool_manager"] = manager

    def provide(self, lower, upper, liquidity):
        signature = f"modifyLiquidity({KEY},(int24,int24,int256,bytes32),bytes)"
        self.node.send(self._provider, signature, self.key, (lower, upper, liquidity, b""), b"")

    def pay(self, place, amount):
        signature = f"swap({KEY},(bool,int256,uint160),(bool,bool),bytes)"
        order = place == 0, -amount, HIGHEST if place else LOWEST
        self.node.send(self._swapper, signature, self.key, order, (False, False), b"")
