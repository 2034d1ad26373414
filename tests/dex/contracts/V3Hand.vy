# pragma version ~=0.4.3
# Creates a Uniswap or PancakeSwap v3 pool as their factories do, and pays it for the sender.

from ethereum.ercs import IERC20


interface Pool:
    def mint(to: address, lower: int24, upper: int24, amount: uint128, data: Bytes[1]): nonpayable
    def burn(lower: int24, upper: int24, amount: uint128): nonpayable
    def swap(to: address, down: bool, amount: int256, limit: uint160, data: Bytes[1]): nonpayable


struct Parameters:
    factory: address
    token0: address
    token1: address
    fee: uint24
    spacing: int24


parameters: public(Parameters)
pool: public(Pool)


@external
def create(code: Bytes[30000], token0: address, token1: address, fee: uint24, spacing: int24):
    self.parameters = Parameters(factory=self, token0=token0, token1=token1, fee=fee, spacing=spacing)
    self.pool = Pool(raw_create(code))


@external
def provide(lower: int24, upper: int24, amount: int128):
    if amount > 0:
        extcall self.pool.mint(self, lower, upper, convert(amount, uint128), b"")
    else:
        extcall self.pool.burn(lower, upper, convert(-amount, uint128))


@external
def swap(down: bool, amount: int256, limit: uint160):
    extcall self.pool.swap(msg.sender, down, amount, limit, b"")


# The four callbacks all begin with the amounts that are owed.
@external
def __default__():
    owed: int256[2] = abi_decode(slice(msg.data, 4, 64), int256[2])
    tokens: address[2] = [self.parameters.token0, self.parameters.token1]
    for i: uint256 in range(2):
        if owed[i] > 0:
            extcall IERC20(tokens[i]).transferFrom(tx.origin, msg.sender, convert(owed[i], uint256))
