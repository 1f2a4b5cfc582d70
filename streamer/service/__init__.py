"""The worker's loop, and the model that it and the use cases serve."""
