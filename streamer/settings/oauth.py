"""Where the tokens for SASL OAUTHBEARER come from."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, HttpUrl, SecretStr, model_validator

from streamer.settings.section import Section

# RFC 7628's grammar. Otherwise librdkafka drops the token and does not say why.
ExtensionName = Annotated[str, Field(pattern=r"^[A-Za-z]+$")]
ExtensionValue = Annotated[str, Field(pattern=r"^[ -~]+$")]


class OAuthSettings(Section):
    token_url: HttpUrl | None = Field(
        None, repr=False, description="The token endpoint, for client credentials"
    )
    client_id: str | None = Field(None, description="The client's id there")
    client_secret: SecretStr | None = Field(None, description="Its secret")
    scope: str | None = Field(None, description="Scopes to ask for, separated by spaces")
    audience: str | None = Field(None, description="The audience to ask for")
    ca_file: Path | None = Field(None, description="PEM authorities that sign the endpoint")
    token_file: Path | None = Field(
        None, description="In place of an endpoint: a token that something else renews"
    )
    extensions: dict[ExtensionName, ExtensionValue] = Field(
        {}, repr=False, description="SASL extensions, sent to the brokers with the token"
    )

    @model_validator(mode="after")
    def _one_source_of_tokens(self) -> Self:
        needed = "token_url", "client_id", "client_secret"
        missing = [name for name in needed if not getattr(self, name)]
        if len(missing) < len(needed) or self.scope or self.audience or self.ca_file:
            if self.token_file:
                raise ValueError("give token_file or a token endpoint's settings, not both")
            if missing:
                raise ValueError(f"a token endpoint also needs {' and '.join(missing)}")
        if "auth" in self.extensions:
            raise ValueError("no extension may be named auth")
        return self

    def __hash__(self) -> int:
        """pydantic's own would fail on the map."""
        return hash((self.token_url, self.client_id, self.token_file))
