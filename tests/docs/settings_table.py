"""The reference in docs/settings.md. `python -m tests.docs.settings_table` writes it afresh."""

from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_json

from streamer.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"
HEADING = "## Reference\n"


def _rows(model, prefix=""):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _rows(type(field.default), f"{prefix}{name}.")
            continue
        value = field.get_default(call_default_factory=True)
        shown = to_json(value).decode().replace('","', '", "')
        default = "" if value in (None, (), {}) else f"`{shown}`"
        yield f"| `{prefix}{name}` | {default} | {field.description} |\n"


def page():
    table = "\n| Setting | Default | Meaning |\n|---|---|---|\n" + "".join(_rows(Settings))
    return PAGE.read_text().partition(HEADING)[0] + HEADING + table


if __name__ == "__main__":
    PAGE.write_text(page())
