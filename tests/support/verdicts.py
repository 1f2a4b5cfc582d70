from pydantic import TypeAdapter

from streamer.verdict import Verdict

_VERDICT = TypeAdapter(Verdict)


def checked(verdict):
    """The verdict as a dict, from a dict or from JSON. Raises unless it fits the schema."""
    read = _VERDICT.validate_python if isinstance(verdict, dict) else _VERDICT.validate_json
    return read(verdict, strict=True)
