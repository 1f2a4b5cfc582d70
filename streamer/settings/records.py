"""How records are read, and how long they are kept."""

from typing import Literal, Self

from pydantic import Field, model_validator

from streamer.settings.section import Section

Preset = Literal["discord", "slack", "telegram", "matrix", "discourse", "debezium"]
MessageField = Literal[
    "id", "text", "email", "email_base64", "author", "channel", "community", "timestamp"
]


class InputSettings(Section):
    format: Literal["json", "email"] = Field(
        "json", description="`json`, or `email` when a record's whole value is a raw email"
    )
    preset: Preset | None = Field(None, description="Read a platform's own events")
    paths: dict[MessageField, str] = Field(
        {}, description="A JMESPath for each message field, over the preset's"
    )
    only: str | None = Field(None, description="A JMESPath that is true for events to judge")
    private_messages: bool = Field(
        False, description="Also judge and store Discourse's private messages"
    )
    max_record_bytes: int = Field(
        10_000_000, ge=1000, description="Larger records become dead letters"
    )


class RetentionSettings(Section):
    days: float = Field(7, gt=0, description="How long messages and waiting labels are kept")
    appeal_days: float | None = Field(
        None, gt=0, description="How long blocked and reviewed messages are kept; else `days`"
    )
    keep: Literal["all", "reviewed"] = Field(
        "all", description="`all` messages, or only the `reviewed`, blocked and audited"
    )
    max_waiting: int = Field(1_000_000, ge=0, description="Most labels waiting for a message")

    @model_validator(mode="after")
    def _appeals_outlast_the_rest(self) -> Self:
        if self.appeal_days and self.appeal_days < self.days:
            raise ValueError("appeal_days cannot be less than days")
        return self
