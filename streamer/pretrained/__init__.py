"""Pretrained networks: fetching one, and turning texts into its vectors."""
