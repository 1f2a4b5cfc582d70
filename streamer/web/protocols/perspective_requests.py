"""The requests of Perspective's v1alpha1."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from streamer.events import as_optional_name
from streamer.intake.presets.chat_html import html_text

Probability = Literal["SCORE_TYPE_UNSPECIFIED", "PROBABILITY"]


class _Fields(BaseModel):
    """As in protobuf's JSON: names in either case style, and null for unset. An unknown name is
    refused, or a misspelt `doNotStore` would store the comment."""

    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, extra="forbid", allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}


class Comment(_Fields):
    text: str = ""
    type: Literal["TEXT_TYPE_UNSPECIFIED", "PLAIN_TEXT", "HTML"] = "PLAIN_TEXT"

    def as_shown(self) -> str:
        return html_text(self.text) if self.type == "HTML" else self.text


class CommentRequest(_Fields):
    comment: Comment
    languages: Annotated[list[str], BeforeValidator(lambda v: [v] if type(v) is str else v)] = []
    client_token: str = ""
    community_id: str = ""
    # These two are accepted, and neither read nor stored.
    context: Any = None
    session_id: Any = None

    @property
    def community(self) -> str | None:
        # Coral names its site with a label but never with a comment to score, which would then
        # get little from that label.
        is_corals = self.community_id.startswith("Coral:")
        return None if is_corals else as_optional_name(self.community_id)


class AttributeParameters(_Fields):
    score_threshold: float = 0.0
    score_type: Probability = "PROBABILITY"


class AnalyzeRequest(CommentRequest):
    requested_attributes: dict[str, AttributeParameters | None] = Field(min_length=1)
    do_not_store: bool = False
    drop_unsupported_attributes: bool = False
    span_annotations: bool = False


class Score(_Fields):
    value: float = Field(ge=0, le=1)
    type: Probability = "PROBABILITY"


class SuggestedScores(_Fields):
    summary_score: Score
    span_scores: Any = None


class SuggestRequest(CommentRequest):
    attribute_scores: dict[str, SuggestedScores] = Field(min_length=1)
