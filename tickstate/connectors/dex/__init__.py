"""Pools of decentralised exchanges, read from an Ethereum node."""
