"""Replay, scoring, tuning and reports."""
