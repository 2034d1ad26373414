"""Venue protocols, order books and recorded files, turned into ticks."""
