"""Values from forms and addresses."""

import re
from typing import Annotated

from fastapi import HTTPException, Query

from streamer.task import Task, Truth
from streamer.web.sessions import Fields

LAST_NUMBER = 10**18
Before = Annotated[int | None, Query(ge=1, le=LAST_NUMBER)]


def chosen_truth(form: Fields, task: Task) -> Truth:
    if task.is_multilabel:
        return task.resolve(form.getlist("labels"))
    # A button's label, else the list's, which holds the classes that have no key.
    return task.resolve(form.get("label") or form.get("listed", ""))


def numbers(form: Fields, name: str) -> list[int]:
    """Each field holds one, or several between spaces."""
    words = " ".join(form.getlist(name)).split()
    if not all(re.fullmatch("[0-9]{1,18}", word) for word in words):
        raise HTTPException(422, f"`{name}` takes whole numbers.")
    return list(map(int, words))
