"""What a bot imports. It loads no mathematics."""

from tickstate.client.client import Client
from tickstate.signals import Fill, Inventory, Reward, Signal, Value

__all__ = ["Client", "Fill", "Inventory", "Reward", "Signal", "Value"]
