"""The protocols of other filters, so that their clients need only another address."""
