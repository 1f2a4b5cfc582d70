"""The label log: joining feedback to messages, seeds, and undo."""
