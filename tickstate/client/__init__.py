"""What a bot imports. It loads no mathematics."""

from tickstate.client.client import Client
from tickstate.errors import InputError
from tickstate.signals import Fill, Inventory, Order, Reward, Signal, Summary, Value

__all__ = [
    "Client",
    "Fill",
    "InputError",
    "Inventory",
    "Order",
    "Reward",
    "Signal",
    "Summary",
    "Value",
]
