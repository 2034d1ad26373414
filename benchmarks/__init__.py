"""Speed beside the peers: `uv run --group peers python -m benchmarks`.

Each module here is one benchmark, whose `rows()` gives rows of the table in docs/performance.md.
"""
