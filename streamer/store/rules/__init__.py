"""The rules, who changed them, and what they hit."""
