"""One learner a file. No I/O and no clock."""
