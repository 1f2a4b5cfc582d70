"""The schema of Streamer 0.1. Only a marker: a new store is made straight from `schema`."""

revision = "1"
down_revision = None
