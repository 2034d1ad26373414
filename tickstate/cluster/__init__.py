"""The daemon and research on a Ray cluster. Only `connection` imports Ray."""
