"""The topics, and how to reach them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SecretStr,
    model_validator,
)

from streamer.settings.section import Section

Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class TopicSettings(Section):
    messages: Topic = Field("messages", description="Messages in")
    feedback: Topic = Field("feedback", description="Labels in")
    verdicts: Topic = Field("verdicts", description="Verdicts out")
    dead_letters: Topic = Field("dead-letters", description="Unusable records out")

    @model_validator(mode="after")
    def _check_distinct(self) -> Self:
        if len({self.messages, self.feedback, self.verdicts, self.dead_letters}) < 4:
            raise ValueError("the four topics must differ")
        return self


class KafkaSettings(Section):
    servers: str = Field("localhost:9092", description="Brokers, separated by commas")
    client: Literal["kafka-python", "confluent"] = Field(
        "kafka-python", description="`kafka-python` or `confluent`"
    )
    group: str = Field("streamer", description="The consumer group that workers share")
    partitions: int = Field(6, ge=1, description="Partitions of the topics that a worker creates")
    replication: int | None = Field(
        None, ge=1, le=100, description="Their replicas; else 3, or one on each of fewer brokers"
    )
    batch_size: int = Field(
        4000, ge=1, le=20_000, description="Most records handled at once, within 16 MB"
    )
    session_timeout: float = Field(
        10, gt=0, description="Seconds before a silent worker's partitions move to another"
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`"
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "PLAIN", description="`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`"
    )
    username: str | None = Field(None, description="SASL user")
    password: SecretStr | None = Field(None, description="SASL password")
    ca_file: Path | None = Field(None, description="PEM authorities that sign the brokers")
    cert_file: Path | None = Field(None, description="PEM client certificate")
    key_file: Path | None = Field(None, description="PEM client key")
    options: dict[str, Any] = Field(
        {}, repr=False, description="Further options, in the chosen client's own spelling"
    )

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        if self.security_protocol.startswith("SASL") != bool(self.username and self.password):
            raise ValueError("a SASL security_protocol, username and password go together")
        if (self.ca_file or self.cert_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("ca_file and cert_file need security_protocol SSL or SASL_SSL")
        return self
