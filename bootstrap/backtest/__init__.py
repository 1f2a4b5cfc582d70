"""Replay a store's own labels under its settings and under proposed ones, and compare."""
