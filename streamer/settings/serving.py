"""What the servers listen on, and what they offer there."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from streamer.settings.section import Port, Section


class MetricsSettings(Section):
    host: str = Field("127.0.0.1", description="Where a worker serves metrics and health")
    port: Port = Field(9464, description="Its port; 0 picks a free one")
    window: int = Field(1000, ge=1, le=100_000, description="Labels in each rolling figure")


class WebSettings(Section):
    host: str = Field("127.0.0.1", description="Where `streamer review` listens")
    port: Port = Field(8080, description="Its port; 0 picks a free one")
    kafka: bool = Field(
        True, description="With `false`, labels from the pages and the API go straight to the store"
    )
    publish_verdicts: bool = Field(
        False, description="Also put the verdicts of `/v1/score` on the `verdicts` topic"
    )
    rate_limit: PositiveInt | None = Field(
        None, description="API requests a minute for each token, on each server; else no limit"
    )
    rate_limits: dict[str, PositiveInt] = Field({}, description="A token's own, by its name")

    @model_validator(mode="after")
    def _publishing_needs_kafka(self) -> Self:
        if self.publish_verdicts and not self.kafka:
            raise ValueError("publish_verdicts needs Kafka")
        return self
