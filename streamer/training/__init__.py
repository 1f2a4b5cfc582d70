"""What each label does to the model: replay, the reference set, corrections, the mix and drift."""
