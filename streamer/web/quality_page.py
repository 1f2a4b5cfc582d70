"""Quality: rolling figures, drift, and other thresholds."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from streamer.store.labels import outcomes
from streamer.web.context import Context
from streamer.web.rendering import page
from streamer.web.sessions import SignedIn
from streamer.web.tradeoffs import tradeoffs

THRESHOLDS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)

router = APIRouter()


@router.get("/quality")
def quality(
    request: Request,
    context: Context,
    moderator: SignedIn,
    threshold: Annotated[float | None, Query(ge=0, le=1)] = None,
) -> Response:
    window = outcomes.window(context.store, context.settings.metrics.window, moderator.view)
    return page(
        request,
        "quality",
        task=window.task,
        quality=window.quality(),
        model=context.scorer.model_state(moderator.only_community),
        threshold=threshold,
        tradeoffs=tradeoffs(window, THRESHOLDS if threshold is None else (*THRESHOLDS, threshold)),
    )
