"""The types of the dicts that a `Filter` returns. Each is the JSON of the command of that name."""

from typing import Any, TypedDict


class FeedbackCounts(TypedDict):
    learnt: int
    reported: int
    waiting: int
    repeated: int
    erased: int
    refused: int
    model_version: str


class Status(TypedDict):
    store: str
    schema_version: int
    task: dict[str, Any]
    model_version: str
    model_settings: dict[str, Any]
    ready: bool
    messages: int
    labels: dict[str, int]
    reference_rows: int
    policy: dict[str, Any]
    blocking: dict[str, Any]
    drift_events: list[float]
    workers: list[dict[str, Any]]
    review_servers: int
    quality: dict[str, Any]
    moderators: list[dict[str, Any]]
