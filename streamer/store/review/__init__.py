"""What the review page keeps: the queue, moderators' decisions, and tokens."""
