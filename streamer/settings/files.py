"""Settings whose values are in files, as Docker and Kubernetes mount secrets.

`NAME_file` becomes a `ValueFile` under NAME in each source, so that it overrides and is overridden
like any value. Only the files that remain after the sources are merged are read.
"""

import codecs
import os
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from streamer.errors import UsageError

SUFFIX = "_file"
# In other maps the keys are the user's own names, which may end in anything.
_MAP_WITH_SECRETS = "kafka.options"


class ValueFile(NamedTuple):
    setting: str
    path: str

    def read(self) -> str:
        """The text, without the byte order mark and last line ends that editors and shells add."""
        try:
            data = Path(os.path.expanduser(self.path)).read_bytes()  # noqa: PTH111
            is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = data.decode("utf-16" if is_wide else "utf-8-sig")
        except OSError as error:
            raise self._refusal(f"cannot be read: {error.strerror}") from None
        except ValueError:
            raise self._refusal("is not UTF-8 text") from None
        if not text.strip():
            raise self._refusal("is empty")
        return text.replace("\r\n", "\n").rstrip("\r\n")

    def _refusal(self, problem: str) -> UsageError:
        # Anything but a full path may be the secret itself, given in the wrong setting.
        file = self.path if Path(self.path).is_absolute() else "the file"
        return UsageError(f"bad setting: {self.setting}: {file} {problem}")


def names_a_file(section: type[BaseModel], key: str) -> bool:
    """False for a setting in its own right, such as `ca_file`."""
    fields = section.model_fields
    field = None if key in fields else fields.get(key.removesuffix(SUFFIX))
    return field is not None and not isinstance(field.default, BaseModel | dict | tuple)


def mark_files(
    section: type[BaseModel] | None, given: dict[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """One source's values, with a `ValueFile` for each file. A `section` of None takes any key."""
    marked: dict[str, Any] = {}
    for key, value in given.items():
        field = section.model_fields.get(key) if section else None
        if names_a_file(section, key) if section else key.endswith(SUFFIX):
            name = key.removesuffix(SUFFIX)
            if name in given:
                raise UsageError(f"bad setting: give {prefix}{name} or {prefix}{key}, not both")
            marked[name] = ValueFile(prefix + key, str(value))
        elif isinstance(value, dict) and field and isinstance(field.default, BaseModel):
            marked[key] = mark_files(type(field.default), value, f"{prefix}{key}.")
        elif isinstance(value, dict) and prefix + key == _MAP_WITH_SECRETS:
            marked[key] = mark_files(None, value, f"{prefix}{key}.")
        else:
            marked[key] = value
    return marked


def read_files(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: read_files(each) for key, each in value.items()}
    return value.read() if isinstance(value, ValueFile) else value
