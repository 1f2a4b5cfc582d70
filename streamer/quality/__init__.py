"""Precision, recall, their intervals, and the evidence for blocking."""
