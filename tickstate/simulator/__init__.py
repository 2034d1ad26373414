"""Venues on loopback that speak the real protocols and enforce the real limits.

It shares no code with the connectors, so that it can catch their mistakes.
"""
