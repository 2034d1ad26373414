# pragma version ~=0.4.3
# A token that lets anyone move any balance, so that tests need no approvals.

symbol: public(String[8])
decimals: public(uint8)
balanceOf: public(HashMap[address, uint256])


@deploy
def __init__(symbol: String[8], decimals: uint8):
    self.symbol = symbol
    self.decimals = decimals
    self.balanceOf[msg.sender] = 10**40


@external
def transfer(receiver: address, amount: uint256) -> bool:
    self.balanceOf[msg.sender] -= amount
    self.balanceOf[receiver] += amount
    return True


@external
def transferFrom(owner: address, receiver: address, amount: uint256) -> bool:
    self.balanceOf[owner] -= amount
    self.balanceOf[receiver] += amount
    return True
