"""What every section of the settings shares."""

from typing import Annotated

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
)

Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=0, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def describe(error: ValidationError) -> str:
    """The problems on one line, without the values, which may be secrets."""
    problems = []
    for problem in error.errors():
        where = ".".join(map(str, problem["loc"]))
        what = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"]
        problems.append(f"{where}: {what.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(problems)
