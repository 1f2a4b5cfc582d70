"""Rules: what one is, how each kind is matched, and what they decide together."""
