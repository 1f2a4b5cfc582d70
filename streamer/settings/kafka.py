"""The topics, and how to reach them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    SecretStr,
    model_validator,
)

from streamer.settings.oauth import OAuthSettings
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
    # Within these bounds, the limits that follow from it fit both clients' rules.
    request_timeout: float = Field(
        5, ge=1, le=120, description="Seconds to wait for a broker; a delivery gets twice as long"
    )
    session_timeout: float | None = Field(
        None,
        gt=0,
        description="Seconds before a silent worker's partitions move to another; "
        "else 10, or twice `request_timeout` if that is more",
    )
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = Field(
        "PLAINTEXT", description="`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`"
    )
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = Field(
        "PLAIN", description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512` or `OAUTHBEARER`"
    )
    username: str | None = Field(None, description="SASL user")
    password: SecretStr | None = Field(None, description="SASL password")
    ca_file: Path | None = Field(None, description="PEM authorities that sign the brokers")
    cert_file: Path | None = Field(None, description="PEM client certificate")
    key_file: Path | None = Field(None, description="PEM client key")
    options: dict[str, Any] = Field(
        {}, repr=False, description="Further options, in the chosen client's own spelling"
    )
    oauth: OAuthSettings = OAuthSettings()

    @property
    def uses_oauth(self) -> bool:
        return self.sasl_mechanism == "OAUTHBEARER"

    @model_validator(mode="after")
    def _credentials_fit_the_protocol(self) -> Self:
        uses_sasl = self.security_protocol.startswith("SASL")
        if self.uses_oauth or self.oauth != OAuthSettings():
            has_tokens = self.oauth.token_url or self.oauth.token_file
            needed = {
                "a SASL security_protocol": uses_sasl,
                "sasl_mechanism OAUTHBEARER": self.uses_oauth,
                "oauth.token_url or oauth.token_file": has_tokens,
            }
            if missing := [name for name, given in needed.items() if not given]:
                raise ValueError(f"OAuth also needs {', and '.join(missing)}")
            if self.username or self.password:
                raise ValueError("OAUTHBEARER takes no username or password: see kafka.oauth")
        elif uses_sasl != bool(self.username and self.password):
            raise ValueError("a SASL security_protocol, username and password go together")
        if (self.ca_file or self.cert_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("ca_file and cert_file need security_protocol SSL or SASL_SSL")
        return self
