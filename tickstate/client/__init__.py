"""What a bot imports. It loads no mathematics."""

from tickstate.client.client import Client
from tickstate.errors import InputError
from tickstate.signals import Fill, Inventory, Reward, Signal, Value

__all__ = ["Client", "Fill", "InputError", "Inventory", "Reward", "Signal", "Value"]
